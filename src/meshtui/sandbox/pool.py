"""The worker processes that snippets run in."""

import asyncio
import os
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import TYPE_CHECKING

from meshtui.sandbox.steps import Host, Limits

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty

    from meshtui.sandbox.execution import Execution
    from meshtui.sandbox.formats.helpers import Helpers

MAX_WORKERS = 32
"""Further runs wait their turn, with their clocks stopped. A held run needs no worker."""
_RETURN_SECONDS = 0.05
_IO_THREADS = "TOKIO_WORKER_THREADS"


class Sandbox:
    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._helpers: Helpers | None = None
        self._opening: asyncio.Task[AsyncMonty] | None = None
        self._returning: set[asyncio.Task[None]] = set()

    def warm_up(self) -> "asyncio.Task[AsyncMonty]":
        if self._opening is None:
            self._opening = asyncio.create_task(self._open())
        return self._opening

    @asynccontextmanager
    async def execution(self, limits: Limits, host: Host) -> AsyncIterator["Execution"]:
        opening = self.warm_up()
        pool = opening.result() if opening.done() else await asyncio.shield(opening)
        from meshtui.sandbox.execution import Execution
        from meshtui.sandbox.formats.helpers import Helpers

        self._helpers = self._helpers or Helpers()
        if self._returning:
            # The pool would otherwise start another worker, for want of one that is all but free.
            await asyncio.wait(self._returning, timeout=_RETURN_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        checkout = pool.checkout(
            limits={
                # The host's clock is the real limit. This one stops a worker whose host has been killed.
                "max_feed_duration_secs": limits.seconds + 2,
                "max_memory": limits.memory_mb * 2**20,
                "max_suspensions": 10**7,
            },
            os_policy={"sleep": "call_host"},
        )
        async with AsyncExitStack() as stack:
            session = await stack.enter_async_context(checkout)
            yield Execution(session, host, partial(self._helpers.compute, limits=limits))
            # Giving the worker back takes a round trip, which the run's caller need not wait for.
            returning = asyncio.create_task(stack.pop_all().aclose())
            self._returning.add(returning)
            returning.add_done_callback(self._returning.discard)

    async def close(self) -> None:
        if self._opening:
            await asyncio.wait([self._opening, *self._returning])
            await self._stack.aclose()
            if self._helpers:
                await self._helpers.close()
            # Monty's threads abort the interpreter if it exits the moment that the pool has closed.
            await asyncio.sleep(0.05)

    async def _open(self) -> "AsyncMonty":
        from pydantic_monty import AsyncMonty

        with _one_io_thread():
            return await self._stack.enter_async_context(AsyncMonty(max_processes=MAX_WORKERS))


@contextmanager
def _one_io_thread() -> Iterator[None]:
    """Monty would start a thread for each core. They only watch pipes, and each answer would wake two of them.

    It reads the variable once, as its first pool opens. Programs that are started later must not inherit it.
    """
    if _IO_THREADS in os.environ:
        yield
        return
    os.environ[_IO_THREADS] = "1"
    try:
        yield
    finally:
        del os.environ[_IO_THREADS]
