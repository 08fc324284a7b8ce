"""From a config file's text to settings, or to a message that names the mistake and its likely fix."""

import json
import re
import tomllib
import unicodedata
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from meshtui.errors import ConfigError
from meshtui.text import did_you_mean, one_line
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.lines import Lines
from meshtui.workspace.config.rules import ArgumentRule, Condition
from meshtui.workspace.config.settings import Config, OAuthConfig, ServerConfig

MAX_COMMENTED_JSON = 256 * 1024
"""Characters. Longer JSON must be strict."""

_FENCE_HINT = "Remove the ``` lines that were copied with it."
_TOML_HINTS = {
    "Invalid value": 'Put text in quotes, as in mode = "queue". true and false are lower case.',
    "Unescaped": "Write a Windows path in single quotes, or double each backslash.",
    "Invalid hex": "Write a Windows path in single quotes, or double each backslash.",
    "Cannot declare": "This table appears twice. Merge the two, or rename one.",
    "Cannot overwrite": "This key appears twice. Remove one.",
    "Expected '='": "Write each setting as key = value.",
    "Illegal character": "Close the quotes on this line.",
    "Unclosed": "Add the missing bracket or comma.",
    "Invalid statement": "Write each setting as key = value, and start comments with #.",
}
_OTHER_CLIENTS_KEYS = {
    "mcpServers": "servers",
    "mcp_servers": "servers",
    "disabled": "enabled",
    "environment": "env",
    "cmd": "command",
    "transport": "type",
    "uri": "url",
}


def parse_config(text: str, source: Path | str) -> Config:
    """Raises ConfigError, which names the file and the line or key."""
    return validate_config(parse_toml(text, source), source, text)


def parse_toml(text: str, source: Path | str) -> JsonObject:
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise ConfigError(f"{source}: nested too deeply to read.") from error
    except ValueError as error:
        raise ConfigError(_explain_toml(str(error), text, source)) from error


def parse_json(text: str, source: Path | str) -> Json:
    """JSON as people write it: comments and trailing commas are accepted."""
    try:
        try:
            return json.loads(text)
        except ValueError:
            # Far slower than `json`, and some clients keep megabytes of history beside their servers.
            if len(text) > MAX_COMMENTED_JSON:
                raise
            import json5

            return json5.loads(text)
    except RecursionError as error:
        raise ConfigError(f"{source}: nested too deeply to read.") from error
    except ValueError as error:
        reason = re.sub(r"^<string>:(\d+) ", r"line \1: ", str(error))
        raise ConfigError(f"{source}: not valid JSON: {reason}. {_json_hint(text)}") from error


def parse_yaml(text: str, source: Path | str) -> Json:
    """Every scalar stays the text that was written, so that `007`, `1.10` and `no` reach a server unchanged."""
    import yaml

    class Loader(yaml.SafeLoader):
        pass

    for kind in ("bool", "int", "float", "timestamp"):
        Loader.add_constructor(f"tag:yaml.org,2002:{kind}", lambda loader, node: node.value)
    try:
        return yaml.load(text, Loader)
    except RecursionError as error:
        raise ConfigError(f"{source}: nested too deeply to read.") from error
    except yaml.YAMLError as error:
        # Its own message quotes the line, which may hold a credential.
        mark = getattr(error, "problem_mark", None)
        place = f"{source}, line {mark.line + 1}" if mark else source
        reason = getattr(error, "problem", None) or "it holds a control character"
        hint = "Replace the no-break spaces with plain ones" if "\u00a0" in text else "Indent with spaces; close quotes"
        raise ConfigError(f"{place}: not valid YAML: {reason}. {hint}.") from error


def validate_config(data: Json, source: Path | str, text: str = "") -> Config:
    """With the file's `text`, a mistake in a rule is given its line, as a rule has no name to be found by."""
    try:
        return Config.model_validate(data)
    except ValidationError as error:
        # A value that fits no member of a union is reported once for each member.
        mistakes: dict[str, tuple[str, ErrorDetails]] = {}
        for details in error.errors():
            key, reason = _explain_setting(details)
            mistakes.setdefault(key, (reason, details))
        lines, messages = Lines(text), []
        for key, (reason, details) in list(mistakes.items())[:10]:
            number = lines.of(details["loc"]) if details["loc"][2:3] in (("rules",), ("path_base",)) else None
            messages.append(f"{source}{f', line {number}' if number else ''}: {key}: {reason}")
        raise ConfigError("\n".join(messages)) from error


