"""One stretch of a run in this process: from its start or its snapshot, until it ends or is held."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from meshtui.calls.pipeline import Pipeline
from meshtui.errors import RefusedError, StorageError
from meshtui.runs.clock import Clock
from meshtui.runs.dispatch import Dispatcher
from meshtui.runs.driver import Driver
from meshtui.runs.lifecycle import Ending, Lifecycle
from meshtui.runs.note_required import NoteRequirement
from meshtui.runs.preflight import Preflight
from meshtui.runs.records import Notebook, RunError, RunRecord, Suspension
from meshtui.sandbox.pool import Sandbox
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import Limits, SnippetError, Step, Waiting
from meshtui.trust.proposal import Proposal

if TYPE_CHECKING:
    from meshtui.sandbox.execution import Execution

MAX_OUTPUT_CHARACTERS = 4_000_000
SAVE_SECONDS = 0.2
"""How often a run's progress is stored for other processes to see. A shorter run is stored once, at its end."""
_NOTEBOOK_SECONDS = 86400


class Run(Driver):
    def __init__(
        self,
        record: RunRecord,
        *,
        pipeline: Pipeline,
        lifecycle: Lifecycle,
        preflight: Preflight,
        sandbox: Sandbox,
        note_requirement: NoteRequirement,
        past: Suspension | None = None,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> None:
        """With a `past`, the record is that of a held run, which stays `pending` until it has been claimed."""
        self.record = record
        clock = Clock(record.request.timeout, past.seconds_used if past else 0, self._time_out)
        super().__init__(Dispatcher(pipeline, lifecycle, record, past, clock, self._changed), clock, preflight)
        self.is_claimed = past is None
        self._lifecycle = lifecycle
        self._sandbox = sandbox
        self._note_requirement = note_requirement
        self._mask = pipeline.mask
        self._past = past
        self._code = past.code if past else record.request.code
        self._scopes: Scopes | None = None
        self._notebook = notebook
        self._on_output = on_output
        self._stopped: tuple[Ending, RunError | None] | None = None
        self._lost: tuple[RunError, list[Proposal]] | None = None
        self._saver: asyncio.TimerHandle | None = None
        self._work = asyncio.create_task(self._execute())
        self.done = asyncio.create_task(self._supervise())

    def stop(self, status: Ending, error: RunError | None = None) -> None:
        """End it if it is executing. A run that is held, or has yet to be claimed, stays held."""
        if self._stopped is None and self._work.cancel():
            self._stopped = (status, error)

    def lose(self, error: RunError, proposals: list[Proposal]) -> None:
        """End it whatever its state, because the database that held its snapshot and proposals is gone."""
        self._lost = (error, proposals)
        self._work.cancel()

    def save(self) -> None:
        self._saver = None
        if self.record.status == "running":
            self._lifecycle.save_progress(self.record)

    def printed(self, text: str) -> None:
        room = MAX_OUTPUT_CHARACTERS - len(self.record.output)
        if room > 0:
            kept = text if len(text) <= room else f"{text[: room - 1]}…"
            # Python extends a string in place only while a local variable holds the sole reference to it.
            output, self.record.output = self.record.output, ""
            output += kept
            self.record.output = output
            if self._on_output:
                self._on_output(kept)
            self._changed()
        if len(text) > room:
            message = f"The snippet printed more than the limit of {MAX_OUTPUT_CHARACTERS:,} characters."
            self.stop("failed", RunError("OutputLimitError", message))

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
        if self._lost:
            self._lifecycle.end(self.record, "failed", *self._lost)
        elif failure and not (self.is_claimed and self.record.status == "pending"):
            # A held run that could not even be loaded must end too, or its approver would wait for ever.
            self._lifecycle.end(self.record, *(self._stopped or ("failed", self._explain(failure))))
        elif self.record.status == "running":
            self._lifecycle.end(self.record, *(self._stopped or self._completion()))

    def _completion(self) -> tuple[Ending, RunError | None]:
        try:
            request = self._note_requirement.request_for(self.record)
        except StorageError:
            request = None
        if request and not self.record.writes:
            return "failed", RunError("NoteRequired", f"{request}\n\nThen run the snippet again.")
        if request:
            # Agents retry errors, and a retry would repeat the write.
            self.record.warnings.append(request)
        return "completed", None

    def _explain(self, error: BaseException) -> RunError:
        if not isinstance(error, SnippetError):
            return RunError(type(error).__name__, str(error))
        message = self._mask(str(error))
        if error.kind != "RuntimeError" or str(error) not in self.dispatcher.tool_errors:
            return RunError(error.kind, message, error.line)
        # The sandbox gives the line of the last `gather` or `except` that the error went through.
        lines = {call.line for call in self.record.calls if call.state != "ok" and call.result[:200] == message[:200]}
        return RunError("ToolError", message, (lines.pop() if len(lines) == 1 else None) or error.line)

    async def _execute(self) -> None:
        request = self.record.request
        # A dump keeps the limits that it was made with, and a notebook outlasts any one setting.
        limits = Limits(_NOTEBOOK_SECONDS if self._notebook else request.timeout, request.memory_mb)
        await self._prepare()
        async with self._sandbox.execution(limits, self) as execution:
            self.is_claimed = self.is_claimed or await self._lifecycle.resume(self.record)
            if not self.is_claimed:
                return None
            self.clock.start()
            try:
                step = await self._drive(execution, await self._begin(execution))
                while isinstance(step, Waiting):
                    try:
                        return await self._hold(execution, step)
                    except RefusedError as error:
                        outcomes = self.dispatcher.fail_unproposed(error)
                    except StorageError as error:
                        why = f"The write was not sent, because it cannot be stored for review.\n  {error}"
                        outcomes = self.dispatcher.fail_unproposed(StorageError(why))
                    step = await self._drive(execution, await execution.resume(outcomes))
            except SnippetError as error:
                await self._wind_up(execution, keep_variables=error.state_is_sound)
                raise
            self.record.result = step.value
            await self._wind_up(execution, keep_variables=True)
        return None

    async def _prepare(self) -> None:
        if self._past:
            checker = await self._preflight.before_resuming(self.record, self._code)
            if await self._lifecycle.has_plan(self.record.id):
                self.dispatcher.scope = replace(self.dispatcher.scope, holds_writes=True)
        else:
            checker, warnings = await self._preflight.check(self.record, self._notebook.names if self._notebook else ())
            self._code, self._scopes = checker.code, checker.scopes
            for warning in warnings:
                self.dispatcher.warn(warning)
        self._never_awaited = checker.never_awaited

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
        dispatcher = self.dispatcher
        suspension = Suspension(
            sandbox=await execution.suspend(),
            code=self._code,
            seconds_used=self.clock.used,
            held=dispatcher.held,
            fingerprints=self._past.fingerprints if self._past else {},
            raw_calls=sorted(dispatcher.raw_calls),
        )
        with self.clock.paused():
            # A person has put decisions into a resumed run, so it waits for storage instead of failing.
            is_held = await self._lifecycle.hold(
                self.record, suspension, self._newly_held(step), dispatcher.answers, forever=self._past is not None
            )
        if not is_held:
            raise SnippetError("Interrupted", "Another process ended this run.")
