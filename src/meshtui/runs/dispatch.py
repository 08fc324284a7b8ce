"""One run's calls: sends them side by side, holds those that need approval, and keeps their record."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from meshtui.calls.call import Call, Caller, Outcome
from meshtui.calls.ledger import explain_unsent
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.resources import Resources
from meshtui.catalog.results import media_beside, result_text, text_beside
from meshtui.errors import ArgumentError, MeshError, StorageError, UnknownNameError, UsageError
from meshtui.runs.builtins import MESH, RESOURCE_FUNCTIONS, bind_builtin, use_resources
from meshtui.runs.clock import Clock
from meshtui.runs.lifecycle import HeldCall, Lifecycle
from meshtui.runs.records import CallRecord, CallState, RunRecord, Suspension
from meshtui.sandbox import steps
from meshtui.sandbox.steps import HostCall, Sleep
from meshtui.sandbox.values import to_argument
from meshtui.servers.errors import may_have_acted
from meshtui.servers.media import latest_that_fit
from meshtui.servers.protocol.peer import Progress
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.proposal import Proposal
from meshtui.trust.targets import label_of
from meshtui.values import Json, JsonObject, compact

MAX_CALLS = 100_000
MAX_RECORDED_READS = 1_000
PREVIEW_CHARACTERS = 1_000

_HELD = object()


class Dispatcher:
    def __init__(
        self,
        pipeline: Pipeline,
        lifecycle: Lifecycle,
        record: RunRecord,
        past: Suspension | None,
        clock: Clock,
        changed: Callable[[], None],
    ) -> None:
        self.to_propose: dict[int, HeldCall] = {}
        self.held = dict(past.held) if past else {}
        """The sandbox's call id for each proposal that waits."""
        self.raw_calls = set(past.raw_calls) if past else set()
        """Held calls that were made with `mesh.raw`."""
        self.answers: JsonObject = {}
        """For a run with a plan: what the snippet got for each proposal, by its id."""
        self.tool_errors: set[str] = set()
        request = record.request
        self.scope = Scope(
            identity=Identity(record.agent),
            run_id=record.id,
            only_server=request.only_server,
            only_tools=None
            if request.only_tools is None
            else frozenset((server, tool) for server, tool in request.only_tools),
            read_only=request.read_only,
            variables=past.fingerprints if past else {},
        )
        self._pipeline = pipeline
        self._lifecycle = lifecycle
        self._record = record
        self._clock = clock
        self._changed = changed
        self._unsent: dict[int, HostCall] = {}
        self._tasks: dict[int, tuple[asyncio.Task[None], CallRecord | None]] = {}
        self._sent: set[int] = set()
        """The unfinished calls that have left for their server."""
        self._outcomes: dict[int, steps.Outcome] = {}
        self._progressed = asyncio.Event()

    def called(self, call: HostCall | Sleep) -> None:
        if isinstance(call, Sleep):
            self._spawn(call.id, None, asyncio.sleep(call.seconds))
        elif call.awaited:
            self._start(call)
        else:
            # Not sent until the snippet waits for something, so that a forgotten `await` at its end does nothing.
            self._unsent[call.id] = call

    async def once_sent(self, call_id: int) -> steps.Answer | None:
        """Give a call that has just started one turn of the loop. If it has then left, it can no longer be held."""
        task, _ = self._tasks[call_id]
        await asyncio.sleep(0)

        async def answer() -> steps.Outcome:
            with suppress(Exception):
                await task
            if call_id in self._tasks:
                # It has ended in this very turn of the loop, and is settled in the next.
                await asyncio.sleep(0)
            return self._outcomes.pop(call_id)

        return answer if call_id in self._sent else None

    async def outcomes(self, call_ids: list[int]) -> dict[int, steps.Outcome]:
        """Wait until some of these calls have an outcome. Empty when all that remains is held."""
        for call_id in sorted(self._unsent.keys() & call_ids):
            self._start(self._unsent.pop(call_id))
        if self.scope.is_rehearsal:
            # The order of a plan's steps must not depend on which read happened to answer first.
            await self._settle_all()
        while True:
            self._progressed.clear()
            # Decisions are taken up only here. While a snapshot is being taken, their outcome would be lost.
            if self.held:
                await self._act_on_decisions()
            if ready := {key: self._outcomes.pop(key) for key in call_ids if key in self._outcomes}:
                return ready
            if not any(entry or key in call_ids for key, (_, entry) in self._tasks.items()):
                break
            await self._progressed.wait()
        unknown = set(call_ids) - self.to_propose.keys() - set(self.held.values())
        error = "This call belongs to an earlier run. Make it again."
        return {key: steps.Outcome(error=RuntimeError(error)) for key in unknown}

    def fail_unproposed(self, error: MeshError) -> dict[int, steps.Outcome]:
        """The outcomes of held calls whose proposals could not be made."""
        failed, self.to_propose = self.to_propose, {}
        return {key: steps.Outcome(error=self._failed(call.entry, error, key)) for key, call in failed.items()}

    def answer(self, call_id: int, value: Json) -> None:
        """For a rehearsal: give a held call a value, with no proposal."""
        self._outcomes[call_id] = steps.Outcome(value)

    def wake(self) -> None:
        """Look for decisions on the held calls."""
        self._progressed.set()

    async def finish_writes(self) -> None:
        """Let writes that are on their way end, so that the report can say what came of them."""
        if writes := [task for task, entry in self._tasks.values() if entry and entry.is_write]:
            await asyncio.wait(writes)

    async def abandon(self) -> None:
        if tasks := [task for task, _ in self._tasks.values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for call in self._unsent.values():
            self.warn(
                f"line {call.line}: {call.function}() was never awaited, so it was not sent. Put await before it."
            )

    def warn(self, text: str) -> None:
        if text not in self._record.warnings and len(self._record.warnings) < 20:
            self._record.warnings.append(text)

    async def _settle_all(self) -> None:
        if tasks := [task for task, _ in self._tasks.values()]:
            await asyncio.wait(tasks)

    async def _act_on_decisions(self) -> None:
        with self._clock.paused():
            decided = await self._lifecycle.decisions(self._record.id, set(self.held))
        for proposal in decided:
            call_id = self.held.pop(proposal.id)
            entry = next(call for call in self._record.calls if call.proposal_id == proposal.id)
            self._spawn(call_id, entry, self._decided(call_id, proposal, entry))

    def _start(self, call: HostCall) -> None:
        entry = CallRecord(call.namespace or "mesh", call.function, call.line, time.time())
        self._record.call_count += 1
        if len(self._record.calls) < MAX_RECORDED_READS:
            self._record.calls.append(entry)
        self._spawn(call.id, entry, self._perform(call, entry))

    def _spawn(self, call_id: int, entry: CallRecord | None, work: Coroutine[Any, Any, object]) -> None:
        def settle(task: asyncio.Task[Any]) -> None:
            del self._tasks[call_id]
            self._progressed.set()
            if task.cancelled():
                if entry:
                    cut: CallState = "unknown" if call_id in self._sent else "not sent"
                    self._end(entry, cut if entry.is_write else "error", "The run ended before this call did.")
            elif isinstance(error := task.exception(), Exception):
                self._outcomes[call_id] = steps.Outcome(error=self._failed(entry, error, call_id))
            elif task.result() is not _HELD:
                self._outcomes[call_id] = steps.Outcome(task.result())
            self._sent.discard(call_id)

        task: asyncio.Task[Any] = asyncio.create_task(work)
        task.add_done_callback(settle)
        self._tasks[call_id] = (task, entry)
        self._changed()

    async def _perform(self, host_call: HostCall, entry: CallRecord) -> object:
        pipeline, scope, caller = self._pipeline, self.scope, self._caller(host_call.id, entry)
        server, name = host_call.namespace, host_call.function
        if self._record.call_count > MAX_CALLS:
            raise pipeline.gate.refuse(scope, entry.server, name, f"a run may make at most {MAX_CALLS:,} calls")
        args, kwargs = to_argument(host_call.args), to_argument(host_call.kwargs)
        if is_builtin := server == MESH:
            server, given = bind_builtin(pipeline.catalog, name, args, kwargs)
            entry.server = server
            if name in RESOURCE_FUNCTIONS:
                value = await use_resources(Resources(pipeline, scope, server, caller), name, given)
                self._end(entry, "ok", compact(value))
                return value
            name, args, kwargs = given["tool"], [given.get("arguments") or {}], {}
        tool = await pipeline.live_tool(scope, server, name, wire_first=is_builtin, caller=caller)
        entry.tool, entry.started_at = tool.wire_name, time.time()
        call = await pipeline.prepare(scope, tool, args, kwargs)
        entry.access = call.verdict.access.rule
        self._note_arguments(entry, call.arguments)
        if entry.is_write and not any(other is entry for other in self._record.calls):
            self._record.calls.append(entry)
        raw = is_builtin and host_call.function == "raw"
        outcome = await pipeline.send_unless_held(call, caller)
        if isinstance(outcome, Outcome):
            return self._value(outcome, entry, raw=raw)
        entry.access = outcome.verdict.access.rule
        request = await pipeline.hold(outcome, caller)
        request = replace(
            request, reason=self._record.request.reason, after_secret=self._record.secret, line=host_call.line
        )
        self.to_propose[host_call.id] = HeldCall(host_call.id, request, entry)
        if raw:
            self.raw_calls.add(host_call.id)
        entry.state = "held"
        return _HELD

    async def _decided(self, call_id: int, proposal: Proposal, entry: CallRecord) -> Json:
        if proposal.state == "skipped":
            self._end(entry, "not sent", f"Skipped by the user. {proposal.outcome or ''}".strip())
            return None
        if proposal.state != "approved":
            raise explain_unsent(proposal)
        entry.state, entry.started_at = "running", time.time()
        self._note_arguments(entry, proposal.arguments)
        outcome = await self._pipeline.deliver(self.scope, proposal, self._caller(call_id, entry))
        value = self._value(outcome, entry, raw=call_id in self.raw_calls)
        if proposal.plan_id:
            self.answers[proposal.id] = value
        return value

    def _note_arguments(self, entry: CallRecord, arguments: JsonObject) -> None:
        entry.arguments = self._preview(compact(arguments))
        if entry.is_write and not self._record.secret:
            entry.target = label_of(arguments, self._pipeline.mask)

    def _caller(self, call_id: int, entry: CallRecord) -> Caller:
        def on_progress(progress: Progress) -> None:
            entry.progress = min(1, progress.done / progress.total) if progress.total else None
            entry.result = self._preview(progress.message)
            self._changed()

        def on_send(call: Call) -> None:
            self._sent.add(call_id)
            self._record.secret |= call.verdict.access.is_secret

        return Caller(on_progress, on_send, self._clock.paused, lambda: self._record.secret)

    def _value(self, outcome: Outcome, entry: CallRecord, *, raw: bool) -> Json:
        for notice in outcome.notices:
            self.warn(notice)
        result = outcome.checked_result()
        value, text = result if raw else outcome.checked_value(), result_text(result)
        self._end(entry, "error" if outcome.error else "ok", text or compact(value))
        if not raw and (tool := outcome.call.tool) and "structuredContent" in result:
            self._note_what_the_value_lacks(tool.name, result)
        return value

    def _note_what_the_value_lacks(self, name: str, result: Json) -> None:
        if text_beside(result):
            self.warn(f"{name} sent text beside its structuredContent, which the value lacks. mesh.raw gives both.")
        if media := media_beside(result):
            # Media is stored with the run and cannot be masked, so a run with a secret keeps none.
            kept = self._record.media = [] if self._record.secret else latest_that_fit([*self._record.media, *media])
            fate = "The report has the latest." if media[-1] in kept else "mesh.raw gives it."
            self.warn(f"{name} sent media beside its structuredContent, which the value lacks. {fate}")

    def _failed(self, entry: CallRecord | None, error: Exception, call_id: int) -> Exception:
        """Record a call's failure, and give the builtin exception that the snippet sees."""
        is_expected = isinstance(error, MeshError | TimeoutError | PermissionError)
        message = self._pipeline.mask(str(error) if is_expected else repr(error))
        state: CallState = (
            "refused"
            if isinstance(error, PermissionError)
            else "not sent"
            if isinstance(error, StorageError)
            else "error"
        )
        if entry and entry.is_write and call_id in self._sent and (may_have_acted(error) or not is_expected):
            state, message = (
                "unknown",
                f"{message}\n  The write may or may not have taken effect. It was not sent again.",
            )
        if entry:
            self._end(entry, state, message)
        for own, builtin in _AS_BUILTIN:
            if isinstance(error, own):
                return builtin(message)
        self.tool_errors.add(message)
        return RuntimeError(message)

    def _end(self, entry: CallRecord, state: CallState, text: str) -> None:
        entry.state, entry.ended_at, entry.result, entry.progress = state, time.time(), self._preview(text), None
        self._changed()

    def _preview(self, text: str) -> str:
        if self._record.secret:
            return "(withheld: this run has read a secret)"
        # The whole record is stored again at each step of a plan, so a long one keeps less of each call.
        is_long_plan = self.scope.holds_writes and self._record.call_count > 100
        return self._pipeline.mask.clip(text, PREVIEW_CHARACTERS // 5 + 1 if is_long_plan else PREVIEW_CHARACTERS)


_AS_BUILTIN: tuple[tuple[type[Exception], type[Exception]], ...] = (
    (PermissionError, PermissionError),
    (TimeoutError, TimeoutError),
    (UnknownNameError, AttributeError),
    (ArgumentError, TypeError),
    (UsageError, ValueError),
)
