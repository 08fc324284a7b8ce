"""A run's states, and the steps between them. Nothing else sets a run's status, in memory or on disk."""

import time
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from meshtui.events import Events, RunChanged
from meshtui.runs.codec import encode_context, encode_progress, encode_request
from meshtui.runs.records import CallRecord, CallState, RunError, RunRecord, Status, Suspension
from meshtui.runs.store import RunStore, Standing
from meshtui.text import one_line
from meshtui.trust.fingerprints import Fingerprints
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.owners import Owners
from meshtui.trust.plans import PlanStore
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import PLAN_LAPSED, Proposal, Request
from meshtui.trust.proposals import ProposalStore
from meshtui.values import JsonObject
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

Ending = Literal["completed", "failed", "cancelled"]


class State(Struct, frozen=True):
    comes_from: tuple[Status, ...]
    has_snapshot: bool = False
    """Where this is false, the snapshot is deleted on the way in, so that it can never be resumed twice."""
    withdraws: str | None = None
    """Set for a final state, in which no proposal stays open: it is what those proposals are told."""


STATES: dict[Status, State] = {
    "running": State(comes_from=("pending",)),
    "pending": State(comes_from=("running",), has_snapshot=True),
    "completed": State(comes_from=("running",), withdraws="Its run ended."),
    "failed": State(comes_from=("running", "pending"), withdraws="Its run ended."),
    "cancelled": State(comes_from=("running", "pending"), withdraws="Its run was cancelled."),
}
"""A run begins as `running`, and need not be stored before its first step."""

_CALL_STATES: dict[str, CallState] = {"applied": "ok", "failed": "error", "unknown": "unknown", "rejected": "refused"}


class HeldCall(Struct, frozen=True):
    call_id: int
    """The sandbox's."""
    request: Request
    entry: CallRecord


