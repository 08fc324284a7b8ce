"""Letting a copy of a held run go on, to see which writes it would make. Nothing of the real run is touched."""

import asyncio
import copy
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from meshtui.approvals.answers import Answers, Usage, accepting_anything
from meshtui.approvals.forecast import Forecast, StopError
from meshtui.calls.call import Call
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.rehearsed import RehearsedSender
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import verify_arguments
from meshtui.offload import in_thread
from meshtui.runs.clock import Clock
from meshtui.runs.dispatch import Dispatcher
from meshtui.runs.driver import Driver
from meshtui.runs.lifecycle import Lifecycle
from meshtui.runs.preflight import Preflight
from meshtui.runs.records import RunRecord, Suspension
from meshtui.sandbox.pool import Sandbox
from meshtui.sandbox.steps import Limits, SnippetError, Waiting
from meshtui.trust.plan import Plan
from meshtui.trust.proposal import Request
from meshtui.values import JsonObject

MAX_PASSES = 8
"""A pass that trips over a made-up answer is made again, with that answer as an object."""


class HeldRun(Struct, frozen=True):
    plan: Plan
    record: RunRecord
    past: Suspension
    waiting: list[Request]
    """In the order of `plan.waiting`."""


class Rehearsal(Struct, frozen=True):
    pipeline: Pipeline
    lifecycle: Lifecycle
    preflight: Preflight
    sandbox: Sandbox

    async def forecast(self, held: HeldRun, on_progress: Callable[[int], None]) -> Forecast:
        usage = await in_thread("values", lambda: Usage(held.past.code))
        sender, opened, used = RehearsedSender(self.pipeline.sender), set[str](), held.past.seconds_used
        best = None
        for _ in range(MAX_PASSES):
            one = _Pass(self, held, Answers(usage, frozenset(opened)), sender, used, on_progress)
            forecast = await one.make()
            if best is None or forecast.stopped is None or len(forecast.writes) > len(best.writes):
                best = forecast
            if one.suspect is None:
                break
            opened.add(one.suspect)
            used = one.clock.used
        assert best is not None
        return best


class _Pass(Driver):
    def __init__(
        self,
        parts: Rehearsal,
        held: HeldRun,
        answers: Answers,
        sender: RehearsedSender,
        seconds_used: float,
        on_progress: Callable[[int], None],
    ) -> None:
        self.suspect: str | None = None
        """The tool whose made-up answer may be what the snippet failed on."""
        self._pipeline = replace(parts.pipeline, sender=sender, check=self._check)
        limit = held.record.request.timeout
        clock = Clock(limit, seconds_used, lambda: self._stop(f"it reached the run's time limit of {limit:g} s"))
        record = replace(held.record, calls=[], warnings=[])
        past = replace(held.past, held={})
        super().__init__(
            Dispatcher(self._pipeline, parts.lifecycle, record, past, clock, lambda: None), clock, parts.preflight
        )
        self.dispatcher.scope = replace(self.dispatcher.scope, holds_writes=True, is_rehearsal=True)
        self._sandbox = parts.sandbox
        self._held = held
        self._answers = answers
        self._on_progress = on_progress
        self._forecast = Forecast(held.plan, answers, self._pipeline, sender)
        self._relaxed = lru_cache(64)(accepting_anything)
        self._why: str | None = None
        sender.begin(self._why_unreadable, self._stop)

    async def make(self) -> Forecast:
        self._work = asyncio.create_task(self._go())
        try:
            await asyncio.wait([self._work])
        finally:
            self._work.cancel()
            self.clock.stop()
            await asyncio.wait([self._work])
            await self.dispatcher.abandon()
        if not self._work.cancelled():
            self._work.result()
        if self._why:
            done = len(self._forecast.writes)
            self._forecast.stopped = f"{f'After step {done}' if done else 'At its start'}: {self._why}."
        return self._forecast

    def sleep_for(self, seconds: float) -> float:
        return 0

    def _stop(self, why: str) -> None:
        if self._why is None and self._work.cancel():
            self._why = why

    def _why_unreadable(self, call: Call) -> str | None:
        if not self._pipeline.gate.may_look_ahead(call.server):
            return f"is a read of {call.server}, which has rehearse = false"
        return "is a read that needs an earlier write's answer" if self._answers.is_in(call.params) else None

    async def _check(self, tool: Tool, arguments: JsonObject) -> None:
        """Values that hold stand-ins are checked once they are real."""
        keys = tuple(key for key, value in arguments.items() if self._answers.is_in(value))
        await verify_arguments(self._relaxed(tool, keys), arguments)

    async def _go(self) -> None:
        held = self._held
        try:
            if held.record.secret:
                raise StopError("the run has read a secret, so it is not rehearsed")
            await self._take(
                [(held.past.held[key], request) for key, request in zip(held.plan.waiting, held.waiting, strict=True)]
            )
            if not self._pipeline.gate.may_look_ahead():
                raise StopError("rehearsing is turned off by rehearse = false")
            await self._follow_snippet()
        except StopError as error:
            self._why = str(error)
        except SnippetError as error:
            place = f" on line {error.line}" if error.line else ""
            self._why = f"the rehearsal failed{place} with {error.kind}: {str(error).rstrip('.')}"
            if error.kind in ("TypeError", "AttributeError") and self._answers.unopened:
                self.suspect = self._answers.unopened[-1]

    async def _follow_snippet(self) -> None:
        record, past = self._held.record, self._held.past
        self._never_awaited = (await self._preflight.before_resuming(record, past.code)).never_awaited
        async with self._sandbox.execution(Limits(record.request.timeout, record.request.memory_mb), self) as execution:
            self.clock.start()
            step = await execution.restore(past.code, copy.deepcopy(past.sandbox))
            while isinstance(step := await self._drive(execution, step), Waiting):
                group = self._newly_held(step)
                self.dispatcher.to_propose.clear()
                with self.clock.paused():
                    await self._take([(call.call_id, call.request) for call in group])

    async def _take(self, group: list[tuple[int, Request]]) -> None:
        """Make held writes into steps, and give each its made-up answer."""
        steps = await self._forecast.add_group(self.dispatcher.scope, [request for _, request in group])
        catalog = self._pipeline.catalog
        for step, (call_id, request) in zip(steps, group, strict=True):
            tool, answer = request.as_tool, None
            if step.skip is None:
                learned = None if tool.output else catalog.observed.shape(tool)
                is_raw = call_id in self.dispatcher.raw_calls
                answer = self._answers.make(step.number, tool, learned.schema if learned else None, is_raw=is_raw)
            self.dispatcher.answer(call_id, answer)
        self._on_progress(len(self._forecast.writes))
