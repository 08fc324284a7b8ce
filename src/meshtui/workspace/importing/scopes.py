"""What a client keeps about a server outside that server's entry."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

from meshtui.values import Json, JsonObject, as_list, as_object, as_text
from meshtui.workspace.config.parsing import parse_json, parse_toml, parse_yaml
from meshtui.workspace.files import read_text
from meshtui.workspace.importing.clients import CLAUDE_CODE, GEMINI, OPENCODE, ZED, Client, is_entry, recognise
from meshtui.workspace.importing.locations import (
    claude_code_file,
    claude_code_settings_files,
    claude_project,
    gemini_folder,
    opencode_files,
)


def local_servers(document: JsonObject, root: Path) -> JsonObject:
    """Those that Claude Code's user file holds for this project alone."""
    return as_object(_project(document, root).get("mcpServers"))


def complete(servers: JsonObject, client: Client, document: JsonObject, path: Path | None, root: Path) -> JsonObject:
    """`servers`, with each entry as its client would use it."""
    if client is OPENCODE and path:
        return _merge_opencode(servers, path, root)
    if client is ZED:
        shared = {"timeout": document.get("context_server_timeout")}
        return {name: shared | entry if isinstance(entry, dict) else entry for name, entry in servers.items()}
    if client is CLAUDE_CODE:
        disabled = _disabled_in_claude_code(servers, document, path, root)
    elif client is GEMINI:
        disabled = _disabled_in_gemini(servers, document, path, root)
    else:
        return servers
    return {
        name: as_object(entry) | {"enabled": False} if name in disabled else entry for name, entry in servers.items()
    }


def claude_code_settings(path: Path, root: Path) -> list[JsonObject]:
    """The settings that apply to the servers in this file."""
    projects = [root, path.parent] if path.name == ".mcp.json" else [root]
    files = (file for project in projects for file in claude_code_settings_files(project))
    return [read_optional(file) for file in dict.fromkeys(files)]


def gemini_settings(document: JsonObject, path: Path | None, root: Path) -> list[JsonObject]:
    """The user's and the project's settings apply to each other's servers."""
    folders = (gemini_folder(), root / ".gemini") if path else ()
    return [*(read_optional(folder / "settings.json") for folder in folders), document]


def read_optional(path: Path) -> JsonObject:
    """Raises ConfigError for a broken file, which may be what switches a server off or denies a tool."""
    text = read_text(path) if os.path.isfile(path) else ""
    parse = {".toml": parse_toml, ".yaml": parse_yaml}.get(path.suffix, parse_json)
    return as_object(parse(text, path)) if text.strip() else {}


def _disabled_in_claude_code(servers: JsonObject, document: JsonObject, path: Path | None, root: Path) -> list[str]:
    settings = [document, _project(document, root), *(claude_code_settings(path, root) if path else ())]
    keys = ["disabledMcpServers"]
    if path and path.name == ".mcp.json":
        settings.append(_project(read_optional(claude_code_file()), path.parent))
        keys.append("disabledMcpjsonServers")
    listed = [name for each in settings for key in keys for name in as_list(each.get(key))]
    denied = [rule for each in settings for rule in as_list(each.get("deniedMcpServers"))]
    allowed = [each["allowedMcpServers"] for each in settings if isinstance(each.get("allowedMcpServers"), list)]
    return [
        name
        for name, entry in servers.items()
        if name in listed
        or any(_names_server(rule, name, entry) for rule in denied)
        or (allowed and not any(_names_server(rule, name, entry) for rules in allowed for rule in rules))
    ]


def _names_server(rule: Json, name: str, entry: Json) -> bool:
    rule, entry = as_object(rule), as_object(entry)
    return (
        rule.get("serverName") == name
        or rule.get("serverCommand") == [entry.get("command"), *as_list(entry.get("args"))]
        or ("serverUrl" in rule and fnmatchcase(as_text(entry.get("url")), as_text(rule["serverUrl"])))
    )


def _disabled_in_gemini(servers: JsonObject, document: JsonObject, path: Path | None, root: Path) -> list[str]:
    lists = [as_object(settings.get("mcp")) for settings in gemini_settings(document, path, root)]
    switches: JsonObject = {}
    if path:
        for folder in (gemini_folder(), path.parent):
            switches |= read_optional(folder / "mcp-server-enablement.json")
    return [
        name
        for name in servers
        if any(name in as_list(each.get("excluded")) for each in lists)
        or any(each.get("allowed") and name not in as_list(each["allowed"]) for each in lists)
        or as_object(switches.get(name) or switches.get(name.lower())).get("enabled") is False
    ]


def _merge_opencode(servers: JsonObject, path: Path, root: Path) -> JsonObject:
    """A nearer file may hold only the keys that it changes."""
    files = list(opencode_files(root))
    merged = dict(servers)
    for farther in files[files.index(path) + 1 :] if path in files else files:
        found = recognise(read_optional(farther), farther)
        for name, entry in as_object(found and found[1]).items():
            if isinstance(merged.get(name), dict) and (path in files or not is_entry(merged[name])):
                merged[name] = _merged(as_object(entry), merged[name])
    return merged


def _merged(base: JsonObject, changes: JsonObject) -> JsonObject:
    return base | {
        key: _merged(as_object(base.get(key)), value) if isinstance(value, dict) else value
        for key, value in changes.items()
    }


def _project(document: JsonObject, root: Path) -> JsonObject:
    projects = as_object(document.get("projects"))
    keys = (key for folder in (claude_project(root), root) for key in (str(folder), folder.as_posix()))
    return as_object(next(filter(None, map(projects.get, keys)), None))
