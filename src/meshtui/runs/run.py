"""One stretch of a run in this process: from its start or its snapshot, until it ends or is held."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from meshtui.errors import MeshError, RefusedError, UnknownNameError
from meshtui.events import RunChanged
from meshtui.runs.builtins import MESH
from meshtui.runs.check.checker import Checker
from meshtui.runs.check.finding import Finding
from meshtui.runs.clock import Clock
from meshtui.runs.dispatch import Dispatcher
from meshtui.runs.ending import end_run
from meshtui.runs.note_required import ask_for_notes
from meshtui.runs.records import RunError, RunRecord, Status
from meshtui.runs.services import Services
from meshtui.runs.store import Suspension
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import HostCall, Limits, Outcome, SavedState, Sleep, SnippetError, Step, Waiting
from meshtui.trust.identity import Identity

if TYPE_CHECKING:
    from meshtui.sandbox.execution import Execution

MAX_OUTPUT_CHARACTERS = 4_000_000
SAVE_SECONDS = 0.2
"""How often a run's progress is stored for other processes to see. A shorter run is stored once, at its end."""
_NOTEBOOK_SECONDS = 86400


@dataclass
class Notebook:
    """Variables that last from one of a person's runs to the next. A run that is stopped leaves them as they were."""

    state: SavedState = field(default_factory=SavedState)

    @property
    def names(self) -> list[str]:
        """Those that its snippets may have bound."""
        return list(self.state.variables)

    def reset(self) -> None:
        self.state = SavedState()


