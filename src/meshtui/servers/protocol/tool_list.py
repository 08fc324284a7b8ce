"""Keeps one session's tool list current, on either generation."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from meshtui.errors import ServerError
from meshtui.servers.protocol.session import Session
from meshtui.values import JsonObject

ACKNOWLEDGEMENT_SECONDS = 2.0
"""How long the first list waits for the server to confirm that it will report changes."""
_BURST = 3
"""Lists in a row that calls wait for. A server that reports a change on every list must not stall them."""
_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0


class ToolList:
    """Lasts as long as one session."""

    def __init__(self, session: Session, publish: Callable[[list[JsonObject]], None]) -> None:
        self.current = asyncio.Event()
        """Clear from the report of a change until the new list is published."""
        self._session = session
        self._publish = publish
        self._changed = asyncio.Event()
        self._subscribed = asyncio.Event()

    @asynccontextmanager
    async def followed(self) -> AsyncIterator[None]:
        """Publishes the first list before it yields, and each later one while it is open."""
        self._session.peer.on_notification = self._notified
        tasks = []
        try:
            if self._session.reports_changes_on_request:
                tasks.append(asyncio.create_task(self._listen()))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._subscribed.wait(), ACKNOWLEDGEMENT_SECONDS)
            await self._list()
            tasks.append(asyncio.create_task(self._follow()))
            yield
        finally:
            self._session.peer.on_notification = None
            self.current.set()
            for task in tasks:
                task.cancel()

    def invalidate(self) -> None:
        """List again, as if the server had reported a change."""
        self.current.clear()
        self._changed.set()

    def _notified(self, method: str, params: JsonObject) -> None:
        # An acknowledgement counts as a change, because one may have been missed before it.
        if method in ("notifications/tools/list_changed", "notifications/subscriptions/acknowledged"):
            self._subscribed.set()
            self.invalidate()

    async def _list(self) -> None:
        self._changed.clear()
        self._publish(await self._session.list_tools())
        if not self._changed.is_set():
            self.current.set()

    async def _follow(self) -> None:
        in_a_row = 0
        while True:
            await self._changed.wait()
            try:
                await self._list()
            except ServerError as error:
                # No call may be judged by a list that is known to be out of date.
                self._session.peer.closed(f"changed its tools, and could not list them ({error})")
                return
            in_a_row = in_a_row + 1 if self._changed.is_set() else 0
            if in_a_row >= _BURST:
                self.current.set()
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _listen(self) -> None:
        pause = _PAUSE_SECONDS
        while True:
            with suppress(ServerError):
                await self._session.listen()
            if not self._subscribed.is_set():
                self._subscribed.set()
                return
            # Proxies end long streams.
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
