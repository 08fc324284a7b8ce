"""Telling the person that something has begun to wait, once for each burst of proposals."""

import asyncio
import math
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from msgspec import Struct

from meshtui.approvals import notify_command
from meshtui.errors import StorageError, UnknownNameError
from meshtui.events import Events, Notice
from meshtui.offload import in_thread
from meshtui.text import one_line
from meshtui.trust.proposals import ProposalStore
from meshtui.values import JsonObject
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

BURST_SECONDS = 10
"""A proposal that comes this soon after one that still waits belongs to the same burst."""
GATHER_SECONDS = 0.3
"""The command is put off for this long, so that its count includes the runs that were held side by side."""


class Announcement(Struct, frozen=True):
    """The first proposal of a burst. Each text is one masked line, with control characters spelled out."""

    waiting: int
    agent: str
    server: str
    tool: str
    reason: str

    def to_json(self) -> JsonObject:
        names = {"agent": self.agent, "server": self.server, "tool": self.tool}
        return {"waiting": self.waiting, **names, "reason": self.reason}

    def __str__(self) -> str:
        others = f" ({self.waiting:,} waiting)" if self.waiting > 1 else ""
        return f"{self.agent} asks for {self.server}.{self.tool}{others}{': ' if self.reason else ''}{self.reason}"


class Bursts(Struct, frozen=True):
    """The queue alone says where a burst starts, so all processes agree on it without a word between them."""

    _store: StateStore
    _proposals: ProposalStore
    _mask: Masker

    def announcement(self, new: Collection[str]) -> Announcement | None:
        """What to say about these new proposals. None unless one of them still waits, and starts a burst."""
        pending = self._store.rows("SELECT id, created_at FROM proposals WHERE state = 'pending' ORDER BY number")
        previous = -math.inf
        for key, created_at in pending:
            if key in new and abs(created_at - previous) > BURST_SECONDS:
                proposal = self._proposals.get(key)
                texts = (proposal.agent, proposal.request.server, proposal.request.tool, proposal.request.reason)
                return Announcement(len(pending), *(one_line(self._mask(text), 300) for text in texts))
            previous = created_at
        return None


class Notifier:
    """Runs the user's `notify` command for the proposals that this process makes."""

    def __init__(self, bursts: Bursts, store: StateStore, events: Events) -> None:
        self._bursts = bursts
        self._store = store
        self._events = events
        self._new: set[str] = set()
        self._is_closing = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def close(self) -> None:
        """Start the command for what has not been told yet. This does not wait for the command to end."""
        self._is_closing.set()
        if self._task:
            await asyncio.wait([self._task])

    def note(self, proposal_id: str) -> None:
        """It may be called inside the transaction that stores the proposal, since the queue is read only later."""
        self._new.add(proposal_id)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._tell())

    async def _tell(self) -> None:
        loop = asyncio.get_running_loop()

        def warn(text: str) -> None:
            # RuntimeError means that the loop has closed.
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(self._events.emit, Notice(text, "warning"))

        while self._new:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._is_closing.wait(), GATHER_SECONDS)
            if announcement := await self._next_announcement():
                await in_thread("notify", partial(notify_command.start_command, announcement.to_json(), warn))

    async def _next_announcement(self) -> Announcement | None:
        new, self._new = self._new, set()
        try:
            return await self._store.retry(lambda: self._bursts.announcement(new))
        except (StorageError, UnknownNameError):
            # The store has reported its own failure, and nothing can be decided until it is back.
            return None
