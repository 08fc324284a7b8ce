"""A run's time limit."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Clock:
    """Counts only while it has been started and nothing has paused it."""

    def __init__(self, limit: float, used: float, on_expiry: Callable[[], None]) -> None:
        self._limit = limit
        self._used = used
        self._on_expiry = on_expiry
        self._loop = asyncio.get_running_loop()
        self._pauses = 1
        self._since = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def used(self) -> float:
        return self._used + (self._loop.time() - self._since if self._timer else 0)

    def start(self) -> None:
        self._pauses -= 1
        if self._pauses == 0:
            self._since = self._loop.time()
            self._timer = self._loop.call_later(self._limit - self._used, self._on_expiry)

    def stop(self) -> None:
        self._pauses += 1
        if self._timer:
            self._used = self.used
            self._timer.cancel()
            self._timer = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        self.stop()
        try:
            yield
        finally:
            self.start()
