"""Waiting for a run, and reporting on it to whoever may read it."""

import asyncio
from contextlib import suppress

from meshtui.errors import StorageError
from meshtui.runs.records import RunRecord, RunReport
from meshtui.runs.reports import masked, report_of
from meshtui.runs.run import Run
from meshtui.runs.runner import Runner
from meshtui.runs.store import RunStore
from meshtui.runs.takeover import Takeover
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

MAX_RUNS_FOLLOWED = 10_000


class Follower:
    def __init__(
        self,
        runner: Runner,
        takeover: Takeover,
        runs: RunStore,
        proposals: ProposalStore,
        gate: Gate,
        store: StateStore,
        mask: Masker,
    ) -> None:
        self._runner = runner
        self._takeover = takeover
        self._runs = runs
        self._proposals = proposals
        self._gate = gate
        self._store = store
        self._mask = mask
        self._told: dict[str, int] = {}
        """For each held run, how many of its proposals this process has reported to an agent."""

    async def outcome(self, run: Run, seconds: float | None = None) -> RunReport:
        """Wait until a run that was just started ends or is held. Cancelling the wait cancels the run."""
        try:
            await asyncio.wait([run.done], timeout=seconds)
        except asyncio.CancelledError:
            with suppress(StorageError):
                self._runner.cancel(run.record.id)
            raise
        if run.done.done():
            run.done.result()
        else:
            run.save()
        await self._store.settle()
        return self._report(run.record, Identity(run.record.agent))

    async def wait(self, identity: Identity, run_id: str, seconds: float | None) -> RunReport:
        """Wait until any process's run ends, a new proposal is held, or the time has passed."""
        record = await self._store.retry(lambda: self._runner.record(run_id))
        if record.agent is None:
            self._gate.require_person(identity, f"read {run_id}, which is a person's run")
        # A proposal that was held between two of an agent's questions is new to it as well.
        told = None if identity.agent is None else self._told.get(run_id)
        known = sum(call.proposal_id is not None for call in record.calls) if told is None else told
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._has_news(run_id, known):
                    await self._runner.next_change()
        await self._store.settle()
        return self._report(await self._store.retry(lambda: self._runner.record(run_id)), identity)

    def _has_news(self, run_id: str, known: int) -> bool:
        try:
            if not self._runner.is_active(run_id) and self._runs.standing(run_id).status not in ("running", "pending"):
                return True
            if "pending" in list(self._proposals.states_of_run(run_id).values())[known:]:
                return True
            self._takeover.rescue(run_id)
        except StorageError as error:
            if not error.may_pass:
                raise
        return False

    def _report(self, record: RunRecord, reader: Identity) -> RunReport:
        trouble = self._store.trouble
        try:
            proposals = self._proposals.of_run(record.id) if any(call.proposal_id for call in record.calls) else []
        except StorageError as error:
            # The agent must hear of its writes whatever has become of storage, and the record has their states.
            proposals, trouble = None, str(error)
        report = report_of(record, proposals, trouble)
        if reader.agent is None:
            return report
        if record.secret and record.ended_at:
            self._runs.erase_secret(record)
        self._told.pop(record.id, None)
        if report.proposals and not record.ended_at:
            self._told[record.id] = len(report.proposals)
            if len(self._told) > MAX_RUNS_FOLLOWED:
                del self._told[next(iter(self._told))]
        return masked(report, self._mask)
