"""All the runs of one process: starts them, resumes them after decisions, and reports on them."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Protocol

from meshtui.calls.pipeline import Pipeline
from meshtui.errors import StorageError, UsageError
from meshtui.events import Events, ProposalsChanged, RunChanged, StateLost, StoreChanged
from meshtui.runs.lifecycle import Lifecycle
from meshtui.runs.records import MAX_CODE_CHARACTERS, Notebook, RunError, RunRecord, RunRequest, Suspension
from meshtui.runs.run import Run
from meshtui.runs.store import RunStore
from meshtui.trust.identity import PERSON, Identity
from meshtui.trust.owners import Owners
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.state import StateStore

MAX_REASON_CHARACTERS = 10_000
CLOSING_SECONDS = 1.5
"""For an approved write that is on its way. Clients commonly signal a gateway 2 s after closing its stdin."""
LIVENESS_SECONDS = 0.25
"""An owner's death changes nothing in the database, so a waiter looks this often."""

_CLOSED = RunError("Interrupted", "meshtui closed while this run was executing.")
_LOST = RunError(
    "StateLost",
    "meshtui's state folder was deleted or moved while this run was held, so it cannot go on. "
    "Its writes that were still waiting have not been sent from here. If the workspace was moved, they can still be "
    "approved there, so ask the user before you repeat them.",
)


class MakeRun(Protocol):
    def __call__(
        self,
        record: RunRecord,
        *,
        past: Suspension | None = None,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
        pipeline: Pipeline = ...,
    ) -> Run: ...


class Runner:
    def __init__(
        self,
        make_run: MakeRun,
        lifecycle: Lifecycle,
        runs: RunStore,
        proposals: ProposalStore,
        owners: Owners,
        store: StateStore,
        events: Events,
    ) -> None:
        self._make_run = make_run
        self._lifecycle = lifecycle
        self._runs = runs
        self._proposals = proposals
        self._owners = owners
        self._store = store
        self._events = events
        self._active: dict[str, Run] = {}
        self._activity = asyncio.Event()
        self._closing = False
        self._looking: asyncio.Task[None] | None = None
        events.subscribe(RunChanged, lambda event: self._wake_waiters())
        events.subscribe(ProposalsChanged, lambda event: self.look_for_decisions())
        events.subscribe(StoreChanged, lambda event: self.look_for_decisions())
        events.subscribe(StateLost, lambda event: self._end_lost_runs())

    def start(
        self,
        identity: Identity,
        request: RunRequest,
        *,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> Run:
        return self._track(self._make_run(self._new_record(identity, request), notebook=notebook, on_output=on_output))

    def start_test(self, request: RunRequest, pipeline: Pipeline) -> Run:
        """A person's run, whose calls take this pipeline."""
        record = self._new_record(PERSON, request)
        record.is_test = True
        return self._track(self._make_run(record, pipeline=pipeline))

    def _new_record(self, identity: Identity, request: RunRequest) -> RunRecord:
        if len(request.code) > MAX_CODE_CHARACTERS or len(request.reason) > MAX_REASON_CHARACTERS:
            raise UsageError(
                f"A snippet may have {MAX_CODE_CHARACTERS:,} characters, and a reason {MAX_REASON_CHARACTERS:,}."
            )
        if not 0 < request.timeout <= 7 * 86400:
            raise UsageError("The timeout must be more than 0 seconds, and at most a week.")
        return RunRecord(f"r_{secrets.token_hex(6)}", identity.agent, request, time.time())

    async def next_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LIVENESS_SECONDS):
                await self._activity.wait()

    def record(self, run_id: str) -> RunRecord:
        """Live for a run that this process is executing, and otherwise as stored."""
        run = self._active.get(run_id)
        return run.record if run and run.is_claimed else self._runs.load(run_id)

    def is_active(self, run_id: str) -> bool:
        return run_id in self._active

    def has_work_on(self, run_id: str) -> bool:
        """Whether this process is executing the run, or is about to."""
        return run_id in self._active or run_id in self._runs.with_decisions(self._owners.id)

    def cancel(self, run_id: str) -> None:
        """Stop any process's run. Its waiting proposals are withdrawn."""
        run = self._active.get(run_id)
        if run and run.record.status == "running":
            run.stop("cancelled")
            return
        record = run.record if run else self._runs.load(run_id)
        if record.status == "pending" and self._runs.standing(run_id).owner == self._owners.id and not run:
            # Its own held run ends at once, even while that cannot be stored.
            self._lifecycle.end(record, "cancelled", None)
        else:
            self._store.defer(
                lambda: self._lifecycle.cancel_stored(run_id), durable=True, key=("cancel", run_id), essential=True
            )

    def look_for_decisions(self) -> None:
        """Resume this process's held runs that have a decision, and stop those that another process has cancelled."""
        # In a task, because the event that calls this may come from inside a transaction that has yet to commit.
        if self._looking is None and not self._closing:
            self._looking = asyncio.create_task(self._store.retry(self._act_on_store, forever=True))

    @contextmanager
    def clocks_paused(self) -> Iterator[None]:
        with ExitStack() as stack:
            for run in self._active.values():
                stack.enter_context(run.clock.paused())
            yield

    async def close(self) -> None:
        """Stop what is executing. Held runs stay as they are, for whoever decides them."""
        self._closing = True
        if self._looking:
            self._looking.cancel()
        if not (runs := list(self._active.values())):
            return
        for run in runs:
            if not (run.is_claimed and any(call.proposal_id for call in run.record.calls)):
                run.stop("cancelled", _CLOSED)
        try:
            await asyncio.wait([run.done for run in runs], timeout=CLOSING_SECONDS)
        finally:
            for run in runs:
                run.stop("cancelled", _CLOSED)
            await asyncio.wait([run.done for run in runs])

    def _track(self, run: Run) -> Run:
        def forget(task: asyncio.Task[None]) -> None:
            del self._active[run.record.id]
            if run.record.status == "pending":
                self._events.emit(RunChanged(run.record.id))
                if run.is_claimed:
                    self.look_for_decisions()
            self._wake_waiters()

        self._active[run.record.id] = run
        run.done.add_done_callback(forget)
        return run

    def _wake_waiters(self) -> None:
        self._activity.set()
        self._activity = asyncio.Event()

    def _act_on_store(self) -> None:
        looking, self._looking = self._looking, None
        try:
            for run_id in self._runs.cancel_requests(self._owners.id):
                self.cancel(run_id)
            for run_id in self._runs.with_decisions(self._owners.id):
                if run_id in self._active:
                    self._active[run_id].dispatcher.wake()
                elif past := self._runs.suspension(run_id):
                    self._track(self._make_run(self._runs.load(run_id), past=past))
        except StorageError:
            # The same task tries again.
            self._looking = self._looking or looking
            raise
        self._wake_waiters()

    def _end_lost_runs(self) -> None:
        """Read from the deleted database, while it is still open, what this process had promised its agents."""
        for run_id, standing in self._runs.unfinished().items():
            if standing.owner != self._owners.id or not (proposals := self._proposals.of_run(run_id)):
                continue
            if (run := self._active.get(run_id)) and not run.done.done():
                run.lose(_LOST, proposals)
            else:
                self._lifecycle.end(self._runs.load(run_id), "failed", _LOST, proposals)
