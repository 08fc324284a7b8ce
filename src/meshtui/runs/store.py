"""Runs and their snapshots in the state database."""

import json
import time
from dataclasses import dataclass, field, replace

from meshtui.errors import UnknownNameError
from meshtui.runs.records import CallRecord, RunError, RunRecord, RunRequest, RunSummary, Status
from meshtui.sandbox.steps import SavedState
from meshtui.text import clip, one_line
from meshtui.trust.fingerprints import Prints
from meshtui.values import compact
from meshtui.workspace.masking import Masker
from meshtui.workspace.store import Store

RUNS_KEPT = 1_000
BYTES_KEPT = 64 * 2**20
REVIEWED_RUN_DAYS = 7
"""A run with proposals is kept this long whatever the other limits, since its agent may come back for it."""
MAX_STORED_RESULT = 8 * 2**20
ERASED = "The output and result were erased, because this run read a secret."


@dataclass
class Suspension:
    """All that a held run needs in order to go on."""

    sandbox: SavedState
    code: str
    """Exact, where the record's copy is masked."""
    seconds_used: float
    held: dict[str, int]
    """The sandbox's call id for each proposal that waits."""
    fingerprints: Prints
    raw_calls: list[int] = field(default_factory=list)
    texts_read: list[list[str]] = field(default_factory=list)
    """Server, path and text, for diffs."""


