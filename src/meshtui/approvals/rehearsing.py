"""Carrying out the rehearsals that people ask for, in the process that has the run's connections and variables."""

import asyncio
import logging
import time
from contextlib import suppress

from meshtui.approvals.forecast import summarised
from meshtui.approvals.rehearsal import HeldRun, Rehearsal
from meshtui.errors import ConflictError, MeshError, StorageError
from meshtui.events import Events, StoreChanged
from meshtui.offload import in_thread
from meshtui.runs.store import RunStore
from meshtui.trust.owners import Owners
from meshtui.trust.plans import PlanStore, step_row
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

logger = logging.getLogger(__name__)

PROGRESS_SECONDS = 0.25


class Rehearsals:
    def __init__(
        self,
        rehearsal: Rehearsal,
        plans: PlanStore,
        runs: RunStore,
        proposals: ProposalStore,
        owners: Owners,
        store: StateStore,
        events: Events,
        mask: Masker,
    ) -> None:
        self._rehearsal = rehearsal
        self._plans = plans
        self._runs = runs
        self._proposals = proposals
        self._owners = owners
        self._store = store
        self._mask = mask
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._is_closed = False
        events.subscribe(StoreChanged, lambda event: self.follow_requests())

    def follow_requests(self) -> None:
        """Start what has been asked of this process as an owner, and stop what nobody waits for any more."""
        with suppress(StorageError):
            for plan_id, task in self._tasks.items():
                if self._plans.get(plan_id).state == "failed":
                    task.cancel()
            for plan_id in self._plans.wanted_from(self._owners.id):
                self.start(plan_id)

    def start(self, plan_id: str) -> None:
        if plan_id not in self._tasks and not self._is_closed:
            self._tasks[plan_id] = asyncio.create_task(self._rehearse(plan_id))
            self._tasks[plan_id].add_done_callback(lambda _: self._tasks.pop(plan_id))

    async def wait(self, plan_id: str, seconds: float) -> None:
        """Until a rehearsal of this process's has ended, or the time has passed."""
        if task := self._tasks.get(plan_id):
            await asyncio.wait([task], timeout=seconds)
        else:
            await asyncio.sleep(seconds)

    async def close(self) -> None:
        self._is_closed = True
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _rehearse(self, plan_id: str) -> None:
        reported = 0.0

        def report(steps: int) -> None:
            nonlocal reported
            if time.monotonic() - reported >= PROGRESS_SECONDS:
                reported = time.monotonic()
                self._store.defer(lambda: self._plans.report_progress(plan_id, steps), key=("rehearsal", plan_id))

        try:
            report(0)
            forecast = await self._rehearsal.forecast(await self._store.retry(lambda: self._load(plan_id)), report)
            labels = {marker: item.label for marker, item in forecast.stand_ins.items()}
            rows = await in_thread(
                "diffs", lambda: [step_row(plan_id, summarised(write, labels, self._mask)) for write in forecast.writes]
            )
            await self._store.write(lambda: self._plans.complete(plan_id, rows, forecast.stand_ins, forecast.stopped))
        except Exception as error:
            if not isinstance(error, MeshError):
                logger.exception("A rehearsal failed")
            why = str(error) if isinstance(error, MeshError) else f"The rehearsal failed with {error!r}."
            await self._store.defer(lambda: self._plans.fail(plan_id, why), essential=True)

    def _load(self, plan_id: str) -> HeldRun:
        plan = self._plans.get(plan_id)
        past = self._runs.suspension(plan.run_id)
        if past is None or set(past.held) != set(plan.waiting):
            raise ConflictError("One of its run's writes was decided meanwhile.")
        return HeldRun(
            plan, self._runs.load(plan.run_id), past, [self._proposals.get(key).request for key in plan.waiting]
        )
