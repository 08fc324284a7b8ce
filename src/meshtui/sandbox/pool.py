"""The worker processes that snippets run in."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from typing import TYPE_CHECKING

from meshtui.sandbox.steps import Host, Limits

if TYPE_CHECKING:
    from pydantic_monty import AsyncMonty

    from meshtui.sandbox.execution import Execution
    from meshtui.sandbox.formats.helpers import Helpers

MAX_WORKERS = 32
"""Further runs wait their turn, with their clocks stopped. A held run needs no worker."""


class Sandbox:
    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._helpers: Helpers | None = None
        self._opening: asyncio.Task[AsyncMonty] | None = None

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
        async with pool.checkout(
            limits={
                # The host's clock is the real limit. This one stops a worker whose host has been killed.
                "max_feed_duration_secs": limits.seconds + 2,
                "max_memory": limits.memory_mb * 2**20,
                "max_suspensions": 10**7,
            },
            os_policy={"sleep": "call_host"},
        ) as session:
            with closing(Execution(session, host, partial(self._helpers.compute, limits=limits))) as execution:
                yield execution

    async def close(self) -> None:
        if self._opening:
            await asyncio.wait([self._opening])
            await self._stack.aclose()
            if self._helpers:
                await self._helpers.close()
            # Monty's threads abort the interpreter if it exits the moment that the pool has closed.
            await asyncio.sleep(0.05)

    async def _open(self) -> "AsyncMonty":
        from pydantic_monty import AsyncMonty

        return await self._stack.enter_async_context(AsyncMonty(max_processes=MAX_WORKERS))