class Lifecycle:
    """Each step is one compare-and-set on the stored status and owner, in one transaction with all that it implies."""

    def __init__(
        self,
        store: StateStore,
        runs: RunStore,
        proposals: ProposalStore,
        plans: PlanStore,
        gate: Gate,
        fingerprints: Fingerprints,
        owners: Owners,
        source: ConfigSource,
        events: Events,
        mask: Masker,
    ) -> None:
        self._store = store
        self._runs = runs
        self._proposals = proposals
        self._plans = plans
        self._gate = gate
        self._fingerprints = fingerprints
        self._owners = owners
        self._source = source
        self._events = events
        self._mask = mask

    def save_progress(self, record: RunRecord) -> None:
        """Let other processes see how far an executing run has got."""

        def save() -> None:
            standing = self._runs.stored_standing(record.id)
            if record.status == "running" and standing in (None, ("running", self._owners.id)):
                self._put(record)

        if record.is_kept:
            record.is_stored = True
            self._store.defer(save, key=("progress", record.id))
        self._events.emit(RunChanged(record.id))

    async def hold(
        self,
        record: RunRecord,
        suspension: Suspension,
        wanted: Sequence[HeldCall],
        answers: JsonObject,
        *,
        forever: bool,
    ) -> bool:
        """Store the snapshot and its new proposals in one step, so that neither can exist without the other.

        `answers` are those of the plan's steps that were applied since the run was last held. False if another process
        has ended the run. Raises RefusedError if the queue is full, and StorageError.
        """

        def store() -> dict[int, str] | None:
            if not self._may_step(record.id, "pending", self._owners.id):
                return None
            proposal_ids = self._propose(record, [call.request for call in wanted], answers)
            ids = {call.call_id: proposal_id for call, proposal_id in zip(wanted, proposal_ids, strict=True)}
            proposed = {id(call.entry): replace(call.entry, proposal_id=ids[call.call_id]) for call in wanted}
            snapshot = replace(
                suspension,
                held=suspension.held | {proposal_id: call_id for call_id, proposal_id in ids.items()},
                fingerprints=suspension.fingerprints or self._fingerprints.take(),
            )
            calls = [proposed.get(id(entry), entry) for entry in record.calls]
            self._enter(replace(record, status="pending", calls=calls), snapshot)
            return ids

        ids = await self._store.write(store, durable=True, forever=forever)
        if ids is None:
            return False
        for call in wanted:
            call.entry.proposal_id = ids[call.call_id]
        record.status = "pending"
        return True

    async def has_plan(self, run_id: str) -> bool:
        return await self._store.retry(lambda: self._plans.decided_for(run_id), forever=True) is not None

    async def resume(self, record: RunRecord) -> bool:
        """Claim a held run of this process's own. False if it has been ended or taken over meanwhile."""

        def claim() -> bool:
            if may_claim := self._may_step(record.id, "running", self._owners.id):
                self._enter(replace(record, status="running"), is_unchanged=True)
            return may_claim

        if is_claimed := await self._store.write(claim, durable=True, forever=True):
            record.status = "running"
        return is_claimed

    async def decisions(self, run_id: str, waiting: set[str]) -> list[Proposal]:
        """Those of an executing run's `waiting` proposals that have been decided. The run must then act on them."""
        undelivered = await self._store.retry(lambda: self._proposals.undelivered(run_id), forever=True)
        if decided := [proposal for proposal in undelivered if proposal.id in waiting]:
            self._store.defer(lambda: self._proposals.mark_delivered(decided), essential=True)
        return decided

    def end(self, record: RunRecord, status: Ending, error: RunError | None, lost: Sequence[Proposal] = ()) -> None:
        """End a run of this process's own. It has ended in memory at once, and on disk as soon as storage allows.

        `lost` are its proposals, where the database that held them has been deleted.
        """
        self._end_in_memory(record, status, error)
        if not record.is_kept:
            return

        def store() -> None:
            if self._may_step(record.id, status, self._owners.id):
                known = {proposal.id for proposal in self._proposals.of_run(record.id)} if lost else set()
                for proposal in lost:
                    if proposal.id not in known:
                        self._proposals.insert(proposal)
                self._enter(record)

        has_proposals = any(call.proposal_id for call in record.calls)
        # Other processes wait for the end of a run that they have seen, so that is never dropped.
        stored = self._store.defer(store, durable=has_proposals, essential=has_proposals or record.is_stored)
        self._runs.keep_until(stored, record)
        if record.secret and record.agent is None:
            self._runs.erase_secret(record)
        self._events.emit(RunChanged(record.id))

    def end_stored(self, run_id: str, expected: Standing, status: Ending, error: RunError | None) -> bool:
        """In a transaction: end a run that no process is executing, if its status and owner are still as expected."""
        if self._runs.stored_standing(run_id) != expected or not self._may_step(run_id, status, expected.owner):
            return False
        record = replace(self._runs.load(run_id))
        self._end_in_memory(record, status, error)
        self._enter(record)
        self._events.emit(RunChanged(run_id))
        return True

    def cancel_stored(self, run_id: str) -> None:
        """In a transaction: end a run that nobody is executing, and otherwise ask its owner to."""
        standing = self._runs.stored_standing(run_id)
        if standing is None or STATES[standing.status].withdraws:
            return
        if standing.status == "pending" or not self._owners.is_alive(standing.owner):
            self.end_stored(run_id, standing, "cancelled", None)
        else:
            self._store.execute("UPDATE runs SET cancel_requested = 1 WHERE id = ?", run_id)

    def change_owner(self, run_id: str, old: str) -> bool:
        """In a transaction: make a held run this process's own."""
        query = "UPDATE runs SET owner = ? WHERE id = ? AND owner = ? AND status = 'pending'"
        return bool(self._store.execute(query, self._owners.me, run_id, old))

    def _propose(self, record: RunRecord, requests: list[Request], answers: JsonObject) -> list[str]:
        """The ids of the new proposals. They wait for a person, unless they are the next steps of the run's plan."""
        if plan := self._plans.decided_for(record.id):
            spent = self._plans.spend(plan, record.agent or "", requests, answers)
            if not isinstance(spent, str):
                return spent
            why = f"{PLAN_LAPSED}: {spent}"
            requests = [replace(request, held_because=request.held_because or why) for request in requests]
        scope, policy = Scope(Identity(record.agent), record.id), self._source.current.policy
        names = [(request.server, request.tool) for request in requests]
        self._gate.admit_proposals(scope, names, self._proposals.count_pending())
        return [self._proposals.add(scope.identity, record.id, request, policy).id for request in _in_turn(requests)]

    def _may_step(self, run_id: str, status: Status, owner: str) -> bool:
        standing = self._runs.stored_standing(run_id) or Standing("running", owner)
        return standing.status in STATES[status].comes_from and standing.owner == owner

    def _end_in_memory(self, record: RunRecord, status: Ending, error: RunError | None) -> None:
        record.status, record.error, record.ended_at = status, error, time.time()
        for call in record.calls:
            if call.state in ("held", "running"):
                call.state = "unknown" if call.state == "running" and call.is_write else "not sent"

    def _enter(self, record: RunRecord, suspension: Suspension | None = None, *, is_unchanged: bool = False) -> None:
        """Store a run in its new state, and make that state's invariants true.

        `is_unchanged` says that all but its status is stored already, which saves much for a run with many calls.
        """
        state = STATES[record.status]
        assert state.has_snapshot == (suspension is not None)
        has_proposals = any(call.proposal_id for call in record.calls)
        if suspension:
            self._store.put(
                "snapshots", run_id=record.id, context=encode_context(suspension), dump=suspension.sandbox.dump
            )
        elif has_proposals:
            self._store.execute("DELETE FROM snapshots WHERE run_id = ?", record.id)
        if state.withdraws and has_proposals:
            self._proposals.close_out(record.id, state.withdraws)
            states = self._proposals.states_of_run(record.id)
            for call in record.calls:
                if call.proposal_id in states:
                    # The proposal knows better than a record that was last stored before a crash.
                    call.state = _CALL_STATES.get(states[call.proposal_id], "not sent")
        if is_unchanged:
            self._store.execute("UPDATE runs SET status = ? WHERE id = ?", record.status, record.id)
        else:
            self._put(record)

    def _put(self, record: RunRecord) -> None:
        request = record.request
        title = request.reason or next(
            (line for line in self._mask(request.code)[:2000].split("\n") if _is_telling(line)), ""
        )
        self._store.execute(
            "INSERT INTO runs"
            " (id, status, owner, started_at, ended_at, secret, agent, title, call_count, request, progress)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET status = excluded.status,"
            " ended_at = excluded.ended_at, secret = excluded.secret, call_count = excluded.call_count,"
            " progress = excluded.progress",
            *(
                record.id,
                record.status,
                self._owners.me,
                record.started_at,
                record.ended_at,
                record.secret,
                record.agent,
            ),
            one_line(self._mask(title), 120),
            record.call_count,
            encode_request(request, self._mask),
            encode_progress(record, self._mask),
        )


def _in_turn(requests: list[Request]) -> Iterator[Request]:
    """Of writes that are held together, a second to one target is shown against the first."""
    latest: dict[tuple[str, str], tuple[Preview, JsonObject]] = {}
    for request in requests:
        if preview := request.preview:
            key = (request.server, preview.key)
            preview = (preview.following(*latest[key]) if key in latest else None) or preview
            latest[key] = (preview, request.arguments)
        yield replace(request, preview=preview)


def _is_telling(line: str) -> bool:
    """Whether a line of code could serve as its run's title."""
    return bool(line.strip()) and not line.startswith(("import ", "from "))
