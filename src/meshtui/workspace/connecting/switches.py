"""Each client's own way to switch an entry off."""

from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from meshtui.errors import ConfigError
from meshtui.values import JsonObject, as_list, as_object
from meshtui.workspace.connecting.clients import CLAUDE_CODE, CODEX, GEMINI, OPENCODE, VS_CODE, Client
from meshtui.workspace.connecting.documents import Saved, edit_document, table_at
from meshtui.workspace.connecting.places import Place, usual_file
from meshtui.workspace.importing import clients as dialects
from meshtui.workspace.importing.scopes import complete


class Switch(Struct, frozen=True):
    path: Path
    effect: str
    """What it does to the file, as a phrase."""
    undoing: str
    """What switches the entry back on, as a phrase."""
    is_for_all_projects: bool
    change: Callable[[JsonObject], object]

    def __str__(self) -> str:
        reach = " That holds for every project, also those with no gateway." if self.is_for_all_projects else ""
        return f"Switching it off {self.effect}, in {self.path}.{reach} To switch it back on, {self.undoing}."

    def switch_off(self) -> Saved:
        return edit_document(self.path, self.change)


def switched_off(client: Client, root: Path, places: list[Place], place: Place) -> set[str]:
    """The entries of `place` that the client does not use. Raises ConfigError if a file of switches is broken."""
    servers, off = place.servers, set[object]()
    if client is CLAUDE_CODE:
        servers = complete(servers, dialects.CLAUDE_CODE, place.document, place.path, root)
        projects = as_object(places[0].document.get("projects"))
        project = as_object(projects.get(places[0].keys[1]))
        lists = ["disabledMcpServers", *(["disabledMcpjsonServers"] if place.path.name == ".mcp.json" else [])]
        off = {str(name) for key in lists for name in as_list(project.get(key))}
    elif client is GEMINI:
        servers = complete(servers, dialects.GEMINI, place.document, place.path, root)
        off = {str(name) for each in places for name in as_list(as_object(each.document.get("mcp")).get("excluded"))}
    elif client is OPENCODE:
        for each in reversed(places[: places.index(place)]):
            servers = {name: entry | each.servers.get(name, {}) for name, entry in servers.items()}
        off = {name for name, entry in servers.items() if entry.get("disabled") is True}
    elif client is not CODEX:
        return set()
    # Claude Code and Gemini CLI ignore an `enabled` in the entry, so there it counts only if `complete` put it in.
    is_flag_used = client in (CODEX, OPENCODE)
    return {
        name
        for name, entry in servers.items()
        if name in off or (entry.get("enabled") is False and (is_flag_used or entry is not place.servers[name]))
    }


def switch_for(client: Client, root: Path, places: list[Place], place: Place, name: str) -> Switch | None:
    """Where the client allows it, only for this project, since its other projects do not have this gateway."""
    if client is CLAUDE_CODE:
        return _listing(places[0].path, places[0].keys[:2], "disabledMcpServers", name)
    if client is GEMINI:
        return _listing(usual_file(client, root), ("mcp",), "excluded", name)
    if client is CODEX:
        return _flag(place, name, "enabled", False, root)
    if client is OPENCODE:
        if place.keys == ("mcp", "servers"):
            return _flag(place, name, "disabled", True, root)
        usual = usual_file(client, root)
        nearest = next(each for each in places if each.path == usual or name in each.servers)
        return _flag(nearest, name, "enabled", False, root)
    if client is VS_CODE and place.keys == ("mcpServers",):
        # Other clients read this file too, and would lose the server.
        return None
    return Switch(
        place.path,
        "removes the entry",
        "copy it from the backup",
        not place.is_only_for(root),
        lambda document: table_at(document, place.keys, place.path).pop(name, None),
    )


def _listing(path: Path, keys: tuple[str, ...], key: str, name: str) -> Switch:
    def add(document: JsonObject) -> None:
        table = table_at(document, keys, path)
        if not isinstance(names := table.get(key) or [], list):
            raise ConfigError(f"{path}: {key} should be a list of names. Mend or remove it.")
        table[key] = names if name in names else [*names, name]

    return Switch(path, f"adds it to this project's {key} list", "take it off that list", False, add)


def _flag(place: Place, name: str, key: str, value: bool, root: Path) -> Switch:
    return Switch(
        place.path,
        f"sets {key} to {str(value).lower()}",
        f"set {key} to {str(not value).lower()}",
        not place.is_only_for(root),
        lambda document: table_at(document, (*place.keys, name), place.path).update({key: value}),
    )
