"""What calls have shown about a tool's results: their shape, and any breach of the declared one."""

import asyncio
import json
import logging
import re
import time
from functools import partial

from msgspec import Struct

from meshtui.catalog.results import ResultSeen
from meshtui.catalog.schema import Schema, kind_of
from meshtui.catalog.shapes import clashing_paths, is_larger_than, loosen, merge_shape, row_paths, widen
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import find_breach
from meshtui.errors import StorageError
from meshtui.events import Events, Notice, ShapesChanged
from meshtui.values import Json, as_object, as_text, compact
from meshtui.workspace.state import StateStore

logger = logging.getLogger(__name__)

DELAY_SECONDS = 0.5
MAX_QUEUED = 10
"""For one tool in one delay. Of further results only the last is kept, so that a loop of calls costs little."""
MAX_VALIDATED_PARTS = 10_000
VALIDATING_SECONDS = 0.05
"""No further result of a batch is checked after this, since the checks run on the event loop."""

_VIOLATION = "violation:"
_LOOSE = "x-loose"
"""In a stored shape, the paths at which results have had records of different kinds."""
_QUERY = re.compile(r"\b(?:SQL|SELECT|Cypher|SOQL)\b")


class Shape(Struct, frozen=True):
    schema: Schema
    samples: int
    follows_arguments: bool = False
    """Whether some of its records are left untyped, because each call may give them other fields."""


class Observed:
    def __init__(self, store: StateStore, events: Events) -> None:
        self._store = store
        self._events = events
        self._queued: dict[Tool, list[ResultSeen]] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._warned: set[str] = set()
        events.subscribe(ResultSeen, self._queue)

    def shape(self, tool: Tool) -> Shape | None:
        """Of the results seen while the tool has had its present definition."""
        self._study(tool)
        shape, samples = self._stored(tool)
        if not samples:
            return None
        shape = dict(shape)
        paths = set(map(tuple, shape.pop(_LOOSE, ()))) | (row_paths(shape) if _takes_a_query(tool) else set())
        return Shape(Schema(widen(loosen(shape, paths))), samples, follows_arguments=bool(paths))

    def violation(self, tool: Tool) -> str | None:
        """How the latest result broke the tool's present `outputSchema`, if it did, with none of its values."""
        self._study(tool)
        query = "SELECT value FROM meta WHERE key = ?"
        found = self._store.decoded(lambda row: dict([json.loads(row[0])]), query, _violation_key(tool))
        return found[0].get(tool.digest) if found else None

    async def forget(self, server: str | None, tool: str | None = None) -> int:
        """Drop what is known of one tool, by its wire name, of one server, or of all. Gives the number of shapes."""
        self._queued = {
            key: seen
            for key, seen in self._queued.items()
            if server not in (None, key.server) or tool not in (None, key.wire_name)
        }
        prefix = _VIOLATION + compact([part for part in (server, tool) if part is not None])[:-1]

        def delete() -> list[str]:
            self._store.execute("DELETE FROM meta WHERE instr(key, ?) = 1", prefix)
            where = "FROM observed_shapes WHERE server = ifnull(?, server) AND tool = ifnull(?, tool)"
            servers = [row[0] for row in self._store.rows(f"SELECT server {where}", server, tool)]
            self._store.execute(f"DELETE {where}", server, tool)
            return servers

        servers = await self._store.write(delete)
        for changed in dict.fromkeys(servers):
            self._events.emit(ShapesChanged(changed))
        return len(servers)

    def skip_warning(self, tool: Tool) -> None:
        """For a caller who is shown a breach beside the result."""
        self._warned.add(tool.name)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        for tool in list(self._queued):
            self._study(tool)

    def _queue(self, seen: ResultSeen) -> None:
        queued = self._queued.setdefault(seen.tool, [])
        queued[MAX_QUEUED - 1 :] = [seen]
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
        except (StorageError, RecursionError) as error:
            # Losing a sample is harmless, and must not fail whoever asked for a stub.
            logger.info("Could not learn from the results of %s: %s", tool.name, error)

    def _learn(self, tool: Tool, seen: list[ResultSeen]) -> None:
        before, samples = self._stored(tool)
        known = dict(before or {})
        paths = set(map(tuple, known.pop(_LOOSE, ())))
        if tool.parameters:
            latest = known
            for sample in (merge_shape(None, [item.value]) for item in seen):
                paths |= clashing_paths(known, sample) | clashing_paths(latest, sample)
                latest = sample
        merged = merge_shape(known, [item.value for item in seen])
        shape = compact(loosen(merged, paths) | {_LOOSE: sorted(paths)} if paths else merged)

        def save() -> None:
            columns = {"tool_digest": tool.digest, "samples": samples + len(seen), "shape": shape}
            self._store.put("observed_shapes", server=tool.server, tool=tool.wire_name, **columns)
            if compact(before) != shape:
                self._events.emit(ShapesChanged(tool.server))

        self._store.defer(save, key=("shape", tool.server, tool.wire_name))

    def _validate(self, tool: Tool, schema: Schema, seen: list[ResultSeen]) -> None:
        """The latest result that is checked goes on record, so that a server which has been mended is cleared."""
        deadline, is_latest = time.thread_time() + VALIDATING_SECONDS, True
        for item in reversed(seen):
            if time.thread_time() > deadline:
                return
            content = item.result.get("structuredContent")
            if is_larger_than(content, MAX_VALIDATED_PARTS):
                continue
            breach = find_breach(schema, content)
            if is_latest:
                self._record(tool, breach)
                is_latest = False
            if breach and tool.name not in self._warned:
                self._warned.add(tool.name)
                verdict = "Official clients reject that. meshtui is lenient here; --strict fails."
                self._events.emit(
                    Notice(f"A result of {tool.name} breaks its outputSchema: {breach}. {verdict}", "warning")
                )
            if breach:
                return

    def _record(self, tool: Tool, breach: str | None) -> None:
        if breach != self.violation(tool):
            columns = {"key": _violation_key(tool), "value": json.dumps([tool.digest, breach])}
            self._store.defer(partial(self._store.put, "meta", **columns), key=columns["key"])

    def _stored(self, tool: Tool) -> tuple[Json, int]:
        """The shape that has been learned, and from how many samples."""
        query = "SELECT shape, samples FROM observed_shapes WHERE server = ? AND tool = ? AND tool_digest = ?"
        about = (tool.server, tool.wire_name, tool.digest)
        return next(iter(self._store.decoded(lambda row: (json.loads(row[0]), row[1]), query, *about)), (None, 0))


def _violation_key(tool: Tool) -> str:
    return _VIOLATION + compact([tool.server, tool.wire_name])


def _takes_a_query(tool: Tool) -> bool:
    """Then even its first result says nothing about the columns of the next."""
    return any(
        "sql" in name.lower().split("_")
        or (name in ("query", "statement") and _QUERY.search(f"{tool.description} {_about(item.schema)}"))
        for name, item in tool.parameters.items()
    )


def _about(schema: Json) -> str:
    return as_text(as_object(schema).get("description"))


def _says_nothing(tool: Tool) -> bool:
    """Whether it declares no result, or only text, which comes back parsed where it is JSON."""
    if tool.output is None:
        return True
    return tool.wrapped_result is not None and kind_of(tool.output.flatten(tool.wrapped_result)) == "string"
