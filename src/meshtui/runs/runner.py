"""All the runs of one process: starts them, resumes them after decisions, and takes over those of dead owners."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace

from meshtui.errors import RefusedError, UsageError
from meshtui.events import ProposalsChanged, RunChanged, StoreChanged
from meshtui.runs.ending import end_stored_run
from meshtui.runs.records import RunError, RunRecord, RunReport, RunRequest, report_of
from meshtui.runs.run import Notebook, Run
from meshtui.runs.services import Services
from meshtui.trust.identity import Identity

MAX_CODE_CHARACTERS = 1_000_000
MAX_REASON_CHARACTERS = 10_000
CLOSING_SECONDS = 1.5
"""For an approved write that is on its way. Clients commonly signal a gateway 2 s after closing its stdin."""
MAX_RUNS_FOLLOWED = 10_000
LIVENESS_SECONDS = 0.25
"""An owner's death changes nothing in the database, so a waiter looks this often."""

_OWNER_DIED = RunError("Interrupted", "The process that was executing this run ended. The run will not be resumed.")
_CLOSED = RunError("Interrupted", "meshtui closed while this run was executing.")
_NOTHING_LEFT = RunError("Expired", "Its proposals lapsed after the agent had left, so the run was not resumed.")


class Runner:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._active: dict[str, Run] = {}
        self._told: dict[str, int] = {}
        """For each held run, how many of its proposals this process has reported to an agent."""
        self._activity = asyncio.Event()
        self._closing = False
        self._attention: asyncio.Handle | None = None
        services.events.subscribe(RunChanged, lambda event: self._wake_waiters())
        services.events.subscribe(ProposalsChanged, lambda event: self._attend_soon())
        services.events.subscribe(StoreChanged, lambda event: self._attend_soon())

    def start(
        self,
        identity: Identity,
        request: RunRequest,
        *,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> Run:
        if len(request.code) > MAX_CODE_CHARACTERS or len(request.reason) > MAX_REASON_CHARACTERS:
            raise UsageError(
                f"A snippet may have {MAX_CODE_CHARACTERS:,} characters, and a reason {MAX_REASON_CHARACTERS:,}."
            )
        if not 0 < request.timeout <= 7 * 86400:
            raise UsageError("The timeout must be more than 0 seconds, and at most a week.")
        record = RunRecord(f"r_{secrets.token_hex(6)}", identity.agent, request, time.time())
        return self._track(Run(self._services, record, notebook=notebook, on_output=on_output))

    async def outcome(self, run: Run, seconds: float | None = None) -> RunReport:
        """Wait until a run that was just started ends or is held. Cancelling the wait cancels the run."""
        try:
            await asyncio.wait([run.done], timeout=seconds)
        except asyncio.CancelledError:
            self.cancel(run.record.id)
            raise
        if run.done.done():
            run.done.result()
        else:
            run.save()
        return self._report(run.record, Identity(run.record.agent))

    async def wait(self, identity: Identity, run_id: str, seconds: float | None) -> RunReport:
        """Wait until any process's run ends, a new proposal is held, or the time has passed."""
        states = self._services.proposals.states_of_run
        # A proposal that was held between two of an agent's questions is new to it as well.
        told = None if identity.agent is None else self._told.get(run_id)
        known = len(states(run_id)) if told is None else told
        record = self.record(run_id)
        if identity.agent is not None and record.agent is None:
            raise RefusedError(f"{run_id} is a person's run, which an agent cannot read.")
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self._is_unfinished(run_id) and "pending" not in states(run_id)[known:]:
                    with suppress(RefusedError):
                        self.rescue(run_id)
                    await self.next_change()
        return self._report(self.record(run_id), identity)

    async def next_change(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(LIVENESS_SECONDS):
                await self._activity.wait()

    def record(self, run_id: str) -> RunRecord:
        """Live for a run that this process is executing, and otherwise as stored."""
        run = self._active.get(run_id)
        return run.record if run and run.is_claimed else self._services.history.load(run_id)

    def is_executing(self, run_id: str) -> bool:
        return run_id in self._active or run_id in self._services.history.with_decisions(self._services.owners.me)

    def cancel(self, run_id: str) -> None:
        """Stop any process's run. Its waiting proposals are withdrawn."""
        run = self._active.get(run_id)
        if run and run.is_claimed and run.record.status == "running":
            run.stop("cancelled")
        if run and not run.is_stored:
            return
        status, owner = standing = self._services.history.standing(run_id)
        idle = status == "pending" or (status == "running" and not self._services.owners.is_alive(owner))
        if not (idle and end_stored_run(self._services, run_id, standing, "cancelled", None)):
            self._services.history.request_cancel(run_id)

    def is_ownerless(self, run_id: str) -> bool:
        status, owner = self._services.history.standing(run_id)
        return status == "pending" and not self._services.owners.is_alive(owner)

    def check_variables(self, run_id: str) -> None:
        """Raises RefusedError if this process would reach the held calls' servers with other variables."""
        if past := self._services.history.suspension(run_id):
            for proposal in self._services.proposals.of_run(run_id):
                if proposal.id in past.held:
                    self._services.fingerprints.compare(past.fingerprints, proposal.request.server)

    def take_over(self, run_id: str) -> bool:
        """Become the owner of a held run whose owner has gone. Raises RefusedError as `check_variables` does."""
        status, owner = self._services.history.standing(run_id)
        if status != "pending" or self._services.owners.is_alive(owner):
            return False
        self.check_variables(run_id)
        taken = self._services.history.change_owner(run_id, owner, self._services.owners.me)
        self._attend_soon()
        return taken

    def rescue(self, run_id: str) -> bool:
        """If its owner has gone: fail a run that was executing, and take over one that has a decision to act on."""
        if run_id in self._active:
            return False
        status, owner = standing = self._services.history.standing(run_id)
        if status not in ("running", "pending") or self._services.owners.is_alive(owner):
            return False
        if status == "running":
            end_stored_run(self._services, run_id, standing, "failed", _OWNER_DIED)
            return False
        return run_id in self._services.history.with_decisions(owner) and self.take_over(run_id)

    def adopt_ownerless(self) -> None:
        self._services.owners.prune()
        for run_id, _, _ in self._services.history.unfinished():
            with suppress(RefusedError):
                self.take_over(run_id)

    def sweep(self) -> None:
        """Close what nobody else will: overdue proposals, and the runs of dead owners that cannot go on."""
        services = self._services
        services.proposals.expire_overdue()
        unfinished = services.history.unfinished()
        dead = {owner for owner in {owner for _, _, owner in unfinished} if not services.owners.is_alive(owner)}
        awaited = services.proposals.awaited_runs() if dead else set()
        for run_id, status, owner in unfinished:
            if owner in dead and status == "running":
                end_stored_run(services, run_id, (status, owner), "failed", _OWNER_DIED)
            elif owner in dead and run_id not in awaited:
                end_stored_run(services, run_id, (status, owner), "failed", _NOTHING_LEFT)

    @contextmanager
    def clocks_paused(self) -> Iterator[None]:
        with ExitStack() as stack:
            for run in self._active.values():
                stack.enter_context(run.clock.paused())
            yield

    async def close(self) -> None:
        """Stop what is executing. Held runs stay as they are, for whoever decides them."""
        self._closing = True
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
            if run.record.status == "pending" and run.is_claimed:
                self._attend_soon()
            self._wake_waiters()

        self._active[run.record.id] = run
        run.done.add_done_callback(forget)
        return run

    def _is_unfinished(self, run_id: str) -> bool:
        return run_id in self._active or self._services.history.standing(run_id)[0] in ("running", "pending")

    def _report(self, record: RunRecord, reader: Identity) -> RunReport:
        proposals = self._services.proposals.of_run(record.id) if any(call.proposal_id for call in record.calls) else []
        report, mask = report_of(record, proposals), self._services.mask
        if reader.agent is None:
            return report
        if record.secret and record.ended_at:
            self._services.history.erase_secret(record)
        self._told.pop(record.id, None)
        if proposals and not record.ended_at:
            self._told[record.id] = len(proposals)
            if len(self._told) > MAX_RUNS_FOLLOWED:
                del self._told[next(iter(self._told))]
        return replace(
            report,
            result=mask.value(report.result),
            output=mask(report.output),
            error=report.error and replace(report.error, message=mask(report.error.message)),
            proposals=mask.value(report.proposals),
            warnings=mask.value(report.warnings),
        )

    def _wake_waiters(self) -> None:
        self._activity.set()
        self._activity = asyncio.Event()

    def _attend_soon(self) -> None:
        # Not at once: the event may come from inside a transaction that has yet to commit.
        if self._attention is None and not self._closing:
            self._attention = asyncio.get_running_loop().call_soon(self._attend)

    def _attend(self) -> None:
        self._attention = None
        if self._closing:
            return
        history, me = self._services.history, self._services.owners.me
        for run_id in history.cancel_requests(me):
            self.cancel(run_id)
        for run_id in history.with_decisions(me):
            if run_id in self._active:
                self._active[run_id].dispatcher.wake()
            elif past := history.suspension(run_id):
                self._track(Run(self._services, history.load(run_id), past=past))
        self._wake_waiters()
