"""What each client's settings deny or ask about, outside the servers' own entries."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from meshtui.values import Json, JsonObject, as_list, as_object, as_text
from meshtui.workspace.config.parsing import parse_json
from meshtui.workspace.importing.clients import CLAUDE_CODE, CURSOR, GEMINI, GOOSE, OPENCODE, UNKNOWN, ZED, Client
from meshtui.workspace.importing.locations import gemini_folder, opencode_files, zed_files
from meshtui.workspace.importing.scopes import claude_code_settings, gemini_settings, read_optional
from meshtui.workspace.importing.tool_rules import Permission

_CLAUDE_RULE = re.compile(r"(?:mcp__(?P<server>.+?)(?:__(?P<tool>[^(]+))?|\*|mcp_*\*)(?P<arguments>\(.*\))?", re.DOTALL)
_CURSOR_RULE = re.compile(r"Mcp\(\s*(?P<server>[^:,]+?)\s*(?:[:,]\s*(?P<tool>.+?)\s*)?\)", re.IGNORECASE)
_ZED_ACTIONS = {"deny": "deny", "confirm": "ask", "allow": "allow"}


def read_permissions(client: Client, document: JsonObject, path: Path | None, root: Path) -> list[Permission]:
    """In the order in which a later one wins. Pasted text has no files beside it, and speaks for itself."""
    readers = {
        **dict.fromkeys((CLAUDE_CODE, UNKNOWN), _claude_code),
        CURSOR: _cursor,
        GEMINI: _gemini,
        GOOSE: _goose,
        OPENCODE: _opencode,
        ZED: _zed,
    }
    beside = None if client is UNKNOWN else path
    return list(readers[client](document, beside, root)) if client in readers else []


def _claude_code(document: JsonObject, path: Path | None, root: Path) -> Iterator[Permission]:
    files = [document, *(claude_code_settings(path, root) if path else ())]
    for action in ("ask", "deny"):
        for rule in (rule for each in files for rule in _texts(as_object(each.get("permissions")).get(action))):
            if found := _CLAUDE_RULE.fullmatch(rule.strip()):
                # A plugin's server is known as plugin_PLUGIN_SERVER.
                server = re.sub(r"^plugin_[^_]+_", "", found["server"] or "*")
                for name in dict.fromkeys([found["server"] or "*", server]):
                    yield Permission(name, found["tool"] or "*", action, has_condition=bool(found["arguments"]))


def _cursor(document: JsonObject, path: Path | None, root: Path) -> Iterator[Permission]:
    for file in (Path.home() / ".cursor/cli-config.json", root / ".cursor/cli.json"):
        for rule in _texts(as_object(read_optional(file).get("permissions")).get("deny")):
            if found := _CURSOR_RULE.fullmatch(rule):
                yield Permission(found["server"], found["tool"] or "*", "deny")


def _gemini(document: JsonObject, path: Path | None, root: Path) -> Iterator[Permission]:
    folders = [gemini_folder(), root / ".gemini", path.parent] if path else []
    files = [file for folder in dict.fromkeys(folders) for file in sorted(folder.glob("policies/*.toml"))]
    for rule in (as_object(rule) for file in files for rule in as_list(read_optional(file).get("rule"))):
        if rule.get("decision") == "deny" and not (rule.get("commandPrefix") or rule.get("commandRegex")):
            has_condition = any(rule.get(key) for key in ("argsPattern", "toolAnnotations", "modes", "subagent"))
            for name in _texts(rule.get("toolName")) or ["*"]:
                if server := as_text(rule.get("mcpName")):
                    yield Permission(server, name, "deny", has_condition=has_condition)
                elif name == "*" or name.startswith("mcp_") or "__" in name:
                    yield _gemini_denial(name, has_condition)
    for settings in gemini_settings(document, path, root):
        for name in _texts(as_object(settings.get("tools")).get("exclude")) + _texts(settings.get("excludeTools")):
            if not name.startswith(("run_shell_command", "ShellTool")):
                yield _gemini_denial(name.partition("(")[0], "(" in name)


def _gemini_denial(name: str, has_condition: bool) -> Permission:
    """A tool is named `mcp_SERVER_TOOL`, `SERVER__TOOL` in earlier releases, or by itself for every server."""
    if name.startswith("mcp_"):
        return Permission(None, name.removeprefix("mcp_"), "deny", has_condition=has_condition)
    server, _, tool = name.partition("__") if "__" in name else ("*", "", name)
    return Permission(server, tool, "deny", has_condition=has_condition)


def _goose(document: JsonObject, path: Path | None, root: Path) -> Iterator[Permission]:
    chosen = as_object(read_optional(path.with_name("permission.yaml")).get("user")) if path else {}
    for key, action in (("ask_before", "ask"), ("never_allow", "deny")):
        for server, _, tool in (name.partition("__") for name in _texts(chosen.get(key))):
            yield Permission(server, tool or "*", action)


def _opencode(document: JsonObject, path: Path | None, root: Path) -> Iterator[Permission]:
    files = list(opencode_files(root))[::-1] if path else []
    documents = [*map(read_optional, files), *([] if path in files else [document])]
    if path and (given := os.environ.get("OPENCODE_PERMISSION")):
        documents.append({"permission": parse_json(given, "OPENCODE_PERMISSION")})
    # `permission` replaced `tools`, and wins over it whichever file each is in.
    for key in ("tools", "permission", "permissions"):
        for each in documents:
            yield from _opencode_rules(each.get(key), None)
            for group in ("mode", "agent", "agents"):
                for name, agent in as_object(each.get(group)).items():
                    yield from _opencode_rules(as_object(agent).get(key), f"the agent {name}")


def _opencode_rules(rules: Json, only_for: str | None) -> Iterator[Permission]:
    pairs: list[tuple[Json, Json]]
    if isinstance(rules, list):
        pairs = [
            (rule.get("action"), {rule.get("resource", "*"): rule.get("effect")}) for rule in map(as_object, rules)
        ]
    else:
        pairs = [("*", rules)] if isinstance(rules, str) else list(as_object(rules).items())
    for pattern, value in pairs:
        for resource, effect in value.items() if isinstance(value, dict) else [("*", value)]:
            action = {"true": "allow", "false": "deny"}.get(str(effect).lower(), str(effect).lower())
            if action == "deny" or (action in ("allow", "ask") and resource == "*"):
                yield Permission(None, str(pattern), action, only_for, has_condition=resource != "*")


def _zed(document: JsonObject, path: Path | None, root: Path) -> Iterator[Permission]:
    files = zed_files(root) if path else []
    documents = [*map(read_optional, files), *([] if path in files else [document])]
    agents = [as_object(each.get("agent") or each.get("assistant")) for each in documents]
    for permissions in (as_object(agent.get("tool_permissions")) for agent in agents):
        if permissions.get("default") == "deny":
            yield Permission("*", "*", "deny")
        for name, rule in as_object(permissions.get("tools")).items():
            if found := re.fullmatch(r"mcp:([^:]+):(.+)", name):
                if action := _ZED_ACTIONS.get(as_text(as_object(rule).get("default"))):
                    yield Permission(found[1], found[2], action)
                if as_object(rule).get("always_deny"):
                    yield Permission(found[1], found[2], "deny", has_condition=True)
    # Last, since no permission brings back a tool that the profile has switched off.
    for agent in agents:
        for name, profile in as_object(agent.get("profiles")).items():
            only_for = None if name == agent.get("default_profile", "write") else f"the profile {name}"
            for server, chosen in as_object(as_object(profile).get("context_servers")).items():
                tools = as_object(as_object(chosen).get("tools"))
                yield from (Permission(server, tool, "deny", only_for) for tool in tools if tools[tool] is False)


def _texts(value: Json) -> list[str]:
    return [value] if isinstance(value, str) else [item for item in as_list(value) if isinstance(item, str)]
