"""Writes to one target take turns, so that each is checked against what the one before it left."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from meshtui.calls.call import Caller


class Turns:
    def __init__(self) -> None:
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, server: str, target: str | None, caller: Caller) -> AsyncIterator[None]:
        """Turns are given in the order in which they are asked for. With no target, there is nothing to wait for."""
        lock = asyncio.Lock() if target is None else self._locks.setdefault((server, target), asyncio.Lock())
        with caller.waiting():
            await lock.acquire()
        try:
            yield
        finally:
            lock.release()
