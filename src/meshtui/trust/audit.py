"""The audit log: who did or decided what, and when."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from sqlite3 import Row

from msgspec import Struct

from meshtui.text import clip
from meshtui.values import Json, JsonObject, compact
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

RETENTION_DAYS = 90
MAX_ENTRIES = 200_000
MAX_DETAIL_CHARACTERS = 20_000
"""For each value in an entry. A longer one is cut, with its true size."""


class AuditEntry(Struct, frozen=True):
    number: int
    at: float
    actor: str
    event: str
    server: str | None
    tool: str | None
    run_id: str | None
    proposal_id: str | None
    detail: JsonObject

    def to_json(self) -> JsonObject:
        fields = {
            "at": datetime.fromtimestamp(self.at, UTC).isoformat(timespec="milliseconds"),
            "actor": self.actor,
            "event": self.event,
            "server": self.server,
            "tool": self.tool,
            "runId": self.run_id,
            "proposalId": self.proposal_id,
        }
        return {key: value for key, value in fields.items() if value is not None} | self.detail


class AuditLog(Struct, frozen=True):
    """Reads the log."""

    _store: StateStore

    def recent(self, limit: int = 500, containing: str = "") -> list[AuditEntry]:
        """Newest first."""
        text = "printf('%s %s %s.%s %s %s %s', actor, event, server, tool, run_id, proposal_id, detail)"
        query = f"SELECT * FROM audit WHERE instr(lower({text}), lower(?)) ORDER BY number DESC LIMIT ?"
        return self._store.decoded(_decode, query, containing, limit)

    def entries(self) -> Iterator[AuditEntry]:
        """The whole log, oldest first."""
        last = 0
        query = "SELECT * FROM audit WHERE number > ? ORDER BY number LIMIT 500"
        while page := self._store.decoded(_decode, query, last):
            yield from page
            last = page[-1].number


class Audit:
    """Writes the log."""

    def __init__(self, store: StateStore, mask: Masker) -> None:
        self._store = store
        self._mask = mask

    def record(
        self,
        actor: str,
        event: str,
        *,
        server: str | None = None,
        tool: str | None = None,
        run_id: str | None = None,
        proposal_id: str | None = None,
        **detail: Json,
    ) -> None:
        """Call it in a transaction."""
        kept = {key: self._bounded(value) for key, value in detail.items() if value not in (None, "")}
        about = {"server": server, "tool": tool, "run_id": run_id, "proposal_id": proposal_id}
        text = compact(kept).encode(errors="backslashreplace").decode()
        self._store.put("audit", at=time.time(), actor=actor, event=event, detail=text, **about)

    def prune(self) -> None:
        cutoff = time.time() - RETENTION_DAYS * 86400
        self._store.execute(
            "DELETE FROM audit WHERE number <= (SELECT max(number) FROM audit) - ?"
            " OR number < coalesce((SELECT number FROM audit WHERE at >= ? ORDER BY number LIMIT 1), 1 << 62)",
            MAX_ENTRIES,
            cutoff,
        )

    def _bounded(self, value: Json) -> Json:
        masked = self._mask.value(value)
        text = compact(masked)
        return masked if len(text) <= MAX_DETAIL_CHARACTERS else clip(text, MAX_DETAIL_CHARACTERS)


def _decode(row: Row) -> AuditEntry:
    return AuditEntry(
        number=row["number"],
        at=float(row["at"]),
        actor=row["actor"],
        event=row["event"],
        server=row["server"],
        tool=row["tool"],
        run_id=row["run_id"],
        proposal_id=row["proposal_id"],
        detail=dict(json.loads(row["detail"])),
    )
