"""An app in which keys that are typed ahead at a list or a form act in their order.

Textual runs a binding with priority at once, and any other only after its key has bubbled up to the app. What that
binding changes then bubbles up as a message in its turn. When keys arrive in one burst, as they do over SSH, a later
one would act on the row or the field that an earlier one was about to leave.
"""

import asyncio
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

from textual import events

from meshtui.tui.resilience import ResilientApp

T = TypeVar("T")

_PATIENCE_SECONDS = 1
"""How long a key waits for a widget that is busy, or that was removed before it could answer."""
_ROUNDS = 3
"""One for the key to reach its binding, one for the list's message, and one for the message that its pane passes on."""


class KeyOrderApp(ResilientApp[T], Generic[T]):
    def __init__(self) -> None:
        super().__init__()
        self.last_key = ""
        """The latest key that has been sent on, which is not one that still waits."""
        self._typed_ahead: deque[events.Key | events.Paste] = deque()
        self._key_in_progress: asyncio.Task[None] | None = None

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded:
            await super().on_event(event)
        elif self._key_in_progress:
            self._typed_ahead.append(event)
        elif isinstance(event, events.Key) and self._may_move(event):
            await self._send_alone(event)
        else:
            await self._send(event)

    def _may_move(self, event: events.Key) -> bool:
        """Whether the focus is in a list, its filter or a form, and the key types nothing there."""
        focused = self.focused
        if focused is None or focused.parent is None or focused.check_consume_key(event.key, event.character):
            return False
        return bool(focused.parent.query_children("Rows, FieldInput"))

    async def _send(self, event: events.Key | events.Paste) -> None:
        if isinstance(event, events.Key):
            self.last_key = event.key
        await super().on_event(event)

    async def _send_alone(self, event: events.Key | events.Paste) -> None:
        try:
            await self._send(event)
        finally:
            # In a task, since the key comes back through the app's own queue.
            self._key_in_progress = asyncio.create_task(self._wait_for_effects())

    async def _wait_for_effects(self) -> None:
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    for _ in range(_ROUNDS):
                        for node in (self.focused or self).ancestors_with_self:
                            caught_up = asyncio.Event()
                            if node.call_later(caught_up.set):
                                await caught_up.wait()
        finally:
            self.call_later(self._send_next)

    async def _send_next(self) -> None:
        self._key_in_progress = None
        if self._typed_ahead:
            await self._send_alone(self._typed_ahead.popleft())
