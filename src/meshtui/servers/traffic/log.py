"""Reading the stored frames, singly or with each answer beside its request."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Row
from typing import Literal, NamedTuple, Self

from msgspec import Struct
from msgspec.structs import fields

from meshtui.errors import UsageError
from meshtui.servers.tap import FrameKind
from meshtui.values import Json, JsonObject, as_object, valid_json, without_surrogates
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store

Role = Literal["request", "answer", "notification", "other"]
Kept = Literal["whole", "start", "nothing"]
"""A large frame keeps only its start, and one that belongs to a call with a secret keeps nothing."""

AGENT_SOURCE = "agent"
"""The frames between a gateway and its agent, which are shown only when they are asked for."""
TAP_SOURCE = "tap"

_PAGE = 500
_PAIRED = "frames AS first LEFT JOIN frames AS answer ON answer.request = first.number AND answer.role = 'answer'"
_STANDS_ALONE = "(first.request IS NULL OR first.request < (SELECT min(number) FROM frames))"


def open_store(path: Path) -> Store:
    return Store(path, Path(__file__).parent / "migrations")


class StoredFrame(Struct, frozen=True):
    number: int
    request: int | None
    at: float
    source: str
    pid: int
    server: str
    kind: FrameKind
    role: Role
    method: str | None
    size: int
    seconds: float | None
    is_error: bool
    kept: Kept
    text: str
    client: str | None = None
    tool: str | None = None
    violations: str | None = None
    """How it breaks the protocol, one sentence to a line."""
    is_negotiation: bool = False

    @property
    def message(self) -> Json:
        """Its JSON, or None where it is plain text or was not kept whole."""
        if self.kind in ("sent", "received", "http") and self.kept == "whole":
            with suppress(ValueError, RecursionError):
                return json.loads(self.text, parse_constant=str)
        return None

    def tool_call(self) -> tuple[str, JsonObject]:
        """The tool's name and the arguments. Raises UsageError unless this is a call that was kept whole."""
        if (self.kind, self.role, self.method) != ("sent", "request", "tools/call"):
            raise UsageError("Choose a tools/call request.")
        if self.message is None:
            why = "it belongs to a call with a secret" if self.kept == "nothing" else "it is too large"
            raise UsageError(f"This call was not kept whole, because {why}.")
        arguments = as_object(self.message.get("params")).get("arguments")
        return self.tool or "", as_object(without_surrogates(arguments, self.text))

    def to_json(self) -> JsonObject:
        message = self.message
        everything = {
            "frame": self.number,
            "at": datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds"),
            "source": self.source,
            "pid": self.pid,
            "client": self.client,
            "server": self.server,
            "kind": self.kind,
            "method": self.method,
            "tool": self.tool,
            "request": self.request,
            "seconds": None if self.seconds is None else round(self.seconds, 6),
            "bytes": self.size,
            "isError": bool(self.is_error) or None,
            "isNegotiation": bool(self.is_negotiation) or None,
            "violations": self.violations.split("\n") if self.violations else None,
            "kept": None if self.kept == "whole" else self.kept,
            "message": message,
            "text": (self.text or None) if message is None else None,
        }
        return {key: value for key, value in everything.items() if value is not None}


class Exchange(NamedTuple):
    """A row in a list: a request together with its answer, or any other frame by itself."""

    number: int
    at: float
    source: str
    server: str
    kind: FrameKind
    role: Role
    method: str | None
    size: int
    start: str
    """Of its text."""
    is_error: bool
    seconds: float | None
    answer_size: int | None
    client: str | None
    tool: str | None
    violation: str | None
    """The start of the text on how it, or else its answer, breaks the protocol."""
    is_negotiation: bool


class ToolSummary(NamedTuple):
    """The times and sizes are those of the calls that were answered."""

    server: str
    tool: str | None
    """None for the calls that were not kept, because of a secret."""
    calls: int
    errors: int
    unanswered: int
    median_seconds: float | None
    worst_seconds: float | None
    median_bytes: int | None
    largest_bytes: int | None
    total_bytes: int

    def to_json(self) -> JsonObject:
        keys = "server tool calls errors unanswered medianSeconds worstSeconds medianBytes largestBytes totalBytes"
        values = (round(value, 6) if isinstance(value, float) else value for value in self)
        return dict(zip(keys.split(), values, strict=True))


class TrafficFilter(Struct, frozen=True):
    """`method`, `client` and `text` match any part, in any case."""

    server: str = ""
    method: str = ""
    source: str = ""
    text: str = ""
    errors: bool = False
    after: int = 0
    """A frame's number."""
    client: str = ""
    tool: str = ""

    def where(self, *tables: str) -> tuple[str, list[object]]:
        """A condition on the first table. The error and the text may be in any of them."""
        first = tables[0]
        errors = " OR ".join(f"{table}.is_error" for table in tables)
        texts = " OR ".join(
            f"instr(lower({table}.{column}), lower(?5))" for table in tables for column in ("text", "violations")
        )
        condition = (
            f"{first}.number > ?1 AND ?2 IN ('', {first}.server)"
            f" AND (?3 = {first}.source OR ?3 = '' AND {first}.source != '{AGENT_SOURCE}')"
            f" AND (?4 = '' OR instr(lower(coalesce({first}.method, {first}.kind)), lower(?4)))"
            f" AND (NOT ?6 OR {errors}) AND (?5 = '' OR {texts})"
            f" AND (?7 = '' OR instr(lower({first}.client), lower(?7)))"
            f" AND (?8 = '' OR ?8 = coalesce({first}.tool,"
            f" (SELECT tool FROM frames AS asked WHERE number = {first}.request)))"
        )
        values = [self.after, self.server, self.source, self.method, self.text, self.errors, self.client, self.tool]
        return condition, values


