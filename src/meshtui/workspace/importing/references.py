"""Each client's spelling of a variable, rewritten as `${NAME}`."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from meshtui.values import JsonObject, as_text
from meshtui.workspace.config.launch import BASE_ENVIRONMENT
from meshtui.workspace.config.variables import REFERENCE, WORKSPACE_VARIABLE, literal
from meshtui.workspace.importing.clients import Client

_ANY_SPELLING = re.compile(r"\$?\{(?P<kind>\w+):(?!-)(?P<key>[^}]+)\}|\$\{(?P<plain>[^}]+)\}|\$(?P<bare>[A-Za-z_]\w*)")


def variable_name(text: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
    name = re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")
    return name if name[:1].isalpha() else f"MCP_{name}".rstrip("_")


class References:
    def __init__(self, client: Client, root: Path, inputs: dict[str, JsonObject], note: Callable[[str], None]) -> None:
        """`inputs` are VS Code's, by id. `note` is told what the person must know."""
        self._client = client
        self._inputs = inputs
        self._note = note
        self._editor_variables = {
            "workspaceFolder": f"${{{WORKSPACE_VARIABLE}}}",
            "workspaceRoot": f"${{{WORKSPACE_VARIABLE}}}",
            "workspaceFolderBasename": literal(root.name),
            "userHome": "${USERPROFILE}" if os.name == "nt" else "${HOME}",
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def translate(self, text: str, setting: str) -> str:
        if self._client.expands:
            return _ANY_SPELLING.sub(lambda match: self._replace(match, setting), text)
        if found := REFERENCE.search(text):
            self._note(f"{setting}: {found[0]} stays text, as in {self._client.name}. To expand it, remove one $.")
        return literal(text)

    def _replace(self, match: re.Match[str], setting: str) -> str:
        if match["bare"]:
            if setting in self._client.bare_variables:
                return f"${{{match['bare']}}}"
            if setting in ("env", "headers") and match.string.split()[-1] == match[0] and match["bare"].isupper():
                self._note(f"{setting}: {match[0]} stays text. If it is a variable, write ${{{match['bare']}}}.")
            return match[0]
        if match["kind"] == "env":
            return f"${{{match['key']}}}"
        if match["kind"] == "input":
            return self._input(match["key"])
        if match["kind"] == "file" or (match["kind"] and match[0].startswith("$")):
            name = variable_name(f"{match['kind']}_{match['key']}")
            self._note(f"{match[0]} works only in its own client. Set the variable {name} to its value.")
            return f"${{{name}}}"
        return self._editor_variables.get(match["plain"], match[0])

    def _input(self, key: str) -> str:
        name, declared = variable_name(key), self._inputs.get(key, {})
        if name in BASE_ENVIRONMENT:
            name = f"INPUT_{name}"
        default = "" if declared.get("password") else as_text(declared.get("default"))
        if default and "}" not in default:
            return f"${{{name}:-{default}}}"
        self._note(f"The answer to the input {key} stays in VS Code. Set the variable {name}.")
        return f"${{{name}}}"
