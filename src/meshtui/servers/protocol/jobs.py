"""A call that outlasts its first request, such as a task: its progress, and the time that it has left."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from meshtui.errors import OutcomeUnknownError
from meshtui.servers.errors import ConnectionLostError

if TYPE_CHECKING:
    from meshtui.servers.protocol.peer import Progress, RequestOptions

SLOW_ADVICE = "If it is only slow, raise that limit in its settings. If it is stuck, restart it."


class Job:
    """Made by `Peer.job`, which tells it what the server says between its requests."""

    def __init__(self, token: int, options: "RequestOptions", is_asking: Callable[[], bool]) -> None:
        self.token = token
        """For the server's reports of progress."""
        self.options = options
        self.task_id = ""
        self.progress: Progress | None = None
        """The last that the server reported in numbers."""
        self._loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[None] = self._loop.create_future()
        self._began = self._heard_at = self._loop.time()
        self._is_asking = is_asking
        self._news = asyncio.Event()
        self._end_reason = ""

    def advance(self, progress: "Progress | None" = None) -> None:
        """Start its `timeout` anew."""
        self._heard_at = self._loop.time()
        if progress and self.options.on_progress:
            self.options.on_progress(progress)

    def wake(self) -> None:
        self._news.set()

    def disconnect(self, reason: str) -> None:
        self._end_reason = reason
        self.wake()

    async def pause(self, seconds: float) -> None:
        """It ends early at news from the server, and at the time limit, so that the server is asked one last time."""
        left = self._deadline - self._loop.time()
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, left) if left > 0 else min(seconds, 1)):
                await self._news.wait()
        self._news.clear()
        if self._end_reason:
            raise ConnectionLostError(f"{self._end_reason} before the call had ended.")

    def check_time(self) -> None:
        """Raises OutcomeUnknownError past a limit. A server that is waiting for our answer is not idle."""
        if self._is_asking():
            self.advance()
        if self._loop.time() >= self._deadline:
            is_total = self._deadline == self._began + (self.options.total_seconds or 0)
            raise OutcomeUnknownError(f"{describe_timeout(self.options, is_total=is_total)}\n  {SLOW_ADVICE}")

    @property
    def _deadline(self) -> float:
        idle, total = self.options.idle_seconds or float("inf"), self.options.total_seconds or float("inf")
        return min(self._heard_at + idle, self._began + total)


def describe_timeout(options: "RequestOptions", *, is_total: bool) -> str:
    if is_total:
        return f"did not finish within its total_timeout of {options.total_seconds:g} s."
    return f"sent no answer or progress within its timeout of {options.idle_seconds:g} s."
