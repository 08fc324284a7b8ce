"""Waiting for a decided proposal's outcome, and saying what it waits for."""

import time
from dataclasses import dataclass, replace

from meshtui.approvals.decision import Decision
from meshtui.approvals.notes import NoteWriter
from meshtui.errors import ConflictError, StorageError, UnknownNameError
from meshtui.events import Events, Notice
from meshtui.runs.reports import report_of
from meshtui.runs.runner import Runner
from meshtui.runs.takeover import Takeover
from meshtui.trust.proposal import Proposal
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.state import StateStore

SILENT_SECONDS = 3.0


@dataclass(frozen=True)
class OutcomeWaiter:
    runner: Runner
    takeover: Takeover
    notes: NoteWriter
    proposals: ProposalStore
    store: StateStore
    events: Events

    async def wait(self, proposal: Proposal, taken: set[str]) -> Decision:
        """The decision is stored, so a passing failure of storage only delays this. `taken` gains runs taken over."""
        started, told = time.monotonic(), ""
        while True:
            try:
                if decision := await self._look(proposal, taken):
                    return decision
                waits_for = self._waits_for(proposal)
            except StorageError as error:
                if not error.may_pass:
                    raise
                waits_for = f"storage. {error}"
            except UnknownNameError as error:
                raise ConflictError(f"{proposal.id} is lost: the state folder was deleted meanwhile.") from error
            if waits_for != told and time.monotonic() - started >= SILENT_SECONDS:
                told = waits_for
                self.events.emit(Notice(f"{proposal.id} is decided, and waits for {waits_for}", "warning"))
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
        record = self.runner.record(run_id)
        if record.secret:
            # It is the agent's to collect, and is erased once the agent has.
            record = replace(record, output="", result=None, error=record.error and replace(record.error, message=""))
        return Decision(now, True, report_of(record, self.proposals.of_run(run_id)))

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
