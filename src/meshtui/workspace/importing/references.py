"""Each client's spelling of a variable, rewritten as `${NAME}`."""

import os
import re
from collections.abc import Callable

from meshtui.values import as_text
from meshtui.workspace.config.launch import BASE_ENVIRONMENT
from meshtui.workspace.config.variables import REFERENCE, WORKSPACE_VARIABLE, literal
from meshtui.workspace.importing.entries import Source

_ANY_SPELLING = re.compile(r"\$?\{(?P<kind>\w+):(?!-)(?P<key>[^}]+)\}|\$\{(?P<plain>[^}]+)\}|\$(?P<bare>[A-Za-z_]\w*)")
_PROJECT_FOLDER = ("workspaceFolder", "workspaceRoot", "workspacePath", "CLAUDE_PROJECT_DIR")
_PLUGIN_FOLDER = ("CLAUDE_PLUGIN_ROOT", "CURSOR_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath", "__dirname")
_PLUGIN_MANIFESTS = (".*-plugin", "plugin.json", "gemini-extension.json", "manifest.json")
_CLIENTS_OWN = re.compile(r"CLAUDE_PLUGIN_\w+|\w+\.[\w.-]+|cwd|file|[a-z]+[A-Z][a-z]\w*")
"""Names such as `user_config.key` and `fileDirname`, which no shell exports."""


def variable_name(text: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", text)
    name = re.sub(r"[^A-Z0-9]+", "_", words.upper()).strip("_")
    return name if name[:1].isalpha() else f"MCP_{name}".rstrip("_")


class References:
    def __init__(self, source: Source, note: Callable[[str], None]) -> None:
        """`note` is told what the person must know."""
        self._client = source.client
        self._source = source
        self._note = note
        self._editor_variables = {
            **dict.fromkeys(_PROJECT_FOLDER, f"${{{WORKSPACE_VARIABLE}}}"),
            "workspaceFolderBasename": literal(source.root.name),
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
            return self._left_to_set(match[0], f"{match['kind']}_{match['key']}")
        name = (match["plain"] or "").partition(":-")[0]
        if name in self._editor_variables:
            return self._editor_variables[name]
        if name in _PLUGIN_FOLDER:
            return self._plugin_folder(match[0]) or self._left_to_set(match[0], name)
        return self._left_to_set(match[0], name) if _CLIENTS_OWN.fullmatch(match["plain"] or "") else match[0]

    def _left_to_set(self, written: str, words: str) -> str:
        name = variable_name(words)
        self._note(f"{written} works only in its own client. Set the variable {name} to its value.")
        return f"${{{name}}}"

    def _plugin_folder(self, written: str) -> str | None:
        """A plugin keeps its servers in its own folder, or in its manifest's."""
        path, root = self._source.path, self._source.root
        if path is None or path.name in (".claude.json", "settings.json"):
            return None
        folder = path.parent.parent if re.fullmatch(r"\.\w+-plugin", path.parent.name) else path.parent
        is_installed = re.search("plugin|extension", str(folder)) and not root.is_relative_to(folder)
        if not (is_installed or any(any(folder.glob(pattern)) for pattern in _PLUGIN_MANIFESTS)):
            return None
        self._note(f"{written} is taken to be {folder}. Change that if the plugin moves, as it may in an update.")
        if folder.is_relative_to(root):
            return "/".join([f"${{{WORKSPACE_VARIABLE}}}", *map(literal, folder.relative_to(root).parts)])
        return literal(str(folder))

    def _input(self, key: str) -> str:
        name, declared = variable_name(key), self._source.inputs.get(key, {})
        if name in BASE_ENVIRONMENT:
            name = f"INPUT_{name}"
        default = "" if declared.get("password") else as_text(declared.get("default"))
        if default and "}" not in default:
            return f"${{{name}:-{default}}}"
        self._note(f"The answer to the input {key} stays in VS Code. Set the variable {name}.")
        return f"${{{name}}}"
