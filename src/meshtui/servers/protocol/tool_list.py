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
ZERO_TTL_SECONDS = 2.0
"""For a `ttlMs` of 0, which the SDKs send by default. Taken at its word, it would put a list before every call."""
_SHORTEST_TTL_SECONDS = 0.1
_ON_SCREEN_SECONDS = 3.0
_ON_SCREEN_ZERO_TTL_SECONDS = 60.0


class ToolList:
    """Lasts as long as one session."""

    def __init__(self, session: Session, publish: Callable[[list[JsonObject]], None], *, is_on_screen: bool) -> None:
        """A list that `is_on_screen` is always needed, so it is renewed soon after it has expired."""
        self._is_on_screen = is_on_screen
        self.current = asyncio.Event()
        """Clear from the report of a change until the new list is published."""
        self.is_expired = False
        """Whether the list's `ttlMs` has passed. The server is asked again only when the list is next needed."""
        self._session = session
        self._publish = publish
        self._changed = asyncio.Event()
        self._subscribed = asyncio.Event()
        self._is_doubted = True
        """Whether the list is known to be out of date, and is not merely old."""
        self._hears_changes = session.info.reports_tool_changes
        self._expiry: asyncio.TimerHandle | None = None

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
            self._stop_expiry()
            for task in tasks:
                task.cancel()

    def invalidate(self) -> None:
        """List again, as if the server had reported a change."""
        self._is_doubted = True
        self.renew()

    def renew(self) -> None:
        """List again. If that fails, the last list stands for another while."""
        self._stop_expiry()
        self.current.clear()
        self._changed.set()

    def _notified(self, method: str, params: JsonObject) -> None:
        # An acknowledgement counts as a change, because one may have been missed before it.
        if method in ("notifications/tools/list_changed", "notifications/subscriptions/acknowledged"):
            self._subscribed.set()
            self.invalidate()

    async def _list(self) -> None:
        self._changed.clear()
        is_doubted, self._is_doubted = self._is_doubted, False
        try:
            self._publish(await self._session.list_tools())
        except ServerError:
            if is_doubted:
                raise
        self._start_expiry()
        if not self._changed.is_set():
            self.current.set()

    def _start_expiry(self) -> None:
        self._stop_expiry()
        ttl = self._session.tools_ttl
        # A server that runs inside meshtui has the same tools until it is restarted, unless it says otherwise.
        is_fixed = self._session.config.transport in ("inline", "openapi")
        if ttl or (ttl == 0 and not self._hears_changes and not is_fixed):
            seconds = max(ttl or ZERO_TTL_SECONDS, _SHORTEST_TTL_SECONDS)
            self._expiry = asyncio.get_running_loop().call_later(seconds, self._expire)

    def _expire(self) -> None:
        self.is_expired = True
        if self._is_on_screen and not self._hears_changes:
            seconds = _ON_SCREEN_SECONDS if self._session.tools_ttl else _ON_SCREEN_ZERO_TTL_SECONDS
            self._expiry = asyncio.get_running_loop().call_later(seconds, self.renew)

    def _stop_expiry(self) -> None:
        self.is_expired = False
        if self._expiry:
            self._expiry.cancel()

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
                self._hears_changes = False
                self._start_expiry()
                self._subscribed.set()
                return
            # Proxies end long streams.
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
