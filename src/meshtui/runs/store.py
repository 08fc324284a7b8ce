"""Reading runs and their snapshots from the state database, and clearing old ones out. `lifecycle.py` writes them."""

import asyncio
import time
from typing import NamedTuple

from msgspec.structs import replace

from meshtui.errors import UnknownNameError
from meshtui.runs.codec import decode_record, decode_summary, decode_suspension, encode_progress
from meshtui.runs.records import RUNS_KEPT, RunRecord, RunSummary, Status, Suspension
from meshtui.workspace.masking import Masker
from meshtui.workspace.reading import read_aside
from meshtui.workspace.state import StateStore
from meshtui.workspace.store import Store

BYTES_KEPT = 64 * 2**20
REVIEWED_RUN_DAYS = 7
"""A run with proposals is kept this long whatever the other limits, since its agent may come back for it."""
SECRET_SECONDS = 86400
ERASED = "The output and result were erased, because this run read a secret."


class Standing(NamedTuple):
    status: Status
    owner: str


class Stamp(NamedTuple):
    """What can be learned of a stored record without reading it."""

    status: Status
    size: int


class RunStore:
    def __init__(self, store: StateStore, mask: Masker) -> None:
        self._store = store
        self._mask = mask
        self._unstored: dict[str, RunRecord] = {}
        """Runs that have ended in this process, until storage has taken their end."""

    def keep_until(self, stored: asyncio.Future[None], record: RunRecord) -> None:
        """Answer for this run from memory until `stored` is done."""
        if not stored.done():
            self._unstored[record.id] = record
            stored.add_done_callback(lambda _: self._unstored.pop(record.id, None))

    def load(self, run_id: str) -> RunRecord:
        if run_id in self._unstored:
            return self._unstored[run_id]
        for record in self._store.decoded(decode_record, "SELECT * FROM runs WHERE id = ?", run_id):
            return record
        raise _unknown(run_id)

    async def load_aside(self, run_id: str) -> RunRecord | None:
        """In a thread, and as it is stored."""

        def read(own: Store) -> RunRecord | None:
            return next(iter(own.decoded(decode_record, "SELECT * FROM runs WHERE id = ?", run_id)), None)

        return await read_aside(self._store, read, None)

    def stamp(self, run_id: str) -> Stamp | None:
        row = self._store.row("SELECT status, length(progress) FROM runs WHERE id = ?", run_id)
        return Stamp(*row) if row else None

    def recent(self, limit: int) -> list[RunSummary]:
        columns = "id, status, agent, title, started_at, ended_at, call_count"
        return self._store.decoded(decode_summary, f"SELECT {columns} FROM runs ORDER BY number DESC LIMIT ?", limit)

    def agent_of(self, run_id: str) -> str:
        return self._store.value("SELECT agent FROM runs WHERE id = ?", run_id) or ""

    def stored_standing(self, run_id: str) -> Standing | None:
        row = self._store.row("SELECT status, owner FROM runs WHERE id = ?", run_id)
        return Standing(row["status"], row["owner"]) if row else None

    def standing(self, run_id: str) -> Standing:
        if run_id in self._unstored:
            return Standing(self._unstored[run_id].status, "")
        if standing := self.stored_standing(run_id):
            return standing
        raise _unknown(run_id)

    def unfinished(self) -> dict[str, Standing]:
        rows = self._store.rows("SELECT id, status, owner FROM runs WHERE ended_at IS NULL")
        return {row["id"]: Standing(row["status"], row["owner"]) for row in rows if row["id"] not in self._unstored}

    def with_decisions(self, owner: str) -> list[str]:
        """This owner's runs that have a decision to act on."""
        query = (
            "SELECT DISTINCT runs.id FROM runs JOIN proposals ON run_id = runs.id"
            " WHERE ended_at IS NULL AND owner = ? AND state != 'pending' AND NOT delivered"
        )
        return [row[0] for row in self._store.rows(query, owner) if row[0] not in self._unstored]

    def cancel_requests(self, owner: str) -> list[str]:
        query = "SELECT id FROM runs WHERE ended_at IS NULL AND owner = ? AND cancel_requested"
        return [row[0] for row in self._store.rows(query, owner) if row[0] not in self._unstored]

    def suspension(self, run_id: str) -> Suspension | None:
        query = "SELECT context, dump FROM snapshots WHERE run_id = ?"
        return next(iter(self._store.decoded(decode_suspension, query, run_id)), None)

    def erase_secret(self, record: RunRecord) -> None:
        error = record.error and record.error.with_message(ERASED)
        erased = replace(record, output="", result=None, error=error, warnings=[ERASED], secret=False)
        query, progress = "UPDATE runs SET progress = ?, secret = 0 WHERE id = ?", encode_progress(erased, self._mask)
        self.keep_until(
            self._store.defer(lambda: self._store.execute(query, progress, record.id), essential=True), erased
        )
        self._store.scrub()

    def erase_old_secrets(self) -> None:
        """For runs whose agent never came for its report."""
        for row in self._store.rows("SELECT id FROM runs WHERE secret AND ended_at < ?", time.time() - SECRET_SECONDS):
            self.erase_secret(self.load(row["id"]))

    def prune(self) -> None:
        self._store.execute(
            "DELETE FROM runs WHERE ended_at IS NOT NULL"
            " AND (ended_at < ? OR NOT EXISTS (SELECT 1 FROM proposals WHERE run_id = runs.id))"
            " AND number IN (SELECT number FROM (SELECT number, row_number() OVER newer AS place,"
            "  sum(length(progress) + length(request)) OVER newer AS bytes"
            "  FROM runs WINDOW newer AS (ORDER BY number DESC))"
            "  WHERE place > ? OR bytes > ?)",
            *(time.time() - REVIEWED_RUN_DAYS * 86400, RUNS_KEPT, BYTES_KEPT),
        )


def _unknown(run_id: str) -> UnknownNameError:
    return UnknownNameError(f"No run has the id {run_id}. Only the last {RUNS_KEPT:,} are kept.")