class _Call(NamedTuple):
    is_error: bool
    seconds: float | None
    size: int | None


def _summed_up(server: str, tool: str | None, calls: list[_Call]) -> ToolSummary:
    times = [call.seconds for call in calls if call.seconds is not None]
    sizes = [call.size for call in calls if call.size is not None]
    return ToolSummary(
        server,
        tool,
        calls=len(calls),
        errors=sum(call.is_error for call in calls),
        unanswered=len(calls) - len(times),
        median_seconds=statistics.median(times) if times else None,
        worst_seconds=max(times, default=None),
        median_bytes=round(statistics.median(sizes)) if sizes else None,
        largest_bytes=max(sizes, default=None),
        total_bytes=sum(sizes),
    )


_COLUMNS = ", ".join(f"frames.{column.name}" for column in fields(StoredFrame))


class TrafficLog(Struct, frozen=True):
    """Each question opens the file anew, so it can be asked from any thread."""

    path: Path

    @classmethod
    def of(cls, workspace: Workspace) -> Self:
        return cls(workspace.state_folder / "traffic.db")

    def newest(self) -> int:
        """The number of the last frame, or 0."""
        return int(self._rows("SELECT coalesce(max(number), 0) FROM frames")[0][0])

    def frames(self, wanted: TrafficFilter, *, through: int) -> Iterator[StoredFrame]:
        """Oldest first."""
        condition, values = wanted.where("frames")
        query = f"SELECT {_COLUMNS} FROM frames WHERE {condition} AND number <= ?9 ORDER BY number LIMIT {_PAGE}"
        while rows := self._rows(query, *values, through):
            yield from (StoredFrame(*row) for row in rows)
            values[0] = rows[-1]["number"]

    def exchanges(self, wanted: TrafficFilter, limit: int) -> list[Exchange]:
        """The newest that match, oldest first."""
        condition, values = wanted.where("first", "answer")
        columns = (
            "first.number, first.at, first.source, first.server, first.kind, first.role, first.method, first.size,"
            " substr(first.text, 1, 300), first.is_error OR coalesce(answer.is_error, 0), answer.seconds, answer.size,"
            " first.client, first.tool, substr(coalesce(first.violations, answer.violations), 1, 300),"
            " first.is_negotiation OR coalesce(answer.is_negotiation, 0)"
        )
        # One JSON row, since the interpreter's lock is given up and waited for again at every row.
        query = (
            f"SELECT json_group_array(json(item)) FROM (SELECT json_array({columns}) AS item FROM {_PAIRED}"
            f" WHERE {_STANDS_ALONE} AND {condition} ORDER BY first.number DESC LIMIT ?9)"
        )
        return sorted(map(Exchange._make, json.loads(self._rows(query, *values, limit)[0][0])))

    def exchange(self, number: int) -> list[StoredFrame]:
        """A frame, followed by those that belong to it. Empty once it has been pruned."""
        query = f"SELECT {_COLUMNS} FROM frames WHERE number = ?1 OR request = ?1 ORDER BY number"
        frames = [StoredFrame(*row) for row in self._rows(query, number)]
        return frames if frames and frames[0].number == number else []

    def tapped_servers(self) -> list[str]:
        return [
            row[0] for row in self._rows("SELECT DISTINCT server FROM frames WHERE source = ? ORDER BY 1", TAP_SOURCE)
        ]

    def summary(self, wanted: TrafficFilter) -> list[ToolSummary]:
        """The calls that match, summed up for each tool. The most called comes first."""
        condition, values = wanted.where("first", "answer")
        # A note that stands in for an answer, as after a timeout, has a time but no size of the server's making.
        columns = (
            "first.server, first.tool, first.is_error OR coalesce(answer.is_error, 0), answer.seconds,"
            " CASE answer.kind WHEN 'received' THEN answer.size END"
        )
        query = (
            f"SELECT json_group_array(json_array({columns})) FROM {_PAIRED}"
            f" WHERE first.role = 'request' AND first.method = 'tools/call' AND {condition}"
        )
        calls: dict[tuple[str, str | None], list[_Call]] = defaultdict(list)
        for server, tool, *call in json.loads(self._rows(query, *values)[0][0]):
            calls[server, tool].append(_Call(*call))
        summaries = [_summed_up(server, tool, some) for (server, tool), some in calls.items()]
        return sorted(summaries, key=lambda item: (-item.calls, item.server, item.tool or ""))

    def export(self, wanted: TrafficFilter) -> str:
        """Every frame of the exchanges that match, as JSON Lines."""
        condition, values = wanted.where("first", "answer")
        query = (
            f"WITH chosen AS (SELECT first.number FROM {_PAIRED} WHERE {_STANDS_ALONE} AND {condition})"
            f" SELECT {_COLUMNS} FROM frames WHERE number IN chosen OR request IN chosen ORDER BY number"
        )
        return "".join(f"{valid_json(StoredFrame(*row).to_json())}\n" for row in self._rows(query, *values))

    def _rows(self, query: str, *values: object) -> list[Row]:
        with closing(open_store(self.path)) as store:
            return store.rows(query, *values)
