"""Finding tools by words, with FTS5."""

import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.names import snake_case
from meshtui.catalog.tool import Tool
from meshtui.events import Events, NotesChanged, ToolsChanged
from meshtui.workspace.source import ConfigSource

Confidence = Literal["high", "medium", "low"]


@dataclass(frozen=True)
class Found:
    tools: Sequence[Tool]
    """Best first."""
    confidence: Confidence | None = None
    advice: str = ""
    """What to try next, or why the search is weaker than was asked for."""


class Search:
    def __init__(self, catalog: Catalog, source: ConfigSource, events: Events, notes: Callable[[Tool], str]) -> None:
        self._catalog = catalog
        self._notes = notes
        self._tools: list[Tool] = []
        self._index: sqlite3.Connection | None = None
        events.subscribe(ToolsChanged, lambda event: self._forget())
        events.subscribe(NotesChanged, lambda event: self._forget())

    def start(self) -> None:
        """Index in the background from now on. For hosts that last."""

    async def close(self) -> None:
        self._forget()

    async def find(
        self,
        query: str,
        *,
        limit: int,
        keep: Callable[[Tool], bool],
        typing: bool = False,
        asker: str | None = None,
    ) -> Found:
        """`typing` matches the last word as a prefix. `asker` is the agent's name, or None for a person."""
        words = [f'"{word}"' for word in snake_case(query[:1000]).split("_") if word]
        if not words:
            return Found([])
        match = " OR ".join([*words, f"{words[-1]}*"] if typing else words)
        rows = self._current().execute("SELECT rowid FROM tools(?) ORDER BY bm25(tools, 4, 2, 1, 0.3, 1)", (match,))
        return Found([tool for (row,) in rows if keep(tool := self._tools[row])][:limit])

    def described(self, tool: Tool, asker: str | None) -> None:
        """Told when someone reads a tool's API."""

    def before_call(self, tool: Tool, asker: str | None) -> None:
        """Told before each call, and may raise RefusedError."""

    def _forget(self) -> None:
        if self._index:
            self._index.close()
        self._index = None

    def _current(self) -> sqlite3.Connection:
        if self._index is None:
            self._tools = self._catalog.tools()
            self._index = sqlite3.connect(":memory:")
            self._index.execute(
                "CREATE VIRTUAL TABLE tools USING fts5(name, server, about, keys, notes, tokenize=porter)"
            )
            for row, tool in enumerate(self._tools):
                texts = (
                    tool.function_name,
                    tool.server_name,
                    tool.description,
                    " ".join(tool.parameters),
                    self._notes(tool),
                )
                self._index.execute(
                    "INSERT INTO tools (rowid, name, server, about, keys, notes) VALUES (?, ?, ?, ?, ?, ?)",
                    (row, *texts),
                )
        return self._index
