"""Waiting for a decided proposal's outcome, and saying what it waits for."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from meshtui.approvals.decision import Decision, PlanDecision
from meshtui.approvals.notes import NoteWriter
from meshtui.errors import ConflictError, StorageError, UnknownNameError
from meshtui.events import Events, Notice
from meshtui.runs.records import RunReport
from meshtui.runs.reports import report_of
from meshtui.runs.runner import Runner
from meshtui.runs.store import RunStore
from meshtui.runs.takeover import Takeover
from meshtui.trust.plan import Plan
from meshtui.trust.plans import PlanStore
from meshtui.trust.proposal import OPEN_STATES, Proposal
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.state import StateStore

T = TypeVar("T")

SILENT_SECONDS = 3.0


class OutcomeWaiter(Struct, frozen=True):
    runner: Runner
    takeover: Takeover
    notes: NoteWriter
    proposals: ProposalStore
    plans: PlanStore
    runs: RunStore
    store: StateStore
    events: Events

    async def wait(self, proposal: Proposal, taken: set[str]) -> Decision:
        """`taken` gains the runs that are taken over."""
        return await self._until(proposal.id, lambda: self._look(proposal, taken), lambda: self._waits_for(proposal))

    async def wait_for_plan(self, plan: Plan) -> PlanDecision:
        """Until the run has ended, or waits for a person again."""
        run_id, took_over = plan.run_id, False

        async def look() -> PlanDecision | None:
            nonlocal took_over
            took_over |= self.takeover.rescue(run_id)
            if self.runner.has_work_on(run_id):
                return None
            if not (
                self.proposals.waiting_in(run_id) or self.runs.standing(run_id).status not in ("pending", "running")
            ):
                return None
            return PlanDecision(self.plans.get(plan.id), self._report(run_id), took_over)

        def waits_for() -> str:
            states = self.proposals.states_of_run(run_id)
            key = next((key for key, state in states.items() if state in OPEN_STATES), None)
            # A plan that is getting on has nothing to explain.
            is_slow = key and time.time() - ((proposal := self.proposals.get(key)).decided_at or 0) >= SILENT_SECONDS
            return self._waits_for(proposal) if is_slow else ""

        return await self._until(plan.id, look, waits_for)

    async def _until(self, name: str, look: Callable[[], Awaitable[T | None]], explain: Callable[[], str]) -> T:
        """The decision is stored, so a passing failure of storage only delays this."""
        started, told = time.monotonic(), ""
        while True:
            try:
                if decision := await look():
                    return decision
                waits_for = explain()
            except StorageError as error:
                if not error.may_pass:
                    raise
                waits_for = f"storage. {error}"
            except UnknownNameError as error:
                raise ConflictError(f"{name} is lost: the state folder was deleted meanwhile.") from error
            if waits_for not in ("", told) and time.monotonic() - started >= SILENT_SECONDS:
                told = waits_for
                self.events.emit(Notice(f"{name} is decided, and waits for {waits_for}", "warning"))
            await self.runner.next_change()

    async def _look(self, proposal: Proposal, taken: set[str]) -> Decision | None:
        run_id = proposal.run_id
        if run_id is None:
            await self.notes.apply_approved()
        elif self.takeover.rescue(run_id):
            taken.add(run_id)
        now = self.proposals.get(proposal.id)
        if now.is_open or (run_id in taken and self.runner.has_work_on(run_id)):
            return None
        if run_id not in taken:
            return Decision(now)
        return Decision(now, True, self._report(run_id))

    def _report(self, run_id: str) -> RunReport:
        record = self.runner.record(run_id)
        if record.secret:
            # It is the agent's to collect, and is erased once the agent has.
            record = replace(record, output="", result=None, error=record.error and record.error.with_message(""))
        return report_of(record, self.proposals.of_run(run_id))

    def _waits_for(self, proposal: Proposal) -> str:
        if self.store.trouble:
            return f"storage. {self.store.trouble}"
        if proposal.run_id is None:
            return "another process to save the note."
        if self.takeover.is_ownerless(proposal.run_id):
            return f"a process that can take its run over: {self.takeover.obstacle(proposal.run_id)}."
        state, server = self.proposals.get(proposal.id).state, proposal.request.server
        step = {"approved": f"{server} to be ready", "running": f"the answer of {server}"}.get(state, "its run to end")
        owner = self.takeover.describe_owner(proposal.run_id)
        if owner is None:
            return f"{step}."
        return f"{step}, in {owner}" if state == "running" else f"its run's owner to send it: {owner}"
