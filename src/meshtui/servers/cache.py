"""Each server's last tool list, so that browsing works before it is up. It never authorises a call."""

import json

from meshtui.errors import StorageError
from meshtui.values import Json, JsonObject, compact
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.state import StateStore


class ToolListCache:
    """With no store, or with one that fails, it is empty."""

    def __init__(self, store: StateStore | None) -> None:
        self._store = store

    def tools(self, server: str, config: ServerConfig) -> list[JsonObject] | None:
        tools: list[JsonObject] | None = self._column("tools", server, config)
        return tools

    def dies_on_probe(self, server: str, config: ServerConfig) -> bool:
        return bool(self._column("dies_on_probe", server, config))

    def save(self, server: str, config: ServerConfig, tools: list[JsonObject], *, dies_on_probe: bool) -> None:
        if store := self._store:
            columns = {"launch_digest": config.launch_digest, "dies_on_probe": dies_on_probe, "tools": compact(tools)}
            store.defer(lambda: store.put("tool_lists", server=server, **columns), key=("tool list", server))

    def _column(self, column: str, server: str, config: ServerConfig) -> Json:
        if self._store is None:
            return None
        query = f"SELECT {column} FROM tool_lists WHERE server = ? AND launch_digest = ?"
        try:
            found = self._store.decoded(lambda row: json.loads(str(row[0])), query, server, config.launch_digest)
        except StorageError:
            return None
        return found[0] if found else None