def _json_hint(text: str) -> str:
    if not text.strip():
        return "The file is empty."
    if text.lstrip().startswith("```"):
        return _FENCE_HINT
    if re.search(r"[{\[:,]\s*[“‘]", text):
        return "Replace the curly quotes with plain ones."
    return "Look for a missing comma, quote or bracket."


def _explain_toml(message: str, text: str, source: Path | str) -> str:
    reason, _, place = message.partition(" (at ")
    lines = text.rstrip("\n").split("\n")
    number = min(int(found[1]), len(lines)) if (found := re.match(r"line (\d+)", place)) else len(lines)
    if re.search("[“”‘’\u00a0]", lines[number - 1]):
        hint = "Replace the curly quotes or no-break spaces with plain ones."
    elif lines[number - 1].lstrip().startswith("```"):
        hint = _FENCE_HINT
    elif text.lstrip().startswith("{"):
        hint = "This looks like JSON. Move it to another file, and read that with `meshtui import FILE`."
    else:
        hint = next((hint for start, hint in _TOML_HINTS.items() if reason.startswith(start)), "Check the TOML syntax.")
    # Only the key is quoted, since the value may be a credential.
    key = re.match(r"\s*(\[[^=]*|[\w.\"-]*)", lines[number - 1])
    near = f" at {one_line(key[1], 60)}" if key and key[1] else ""
    return f"{source}, line {number}: {reason}{near}.\n  {hint}"


def _explain_setting(details: ErrorDetails) -> tuple[str, str]:
    path = [str(part) for part in details["loc"]]
    reason = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if is_rule := path[2:3] == ["rules"]:
        # Counted from 1, as the log and the screens count rules.
        path[3:4] = [str(int(number) + 1) for number in path[3:4]]
    if is_rule and (shape := _rule_shape(path, details["type"])):
        reason = shape
    elif details["type"] == "extra_forbidden":
        known = _keys_beside(path)
        hint = did_you_mean(_OTHER_CLIENTS_KEYS.get(path[-1], path[-1]), known)
        reason = f"unknown key.{hint or ' Known keys: ' + ', '.join(known) + '.'}"
    elif path[2:3] == ["tools"] and len(path) == 4 and isinstance(details["input"], dict):
        reason = 'put a name that has a dot in quotes, as in "cart.add" = "deny".'
    elif details["type"] == "literal_error":
        typed = unicodedata.normalize("NFKC", str(details["input"])).lower()
        choices = re.findall(r"'([^']+)'", reason)
        reason = f"{reason}, not {one_line(repr(details['input']), 40)}.{did_you_mean(typed, choices)}"
    elif details["type"] in ("model_type", "dict_type"):
        reason = f"should be a table, such as [{'.'.join(path)}{'.NAME' if path == ['servers'] else ''}]."
    elif path[2:3] == ["command"] and details["type"] != "value_error":
        path, reason = path[:3], 'should be a list of words in quotes, such as ["npx", "-y", "some-server"].'
    elif path[-1:] == ["[key]"]:
        path, reason = path[:-1], "a server's id has 1 to 128 printable characters."
    else:
        reason += "."
    return one_line(".".join(path)), reason


def _rule_shape(path: list[str], kind: str) -> str | None:
    if kind == "missing":
        return 'is missing. A rule needs tool and then, as in tool = "write_file" and then = "allow".'
    if len(path) <= 4 and kind in ("list_type", "model_type"):
        return f"start each rule with [[{'.'.join(path[:3])}]], in double brackets."
    if kind in ("model_type", "dict_type"):
        return 'should name an argument and a matcher, as in when = { path = { under = "docs" } }.'
    return None


def _keys_beside(path: list[str]) -> list[str]:
    if path[2:3] == ["rules"] and len(path) > 3:
        return list((ArgumentRule if len(path) == 5 else Condition).model_fields)
    if len(path) == 1:
        return list(Config.model_fields)
    if path[0] == "servers":
        return list((ServerConfig if len(path) == 3 else OAuthConfig).model_fields)
    return list(type(getattr(Config(), path[0])).model_fields)
