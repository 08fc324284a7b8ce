"""Python work in a thread that lets the loop go first. Left alone, it would take the GIL half of the time."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from contextvars import ContextVar
from time import monotonic
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_GRACE_SECONDS = 0.01
"""The loop waits this long for a new job, so that a quick result appears without a flicker."""
_TURN_SECONDS = 0.02
"""A job works this long between two pauses."""
_LONGEST_PAUSE = 1.0
"""A loop that has closed never answers, and the thread must still end."""

_running: ContextVar["Job[Any] | None"] = ContextVar("job", default=None)


class _CancelledError(Exception):
    pass


class Job(Generic[T]):
    def __init__(self, executor: Executor, work: Callable[[], T]) -> None:
        """Starts the work, and waits a moment for it. `future` gives None for a job that ended because of `cancel`."""
        self.is_cancelled = False
        self._loop = asyncio.get_running_loop()
        self._turn_ends = monotonic() + _GRACE_SECONDS
        self.future: Future[T | None] = executor.submit(self._run, work)
        wait([self.future], _GRACE_SECONDS)

    def cancel(self) -> None:
        """The work ends at its next `give_way`."""
        self.is_cancelled = True

    def _run(self, work: Callable[[], T]) -> T | None:
        _running.set(self)
        try:
            give_way()
            return work()
        except _CancelledError:
            return None

    def _give_way(self) -> None:
        if self.is_cancelled:
            raise _CancelledError
        if monotonic() >= self._turn_ends:
            loop_is_free = threading.Event()
            self._loop.call_soon_threadsafe(loop_is_free.set)
            loop_is_free.wait(_LONGEST_PAUSE)
            self._turn_ends = monotonic() + _TURN_SECONDS


def give_way() -> None:
    """Call it often in long work. In a Job, it pauses until the loop has caught up. Elsewhere it does nothing."""
    if job := _running.get():
        job._give_way()
