"""What every process does now and then: noticing others' writes, closing what is overdue, and pruning."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Protocol

from meshtui.approvals.notes import NoteWriter
from meshtui.errors import StorageError
from meshtui.runs.store import RunStore
from meshtui.runs.takeover import Takeover
from meshtui.servers.pool import Servers
from meshtui.workspace.state import QUIET_SECONDS, StateStore

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05
"""How often the database is asked whether another process has written. The question takes microseconds."""
SWEEP_SECONDS = 1
PRUNE_SECONDS = 10


class Prunable(Protocol):
    def prune(self) -> None:
        """In a transaction: delete what is past its limits."""


class Housekeeping:
    """A chore that meets failing storage is simply done at its next turn."""

    def __init__(
        self,
        store: StateStore,
        takeover: Takeover,
        notes: NoteWriter,
        runs: RunStore,
        prunable: Sequence[Prunable],
        servers: Servers,
    ) -> None:
        self._store = store
        self._takeover = takeover
        self._notes = notes
        self._runs = runs
        self._prunable = prunable
        self._servers = servers
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """The first sweep comes before any question, so that a short command sees what has expired."""
        with suppress(StorageError, TimeoutError):
            async with asyncio.timeout(QUIET_SECONDS):
                await self._sweep()
        chores = ((self._poll, POLL_SECONDS), (self._sweep, SWEEP_SECONDS), (self._prune, PRUNE_SECONDS))
        self._tasks += [asyncio.create_task(self._repeat(chore, seconds)) for chore, seconds in chores]

    def adopt_ownerless(self) -> None:
        """Take over the held runs of processes that have gone, now or as soon as storage allows."""
        try:
            self._takeover.adopt_ownerless()
        except StorageError:
            self._tasks.append(asyncio.create_task(self._store.retry(self._takeover.adopt_ownerless, forever=True)))

    def prune_if_possible(self) -> None:
        if self._store.is_absent or self._store.is_replaced():
            return
        with suppress(StorageError):
            self._runs.erase_old_secrets()
            with self._store.transaction():
                for part in (self._runs, *self._prunable):
                    part.prune()

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _repeat(self, chore: Callable[[], Awaitable[None]], seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            try:
                await chore()
            except StorageError as error:
                if not error.may_pass:
                    self._store.report(error)
            except Exception:
                logger.exception("Housekeeping failed")

    async def _poll(self) -> None:
        self._store.poll()

    async def _sweep(self) -> None:
        self._servers.start_waiting()
        if not self._store.is_absent:
            await self._store.retry(self._takeover.sweep)
            await self._notes.apply_approved()

    async def _prune(self) -> None:
        self.prune_if_possible()
