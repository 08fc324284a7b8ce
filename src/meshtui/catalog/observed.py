"""What calls have shown about a tool's results: their shape, and any breach of the declared one."""

import asyncio
import json
import logging
import sqlite3
from dataclasses import dataclass

from meshtui.catalog.results import ResultSeen
from meshtui.catalog.schema import Schema, kind_of
from meshtui.catalog.shapes import is_larger_than, merge_shape, widen
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import find_breach
from meshtui.events import Event, Events, Notice
from meshtui.values import compact
from meshtui.workspace.store import Store

logger = logging.getLogger(__name__)

DELAY_SECONDS = 0.5
MAX_QUEUED = 10
"""For one tool in one delay. Further results are passed over, so that a loop of calls costs no more than a few."""
MAX_VALIDATED_PARTS = 10_000

_VIOLATION = "violation:"


@dataclass(frozen=True)
class ShapesChanged(Event):
    """A learned result type of this server has changed, or has been forgotten. More samples alone are no change."""

    server: str


@dataclass(frozen=True)
class Shape:
    schema: Schema
    samples: int


class Observed:
    def __init__(self, store: Store, events: Events) -> None:
        self._store = store
        self._events = events
        self._queued: dict[Tool, list[ResultSeen]] = {}
        self._timer: asyncio.TimerHandle | None = None
        events.subscribe(ResultSeen, self._queue)

    def shape(self, tool: Tool) -> Shape | None:
        """Of the results seen while the tool has had its present definition."""
        self._study(tool)
        row = self._row(tool)
        return Shape(Schema(widen(json.loads(row["shape"]))), row["samples"]) if row else None

    def violation(self, tool: Tool) -> str | None:
        """How a result last broke the tool's present `outputSchema`, with none of its values."""
        self._study(tool)
        stored = self._store.value("SELECT value FROM meta WHERE key = ?", _violation_key(tool))
        digest, text = json.loads(stored) if stored else (None, None)
        return text if digest == tool.digest else None

    def forget(self, server: str | None, tool: str | None = None) -> int:
        """Drop what is known of one tool, by its wire name, of one server, or of all. Gives the number of shapes."""
        self._queued = {
            key: seen
            for key, seen in self._queued.items()
            if server not in (None, key.server) or tool not in (None, key.wire_name)
        }
        prefix = _VIOLATION + compact([part for part in (server, tool) if part is not None])[:-1]
        with self._store.transaction():
            self._store.execute("DELETE FROM meta WHERE instr(key, ?) = 1", prefix)
            where = "FROM observed_shapes WHERE server = ifnull(?, server) AND tool = ifnull(?, tool)"
            servers = [row[0] for row in self._store.rows(f"SELECT server {where}", server, tool)]
            self._store.execute(f"DELETE {where}", server, tool)
        for changed in dict.fromkeys(servers):
            self._events.emit(ShapesChanged(changed))
        return len(servers)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for tool in list(self._queued):
            self._study(tool)

    def _queue(self, seen: ResultSeen) -> None:
        queued = self._queued.setdefault(seen.tool, [])
        if len(queued) < MAX_QUEUED:
            queued.append(seen)
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(DELAY_SECONDS, self.flush)

    def _study(self, tool: Tool) -> None:
        if not (seen := self._queued.pop(tool, None)):
            return
        try:
            if tool.output:
                self._validate(tool, tool.output, seen)
            if _says_nothing(tool):
                self._learn(tool, seen)
        except (sqlite3.Error, RecursionError):
            # Losing a sample is harmless, and must not fail whoever asked for a stub.
            logger.exception("Could not learn from the results of %s", tool.name)

    def _learn(self, tool: Tool, seen: list[ResultSeen]) -> None:
        with self._store.transaction():
            row = self._row(tool)
            shape = compact(merge_shape(json.loads(row["shape"]) if row else None, [item.value for item in seen]))
            self._store.put(
                "observed_shapes",
                server=tool.server,
                tool=tool.wire_name,
                tool_digest=tool.digest,
                samples=len(seen) + (row["samples"] if row else 0),
                shape=shape,
            )
        if row is None or row["shape"] != shape:
            self._events.emit(ShapesChanged(tool.server))

    def _validate(self, tool: Tool, schema: Schema, seen: list[ResultSeen]) -> None:
        for item in reversed(seen):
            content = item.result.get("structuredContent")
            if is_larger_than(content, MAX_VALIDATED_PARTS):
                continue
            if breach := find_breach(schema, content):
                text = "it has no structuredContent" if content is None else breach
                earlier = self.violation(tool)
                if text != earlier:
                    self._store.put("meta", key=_violation_key(tool), value=json.dumps([tool.digest, text]))
                if earlier is None:
                    self._events.emit(Notice(f"A result of {tool.name} breaks its outputSchema: {text}.", "warning"))
                return

    def _row(self, tool: Tool) -> sqlite3.Row | None:
        query = "SELECT * FROM observed_shapes WHERE server = ? AND tool = ? AND tool_digest = ?"
        return self._store.row(query, tool.server, tool.wire_name, tool.digest)


def _violation_key(tool: Tool) -> str:
    return _VIOLATION + compact([tool.server, tool.wire_name])


def _says_nothing(tool: Tool) -> bool:
    """Whether it declares no result, or only text, which comes back parsed where it is JSON."""
    if tool.output is None:
        return True
    return tool.wrapped_result is not None and kind_of(tool.output.flatten(tool.wrapped_result)) == "string"
