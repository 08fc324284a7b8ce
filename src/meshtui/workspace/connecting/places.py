"""The files and scopes in which one client finds servers, when it is started in a workspace."""

import os
import sys
from pathlib import Path

from msgspec import Struct

from meshtui.errors import ConfigError
from meshtui.values import JsonObject, as_object
from meshtui.workspace.connecting.clients import (
    CLAUDE_CODE,
    CLAUDE_DESKTOP,
    CODEX,
    CURSOR,
    GEMINI,
    OPENCODE,
    VS_CODE,
    Client,
)
from meshtui.workspace.connecting.documents import read_document
from meshtui.workspace.connecting.merging import URL_KEYS
from meshtui.workspace.importing.clients import is_entry
from meshtui.workspace.importing.locations import (
    claude_code_file,
    claude_project,
    codex_file,
    find_configs,
    folder_from,
    gemini_folder,
    opencode_files,
)


class Place(Struct, frozen=True):
    path: Path
    keys: tuple[str, ...]
    """They lead from the top of the file to its servers."""
    document: JsonObject
    error: ConfigError | None = None
    """Why the file could not be read."""

    @property
    def table(self) -> JsonObject:
        table = self.document
        for key in self.keys:
            table = as_object(table.get(key))
        return table

    @property
    def servers(self) -> dict[str, JsonObject]:
        return {name: entry for name, entry in self.table.items() if isinstance(entry, dict)}

    @property
    def is_local_scope(self) -> bool:
        """Whether it is the part of Claude Code's user file that is about this project."""
        return self.keys[0] == "projects"

    def is_only_for(self, root: Path) -> bool:
        """Whether the client's other projects are unaffected by it."""
        return self.is_local_scope or (self.path.is_relative_to(root) and not Path.home().is_relative_to(root))

    def defines(self, name: str) -> bool:
        """An entry that only overrides a setting of another does not count."""
        return bool({"command", *URL_KEYS} & self.servers.get(name, {}).keys())


def usual_file(client: Client, root: Path) -> Path:
    """Where a new entry goes. It need not exist."""
    if client is CLAUDE_DESKTOP:
        return _desktop_file(root)
    if client is CODEX:
        return codex_file()
    if client is OPENCODE:
        return root / ("opencode.jsonc" if os.path.exists(root / "opencode.jsonc") else "opencode.json")
    names = {CLAUDE_CODE: ".mcp.json", CURSOR: ".cursor/mcp.json", VS_CODE: ".vscode/mcp.json"}
    return root / (".gemini/settings.json" if client is GEMINI else names[client])


def places_of(client: Client, root: Path) -> list[Place]:
    """Of two entries with one name, the client prefers the earlier. The usual file is always among them."""
    usual = usual_file(client, root)
    paths = [path for path in dict.fromkeys(_files(client, root, usual)) if path == usual or os.path.isfile(path)]
    places = [_place(client, path) for path in paths]
    if client is not CLAUDE_CODE:
        return places
    user = _place(client, claude_code_file())
    local = Place(user.path, ("projects", claude_project(root).as_posix(), "mcpServers"), user.document, user.error)
    return [local, *places, user]


def _files(client: Client, root: Path, usual: Path) -> list[Path]:
    if client is CLAUDE_CODE:
        return [folder / ".mcp.json" for folder in (root, *root.parents)]
    if client is CODEX:
        return [root / ".codex/config.toml", usual]
    if client is CURSOR:
        return [usual, Path.home() / ".cursor/mcp.json"]
    if client is GEMINI:
        return [usual, gemini_folder() / "settings.json"]
    if client is OPENCODE:
        return list(opencode_files(root))
    if client is VS_CODE:
        found = find_configs(root)
        own = [path for path in found if "/Code/User/" in path.as_posix().replace(" - Insiders", "")]
        return [usual, root / ".mcp.json", *own, *(path for path in found if path.name == "mcp-config.json")]
    return [usual]


def _place(client: Client, path: Path) -> Place:
    try:
        document = read_document(path)
    except ConfigError as error:
        return Place(path, (client.section,), {}, error)
    nested = as_object(document.get("mcp")).get("servers")
    if client in (OPENCODE, VS_CODE) and isinstance(nested, dict) and not is_entry(nested):
        return Place(path, ("mcp", "servers"), document)
    is_portable = client is VS_CODE and path.name in (".mcp.json", "mcp-config.json")
    return Place(path, ("mcpServers" if is_portable else client.section,), document)


def _desktop_file(root: Path) -> Path:
    name = "claude_desktop_config.json"
    # The Windows package reads its own copy, whatever the usual folder holds.
    if packaged := [path for path in find_configs(root) if path.name == name and "LocalCache" in path.parts]:
        return packaged[0]
    home = Path.home()
    folders = {
        "win32": folder_from("APPDATA", home / "AppData/Roaming"),
        "darwin": home / "Library/Application Support",
    }
    return folders.get(sys.platform, folder_from("XDG_CONFIG_HOME", home / ".config")) / "Claude" / name
