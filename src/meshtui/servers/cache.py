"""Each server's last tool list, so that browsing works before it is up. It never authorises a call."""

import json

from meshtui.values import JsonObject, compact
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.store import Store


class ToolListCache:
    def __init__(self, store: Store) -> None:
        self._store = store

    def tools(self, server: str, config: ServerConfig) -> list[JsonObject] | None:
        text = self._column("tools", server, config)
        return json.loads(text) if isinstance(text, str) else None

    def dies_on_probe(self, server: str, config: ServerConfig) -> bool:
        return bool(self._column("dies_on_probe", server, config))

    def save(self, server: str, config: ServerConfig, tools: list[JsonObject], *, dies_on_probe: bool) -> None:
        self._store.put(
            "tool_lists",
            server=server,
            launch_digest=config.launch_digest,
            dies_on_probe=dies_on_probe,
            tools=compact(tools),
        )

    def _column(self, column: str, server: str, config: ServerConfig) -> object:
        query = f"SELECT {column} FROM tool_lists WHERE server = ? AND launch_digest = ?"
        return self._store.value(query, server, config.launch_digest)