class RunStore:
    def __init__(self, store: Store, mask: Masker) -> None:
        self._store = store
        self._mask = mask
        # A secret is also in the snapshots and the earlier progress of its run, which are gone before it is erased.
        store.execute("PRAGMA secure_delete = ON")

    def save(self, record: RunRecord, owner: str) -> None:
        request = record.request
        title = request.reason or next((line for line in request.code[:2000].split("\n") if _is_telling(line)), "")
        self._store.execute(
            "INSERT INTO runs"
            " (id, status, owner, started_at, ended_at, secret, agent, title, call_count, request, progress)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET status = excluded.status,"
            " ended_at = excluded.ended_at, secret = excluded.secret, call_count = excluded.call_count,"
            " progress = excluded.progress",
            *(record.id, record.status, owner, record.started_at, record.ended_at, record.secret, record.agent),
            one_line(self._mask(title), 120),
            record.call_count,
            compact(
                vars(replace(request, code=self._mask(request.code), reason=self._mask(request.reason), inputs={}))
            ),
            self._progress(record),
        )

    def load(self, run_id: str) -> RunRecord:
        row = self._store.row("SELECT * FROM runs WHERE id = ?", run_id)
        if row is None:
            raise UnknownNameError(f"No run has the id {run_id}. Only the last {RUNS_KEPT:,} are kept.")
        progress = json.loads(row["progress"])
        return RunRecord(
            request=RunRequest(**json.loads(row["request"])),
            output=progress["output"],
            result=progress["result"],
            error=RunError(**progress["error"]) if progress["error"] else None,
            calls=[CallRecord(**call) for call in progress["calls"]],
            warnings=progress["warnings"],
            secret=bool(row["secret"]),
            **{column: row[column] for column in ("id", "agent", "started_at", "status", "ended_at", "call_count")},
        )

    def recent(self, limit: int) -> list[RunSummary]:
        columns = "id, status, agent, title, started_at, ended_at, call_count"
        return [
            RunSummary(*row)
            for row in self._store.rows(f"SELECT {columns} FROM runs ORDER BY number DESC LIMIT ?", limit)
        ]

    def standing(self, run_id: str) -> tuple[Status, str]:
        """Its status and its owner."""
        row = self._store.row("SELECT status, owner FROM runs WHERE id = ?", run_id)
        if row is None:
            raise UnknownNameError(f"No run has the id {run_id}. Only the last {RUNS_KEPT:,} are kept.")
        return row["status"], row["owner"]

    def unfinished(self) -> list[tuple[str, Status, str]]:
        return [tuple(row) for row in self._store.rows("SELECT id, status, owner FROM runs WHERE ended_at IS NULL")]

    def with_decisions(self, owner: str) -> list[str]:
        """This owner's runs that have a decision to act on."""
        query = (
            "SELECT DISTINCT runs.id FROM runs JOIN proposals ON run_id = runs.id"
            " WHERE ended_at IS NULL AND owner = ? AND state != 'pending' AND NOT delivered"
        )
        return [row[0] for row in self._store.rows(query, owner)]

    def request_cancel(self, run_id: str) -> None:
        self._store.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)

    def cancel_requests(self, owner: str) -> list[str]:
        query = "SELECT id FROM runs WHERE ended_at IS NULL AND owner = ? AND cancel_requested"
        return [row[0] for row in self._store.rows(query, owner)]

    def change_owner(self, run_id: str, old: str, new: str) -> bool:
        query = "UPDATE runs SET owner = ? WHERE id = ? AND owner = ? AND status = 'pending'"
        return bool(self._store.execute(query, new, run_id, old))

    def claim(self, run_id: str, owner: str) -> bool:
        """Move a held run to running. Its snapshot goes in the same step, so it can never be resumed twice."""
        with self._store.transaction(durable=True):
            query = "UPDATE runs SET status = 'running' WHERE id = ? AND owner = ? AND status = 'pending'"
            claimed = bool(self._store.execute(query, run_id, owner))
            if claimed:
                self.drop_suspension(run_id)
        return claimed

    def store_suspension(self, run_id: str, suspension: Suspension) -> None:
        context = vars(suspension) | {"sandbox": vars(suspension.sandbox) | {"dump": None}}
        self._store.put("snapshots", run_id=run_id, context=json.dumps(context), dump=suspension.sandbox.dump)

    def suspension(self, run_id: str) -> Suspension | None:
        row = self._store.row("SELECT context, dump FROM snapshots WHERE run_id = ?", run_id)
        if row is None:
            return None
        context = json.loads(row["context"])
        return Suspension(**context | {"sandbox": SavedState(**context["sandbox"] | {"dump": row["dump"]})})

    def drop_suspension(self, run_id: str) -> None:
        self._store.execute("DELETE FROM snapshots WHERE run_id = ?", run_id)

    def erase_secret(self, record: RunRecord) -> None:
        error = record.error and replace(record.error, message=ERASED)
        erased = replace(record, output="", result=None, error=error, warnings=[ERASED])
        with self._store.erasing():
            self._store.execute(
                "UPDATE runs SET progress = ?, secret = 0 WHERE id = ?", self._progress(erased), record.id
            )

    def prune(self) -> None:
        now = time.time()
        for row in self._store.rows("SELECT id FROM runs WHERE secret AND ended_at < ?", now - 86400):
            self.erase_secret(self.load(row["id"]))
        self._store.execute(
            "DELETE FROM runs WHERE ended_at IS NOT NULL"
            " AND (ended_at < ? OR NOT EXISTS (SELECT 1 FROM proposals WHERE run_id = runs.id))"
            " AND number IN (SELECT number FROM (SELECT number, row_number() OVER newer AS place,"
            "  sum(length(progress) + length(request)) OVER newer AS bytes"
            "  FROM runs WINDOW newer AS (ORDER BY number DESC))"
            "  WHERE place > ? OR bytes > ?)",
            *(now - REVIEWED_RUN_DAYS * 86400, RUNS_KEPT, BYTES_KEPT),
        )

    def _progress(self, record: RunRecord) -> bytes:
        result = self._mask.value(record.result)
        text = compact(result)
        if len(text) > MAX_STORED_RESULT:
            text = compact(clip(text, 100_000))
        rest = {
            "output": self._mask(record.output),
            "error": record.error and self._mask.value(vars(record.error)),
            "calls": [vars(call) for call in record.calls],
            "warnings": self._mask.value(record.warnings),
        }
        return f'{{"result":{text},{compact(rest)[1:]}'.encode(errors="replace")


def _is_telling(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(("import ", "from "))
