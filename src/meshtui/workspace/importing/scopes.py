"""What a client keeps about a server outside that server's entry."""

import os
from pathlib import Path

from meshtui.values import JsonObject, as_list, as_object
from meshtui.workspace.config.parsing import parse_json
from meshtui.workspace.files import read_text
from meshtui.workspace.importing.clients import CLAUDE_CODE, GEMINI, OPENCODE, ZED, Client, is_entry, recognise
from meshtui.workspace.importing.locations import opencode_files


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
        disabled = _disabled_in_claude_code(document, path, root)
    elif client is GEMINI:
        disabled = _disabled_in_gemini(servers, document, path)
    else:
        return servers
    return {
        name: as_object(entry) | {"enabled": False} if name in disabled else entry for name, entry in servers.items()
    }


def _disabled_in_claude_code(document: JsonObject, path: Path | None, root: Path) -> list[str]:
    if path is None or path.name != ".mcp.json":
        return as_list(_project(document, root).get("disabledMcpServers"))
    project = _project(_optional(Path.home() / ".claude.json"), path.parent)
    files = [path.parent / ".claude" / name for name in ("settings.json", "settings.local.json")]
    settings = [project, *map(_optional, [*files, Path.home() / ".claude/settings.json"])]
    listed = [name for each in settings for name in as_list(each.get("disabledMcpjsonServers"))]
    return [*listed, *as_list(project.get("disabledMcpServers"))]


def _disabled_in_gemini(servers: JsonObject, document: JsonObject, path: Path | None) -> list[str]:
    lists = as_object(document.get("mcp"))
    switches: JsonObject = {}
    if path:
        for folder in (Path.home() / ".gemini", path.parent):
            switches |= _optional(folder / "mcp-server-enablement.json")
    return [
        name
        for name in servers
        if name in as_list(lists.get("excluded"))
        or (lists.get("allowed") and name not in as_list(lists["allowed"]))
        or as_object(switches.get(name) or switches.get(name.lower())).get("enabled") is False
    ]


def _merge_opencode(servers: JsonObject, path: Path, root: Path) -> JsonObject:
    """A nearer file may hold only the keys that it changes."""
    files = list(opencode_files(root))
    merged = dict(servers)
    for farther in files[files.index(path) + 1 :] if path in files else files:
        found = recognise(_optional(farther), farther)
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
    return as_object(projects.get(str(root)) or projects.get(root.as_posix()))


def _optional(path: Path) -> JsonObject:
    """Raises ConfigError for a broken file, which may be what switches a server off."""
    text = read_text(path) if os.path.isfile(path) else ""
    return as_object(parse_json(text, path)) if text.strip() else {}
