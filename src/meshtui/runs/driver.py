"""Drives a snippet in its worker until it ends or only held calls remain. Runs and rehearsals share it."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING

from meshtui.runs.clock import Clock
from meshtui.runs.dispatch import Dispatcher
from meshtui.runs.lifecycle import HeldCall
from meshtui.runs.preflight import Preflight
from meshtui.sandbox.steps import Answer, HostCall, Outcome, Sleep, SnippetError, Step, Waiting

if TYPE_CHECKING:
    from meshtui.sandbox.execution import Execution


class Driver:
    """It is the sandbox's host."""

    def __init__(self, dispatcher: Dispatcher, clock: Clock, preflight: Preflight) -> None:
        self.dispatcher = dispatcher
        self.clock = clock
        self._preflight = preflight
        self._never_awaited: set[tuple[int | None, str]] = set()
        self._dropped: dict[int, Outcome] = {}

    def namespace(self, name: str) -> str | None:
        return self._preflight.namespace(name)

    def called(self, call: HostCall | Sleep) -> None:
        if isinstance(call, HostCall) and not call.awaited and (call.line, call.function) in self._never_awaited:
            # The sandbox would list it among the calls that it waits for, at the next await of anything.
            text = f"{call.function}() was never awaited, so it was not sent. Put await before it."
            self.dispatcher.warn(f"line {call.line}: {text}")
            self._dropped[call.id] = Outcome(error=TypeError(text))
        else:
            self.dispatcher.called(call)

    def once_sent(self, call_id: int) -> Awaitable[Answer | None]:
        return self.dispatcher.once_sent(call_id)

    def printed(self, text: str) -> None:
        """Only a real run keeps its output."""

    def seconds_used(self) -> float:
        return self.clock.used

    def sleep_for(self, seconds: float) -> float:
        return seconds

    async def _drive(self, execution: "Execution", step: Step) -> Step:
        """If it gives `Waiting`, all that the snippet waits for is held."""
        while isinstance(step, Waiting):
            outcomes = await self._outcomes(step)
            if outcomes is None:
                step = await execution.expire(step.deadline or 0)
            elif outcomes:
                step = await execution.resume(outcomes)
            else:
                break
        return step

    def _newly_held(self, step: Waiting) -> list[HeldCall]:
        awaited = set(step.call_ids)
        return [call for call_id, call in sorted(self.dispatcher.to_propose.items()) if call_id in awaited]

    async def _outcomes(self, step: Waiting) -> dict[int, Outcome] | None:
        """Empty when all that remains is held, and None when the step's deadline has come first."""
        dispatcher = self.dispatcher
        if self._dropped and (
            dropped := {key: self._dropped.pop(key) for key in step.call_ids if key in self._dropped}
        ):
            return dropped
        # A `wait_for` must not time out while its write waits for a person, who would then decide it in vain.
        while step.deadline is not None and not (dispatcher.held or dispatcher.to_propose):
            seconds = step.deadline - self.clock.used
            if seconds <= 0:
                return None
            if not step.call_ids:
                await asyncio.sleep(self.sleep_for(seconds))
                return None
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    return await dispatcher.outcomes(step.call_ids)
        if not step.call_ids:
            raise SnippetError("RuntimeError", "Every task is waiting for another, so none can go on.")
        return await dispatcher.outcomes(step.call_ids)
