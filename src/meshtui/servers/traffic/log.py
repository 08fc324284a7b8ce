"""Reading the stored frames, singly or with each answer beside its request."""

import json
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from sqlite3 import Row
from typing import Literal, NamedTuple, Self

from meshtui.servers.tap import FrameKind
from meshtui.values import Json, JsonObject
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store

Role = Literal["request", "answer", "notification", "other"]
Kept = Literal["whole", "start", "nothing"]
"""A large frame keeps only its start, and one that belongs to a call with a secret keeps nothing."""

_PAGE = 500
_PAIRED = "frames AS first LEFT JOIN frames AS answer ON answer.request = first.number AND answer.role = 'answer'"
_STANDS_ALONE = "(first.request IS NULL OR first.request < (SELECT min(number) FROM frames))"


def open_store(path: Path) -> Store:
    return Store(path, Path(__file__).parent / "migrations")


@dataclass(frozen=True)
class StoredFrame:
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

    @property
    def message(self) -> Json:
        """Its JSON, or None where it is plain text or was not kept whole."""
        if self.kind in ("sent", "received", "http") and self.kept == "whole":
            with suppress(ValueError, RecursionError):
                return json.loads(self.text, parse_constant=str)
        return None

    def to_json(self) -> JsonObject:
        message = self.message
        everything = {
            "frame": self.number,
            "at": datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds"),
            "source": self.source,
            "pid": self.pid,
            "server": self.server,
            "kind": self.kind,
            "method": self.method,
            "request": self.request,
            "seconds": None if self.seconds is None else round(self.seconds, 6),
            "bytes": self.size,
            "isError": bool(self.is_error) or None,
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


@dataclass(frozen=True)
class TrafficFilter:
    """`method` and `text` match any part, in any case."""

    server: str = ""
    method: str = ""
    source: str = ""
    text: str = ""
    errors: bool = False
    after: int = 0
    """A frame's number."""

    def where(self, *tables: str) -> tuple[str, list[object]]:
        """A condition on the first table. The error and the text may be in any of them."""
        first = tables[0]
        errors = " OR ".join(f"{table}.is_error" for table in tables)
        texts = " OR ".join(f"instr(lower({table}.text), lower(?5))" for table in tables)
        condition = (
            f"{first}.number > ?1 AND ?2 IN ('', {first}.server) AND ?3 IN ('', {first}.source)"
            f" AND (?4 = '' OR instr(lower(coalesce({first}.method, {first}.kind)), lower(?4)))"
            f" AND (NOT ?6 OR {errors}) AND (?5 = '' OR {texts})"
        )
        return condition, [self.after, self.server, self.source, self.method, self.text, self.errors]


_COLUMNS = ", ".join(f"frames.{column.name}" for column in fields(StoredFrame))


@dataclass(frozen=True)
class TrafficLog:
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
        query = f"SELECT {_COLUMNS} FROM frames WHERE {condition} AND number <= ?7 ORDER BY number LIMIT {_PAGE}"
        while rows := self._rows(query, *values, through):
            yield from (StoredFrame(*row) for row in rows)
            values[0] = rows[-1]["number"]

    def exchanges(self, wanted: TrafficFilter, limit: int) -> list[Exchange]:
        """The newest that match, oldest first."""
        condition, values = wanted.where("first", "answer")
        columns = (
            "first.number, first.at, first.source, first.server, first.kind, first.role, first.method, first.size,"
            " substr(first.text, 1, 300), first.is_error OR coalesce(answer.is_error, 0), answer.seconds, answer.size"
        )
        # One JSON row, since the interpreter's lock is given up and waited for again at every row.
        query = (
            f"SELECT json_group_array(json(item)) FROM (SELECT json_array({columns}) AS item FROM {_PAIRED}"
            f" WHERE {_STANDS_ALONE} AND {condition} ORDER BY first.number DESC LIMIT ?7)"
        )
        return sorted(map(Exchange._make, json.loads(self._rows(query, *values, limit)[0][0])))

    def exchange(self, number: int) -> list[StoredFrame]:
        """A frame, followed by those that belong to it. Empty once it has been pruned."""
        query = f"SELECT {_COLUMNS} FROM frames WHERE number = ?1 OR request = ?1 ORDER BY number"
        frames = [StoredFrame(*row) for row in self._rows(query, number)]
        return frames if frames and frames[0].number == number else []

    def export(self, wanted: TrafficFilter) -> str:
        """Every frame of the exchanges that match, as JSON Lines."""
        condition, values = wanted.where("first", "answer")
        query = (
            f"WITH chosen AS (SELECT first.number FROM {_PAIRED} WHERE {_STANDS_ALONE} AND {condition})"
            f" SELECT {_COLUMNS} FROM frames WHERE number IN chosen OR request IN chosen ORDER BY number"
        )
        return "".join(f"{json.dumps(StoredFrame(*row).to_json())}\n" for row in self._rows(query, *values))

    def _rows(self, query: str, *values: object) -> list[Row]:
        with closing(open_store(self.path)) as store:
            return store.rows(query, *values)
