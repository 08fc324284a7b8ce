"""The decision log: each search, its ranking, the tools that were then used, and how calls went. Never arguments."""

import contextlib
import json
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Literal

from msgspec import Struct

from meshtui.catalog.search.database import open_database
from meshtui.catalog.search.found import Confidence
from meshtui.catalog.tool import Tool
from meshtui.errors import MeshError
from meshtui.events import Event
from meshtui.text import one_line
from meshtui.values import compact
from meshtui.workspace.store import Store

Action = Literal["described", "called"]
CallStatus = Literal["ok", "error", "unknown", "held"]
MAX_REQUEST_CHARACTERS = 2_000
RECENT_SECONDS = 1800
ROWS_KEPT = 20_000
_REPEAT_SECONDS = 5


def tool_key(tool: Tool) -> str:
    return f"{tool.server}/{tool.wire_name}"


class LoggedSearch(Struct, frozen=True):
    at: float
    agent: str | None
    query: str
    confidence: Confidence
    returned: list[str]
    candidates: dict[str, float]
    request: str | None = None
    """What the user asked for, in their own words."""


class CallEnded(Event, frozen=True):
    """A tool's call was answered, broke off or was held for review."""

    tool: Tool
    agent: str | None
    status: CallStatus
    seconds: float | None = None


class DecisionLog:
    """Written by `worker`, off the path of the search or call."""

    def __init__(self, path: Path, worker: Executor) -> None:
        self.is_used = False
        self.problem = ""
        self._path = path
        self._worker = worker
        self._store: Store | None = None
        self._typed: LoggedSearch | None = None
        self._last_steps: dict[tuple[str | None, Action, str], float] = {}
        self._returned: dict[tuple[str | None, str], float] = {}

    def searched(self, search: LoggedSearch, *, typing: bool) -> None:
        """A search at a keystroke is kept only if a call of one of its tools follows it."""
        self._typed = search if typing else None
        if not typing:
            self._last_steps.clear()
            self._returned.update({(search.agent, key): search.at for key in search.returned})
            columns: dict[str, object] = {
                "at": search.at,
                "agent": search.agent,
                "query": search.query,
                "request": search.request,
                "confidence": search.confidence,
                "returned": compact(search.returned),
                "candidates": compact(search.candidates),
            }
            self._write("searches", columns)

    def step(self, action: Action, tool: Tool, agent: str | None) -> None:
        key, now = tool_key(tool), time.time()
        if (typed := self._typed) and typed.agent == agent:
            # A list describes whichever tool is highlighted, which is no choice of the person's.
            if action == "described":
                return
            if key in typed.returned:
                self.searched(typed, typing=False)
        if now - self._last_steps.get((agent, action, key), 0) > _REPEAT_SECONDS:
            self._last_steps[agent, action, key] = now
            self._write("steps", {"at": now, "agent": agent, "action": action, "tool": key})

    def ended(self, call: CallEnded) -> None:
        # Dated from its start, so that it belongs to a search that came before it.
        columns = {"at": time.time() - (call.seconds or 0), "agent": call.agent, "tool": tool_key(call.tool)}
        self._write("calls", {**columns, "status": call.status, "seconds": call.seconds})

    def was_returned(self, tool: Tool, agent: str) -> bool:
        """Whether a recent search by this agent or the person, in any process, returned the tool."""
        key, since = tool_key(tool), time.time() - RECENT_SECONDS

        def is_known() -> bool:
            return any(self._returned.get((asker, key), 0) > since for asker in (agent, None))

        if not is_known() and self._path.exists():
            with contextlib.closing(open_database(self._path)) as store:
                for row in store.rows("SELECT at, agent, returned FROM searches WHERE at > ? ORDER BY at", since):
                    self._returned.update({(row["agent"], name): row["at"] for name in json.loads(row["returned"])})
        return is_known()

    def in_worker(self, read: Callable[[Store], None]) -> None:
        """From the worker's thread: use the database if there is one. Search goes on without a damaged one."""
        if self._store or self._path.exists():
            self._use(read)

    def close_in_worker(self) -> None:
        if self._store:
            self._store.close()

    def _write(self, table: str, columns: dict[str, object]) -> None:
        def insert(store: Store) -> None:
            with store.transaction():
                store.put(table, **columns)
                store.execute(f"DELETE FROM {table} WHERE number <= last_insert_rowid() - ?", ROWS_KEPT)

        self.is_used = True
        self._worker.submit(self._use, insert)

    def _use(self, work: Callable[[Store], None]) -> None:
        if self._store and self._store.is_replaced():
            self._store.close()
            self._store = None
        try:
            self._store = self._store or open_database(self._path)
            work(self._store)
            self.problem = ""
        except (MeshError, sqlite3.Error, UnicodeError) as error:
            self.problem = f"The decision log is not usable: {one_line(str(error), 400)}"