class Run:
    def __init__(
        self,
        services: Services,
        record: RunRecord,
        *,
        past: Suspension | None = None,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        self.record = record
        self.clock = Clock(record.request.timeout, past.seconds_used if past else 0, self._time_out)
        self.dispatcher = Dispatcher(services, record, self.clock, self._changed, past)
        self.is_stored = past is not None
        self.is_claimed = past is None
        self._services = services
        self._past = past
        self._code = past.code if past else record.request.code
        self._scopes: Scopes | None = None
        self._never_awaited: set[tuple[int | None, str]] = set()
        self._dropped: dict[int, Outcome] = {}
        self._notebook = notebook
        self._on_output = on_output
        self._stopped: tuple[Status, RunError | None] | None = None
        self._saver: asyncio.TimerHandle | None = None
        self._work = asyncio.create_task(self._execute())
        self.done = asyncio.create_task(self._supervise())

    def stop(self, status: Status, error: RunError | None = None) -> None:
        if self._stopped is None and self._work.cancel():
            self._stopped = (status, error)

    def save(self) -> None:
        self._saver = None
        if self.is_claimed and self.record.status == "running":
            self._services.history.save(self.record, self._services.owners.me)
            self.is_stored = True
            self._services.events.emit(RunChanged(self.record.id))

    def namespace(self, name: str) -> str | None:
        names = self._services.catalog.server_names
        try:
            return MESH if name == "mesh" else names.resolve(name) if name in names else None
        except UnknownNameError as error:
            raise SnippetError("NameError", str(error)) from error

    def called(self, call: HostCall | Sleep) -> None:
        if isinstance(call, HostCall) and not call.awaited and (call.line, call.function) in self._never_awaited:
            # The sandbox would list it among the calls that it waits for, at the next await of anything.
            text = f"{call.function}() was never awaited, so it was not sent. Put await before it."
            self.dispatcher.warn(f"line {call.line}: {text}")
            self._dropped[call.id] = Outcome(error=TypeError(text))
        else:
            self.dispatcher.called(call)

    def printed(self, text: str) -> None:
        room = MAX_OUTPUT_CHARACTERS - len(self.record.output)
        if room > 0:
            self.record.output += text[:room]
            if self._on_output:
                self._on_output(text[:room])
            self._changed()
        if len(text) > room:
            message = f"The snippet printed more than the limit of {MAX_OUTPUT_CHARACTERS:,} characters."
            self.stop("failed", RunError("OutputLimitError", message))

    def seconds_used(self) -> float:
        return self.clock.used

    def _time_out(self) -> None:
        line = next((call.line for call in self.record.calls if call.state == "running"), None)
        message = f"The run took longer than its limit of {self.record.request.timeout:g} s."
        self.stop("failed", RunError("TimeoutError", message, line))

    def _changed(self) -> None:
        if self._saver is None:
            self._saver = asyncio.get_running_loop().call_later(SAVE_SECONDS, self.save)

    async def _supervise(self) -> None:
        self._changed()
        await asyncio.wait([self._work])
        self.clock.stop()
        await self.dispatcher.abandon()
        if self._saver:
            self._saver.cancel()
        failure = None if self._work.cancelled() else self._work.exception()
        record = self.record
        if failure:
            # A held run that could not even be loaded must end too, or its approver would wait for ever.
            self._claim()
        if not self.is_claimed or record.status == "pending":
            self._services.events.emit(RunChanged(record.id))
            return
        if self._stopped:
            record.status, record.error = self._stopped
        elif failure:
            record.status, record.error = "failed", self._explain(failure)
        else:
            record.status = "completed"
            ask_for_notes(self._services, record)
        end_run(self._services, record)

    def _explain(self, error: BaseException) -> RunError:
        if not isinstance(error, SnippetError):
            return RunError(type(error).__name__, str(error))
        message = self._services.mask(str(error))
        if error.kind != "RuntimeError" or str(error) not in self.dispatcher.tool_errors:
            return RunError(error.kind, message, error.line)
        # The sandbox gives the line of the last `gather` or `except` that the error went through.
        lines = {call.line for call in self.record.calls if call.state != "ok" and call.result[:200] == message[:200]}
        return RunError("ToolError", message, (lines.pop() if len(lines) == 1 else None) or error.line)

    async def _execute(self) -> None:
        request = self.record.request
        # A dump keeps the limits that it was made with, and a notebook outlasts any one setting.
        limits = Limits(_NOTEBOOK_SECONDS if self._notebook else request.timeout, request.memory_mb)
        await (self._prepare() if self._past else self._check())
        async with self._services.sandbox.execution(limits, self) as execution:
            if not self._claim():
                return None
            self.clock.start()
            try:
                step = await self._begin(execution)
                while isinstance(step, Waiting):
                    outcomes = await self._outcomes(step)
                    if outcomes is None:
                        step = await execution.expire(step.deadline or 0)
                        continue
                    try:
                        if not outcomes:
                            return await self._hold(execution, step)
                    except RefusedError as error:
                        outcomes = self.dispatcher.refuse_unproposed(error)
                    step = await execution.resume(outcomes)
            except SnippetError as error:
                await self._wind_up(execution, keep_variables=error.state_is_sound)
                raise
            self.record.result = step.value
            await self._wind_up(execution, keep_variables=True)
        return None

    async def _outcomes(self, step: Waiting) -> dict[int, Outcome] | None:
        """Empty when all that remains is held, and None when the step's deadline has come first."""
        dispatcher = self.dispatcher
        if self._dropped and (
            dropped := {key: self._dropped.pop(key) for key in step.call_ids if key in self._dropped}
        ):
            return dropped
        # A deadline does not pass while a write waits for a person, or it would be proposed for nobody.
        while step.deadline is not None and not (dispatcher.held or dispatcher.to_propose):
            seconds = step.deadline - self.clock.used
            if seconds <= 0:
                return None
            if not step.call_ids:
                await asyncio.sleep(seconds)
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await dispatcher.outcomes(step.call_ids)
        if not step.call_ids:
            raise SnippetError("RuntimeError", "Every task is waiting for another, so none can go on.")
        return await dispatcher.outcomes(step.call_ids)

    async def _check(self) -> None:
        """Refuse the snippet before it sends anything. A server's names are judged only by its live list."""
        services, request = self._services, self.record.request
        known = {*request.inputs, *(self._notebook.names if self._notebook else ())}
        checker = self._checker(known)
        self._refuse(await checker.check_language())
        self._code, self._scopes, self._never_awaited = checker.code, checker.scopes, checker.never_awaited
        allowed = None if request.only_tools is None else {server for server, _ in request.only_tools}
        named = [
            services.servers[server]
            for server in checker.servers
            if request.only_server in (None, server) and (allowed is None or server in allowed)
        ]
        if starting := [connection.ready() for connection in named if not connection.is_settled]:
            services.sandbox.warm_up()
            # One that cannot start fails only its own calls, which the snippet may be ready for.
            await asyncio.gather(*starting, return_exceptions=True)
        self._refuse(await checker.check_calls([connection.id for connection in named if connection.is_settled]))

    def _checker(self, known: Collection[str]) -> Checker:
        services, identity = self._services, Identity(self.record.agent)
        if identity.agent is not None:
            services.source.refresh()
        return Checker(
            self._code, known, services.catalog, lambda tool: not services.gate.hides(identity, tool), services.mask
        )

    def _refuse(self, findings: list[Finding]) -> None:
        if errors := [finding for finding in findings if finding.severity == "error"]:
            first, *others = errors[:5]
            more = "".join(f"\n  Also line {other.line}: {other.message}" for other in others if other != first)
            raise SnippetError(first.kind, f"{first.message}{more}", first.line)
        for finding in findings:
            if finding.kind == "RuntimeWarning":
                self.dispatcher.warn(f"line {finding.line}: {finding.message}")

    async def _prepare(self) -> None:
        """All that is slow comes before the claim, so that a kill at this point loses nothing."""
        checker = self._checker(self.record.request.inputs)
        await checker.check_language()
        self._never_awaited = checker.never_awaited
        for proposal in self._services.proposals.of_run(self.record.id):
            if proposal.state == "approved" and proposal.request.server in self._services.servers:
                try:
                    await self._services.servers[proposal.request.server].ready()
                except MeshError:
                    # Reported when the proposal is carried out.
                    continue

    def _claim(self) -> bool:
        if not self.is_claimed and self._services.history.claim(self.record.id, self._services.owners.me):
            self.is_claimed, self.record.status = True, "running"
        return self.is_claimed

    async def _begin(self, execution: "Execution") -> Step:
        if self._past is None:
            return await execution.start(
                self._code, self._scopes, self.record.request.inputs, self._notebook.state if self._notebook else None
            )
        return await execution.restore(self._code, self._past.sandbox)

    async def _wind_up(self, execution: "Execution", *, keep_variables: bool) -> None:
        if self._notebook and keep_variables:
            self._notebook.state = await execution.save_variables()
        await self.dispatcher.finish_writes()

    async def _hold(self, execution: "Execution", step: Waiting) -> None:
        """Store the snapshot and its proposals in one step, so that neither can exist without the other."""
        services, record, dispatcher = self._services, self.record, self.dispatcher
        state = await execution.suspend()
        policy = services.source.current.policy
        wanted = {key: item for key, item in dispatcher.to_propose.items() if key in step.call_ids}
        with services.store.transaction(durable=True):
            if wanted:
                services.proposals.check_room(policy, len(wanted))
            for call_id, (request, entry) in sorted(wanted.items()):
                entry.proposal_id = services.proposals.add(Identity(record.agent), record.id, request, policy).id
                dispatcher.held[entry.proposal_id] = call_id
            suspension = Suspension(
                sandbox=state,
                code=self._code,
                seconds_used=self.clock.used,
                held=dispatcher.held,
                fingerprints=self._past.fingerprints if self._past else services.fingerprints.take(),
                raw_calls=sorted(dispatcher.raw_calls),
                texts_read=[[*key, text] for key, text in dispatcher.texts_read.items()],
            )
            services.history.store_suspension(record.id, suspension)
            record.status = "pending"
            services.history.save(record, services.owners.me)
        self.is_stored = True
