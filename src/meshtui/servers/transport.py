"""What every transport shares: its interface, and the reading of one frame."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import Protocol

from meshtui.errors import ServerError
from meshtui.servers.tap import Tap
from meshtui.values import Json, JsonObject

MAX_FRAME_BYTES = 64 * 1024 * 1024

Send = Callable[[JsonObject, bytes, Mapping[str, str]], None]
"""Queues one message, given parsed and encoded, with the headers that it needs on HTTP."""


class Receiver(Protocol):
    tap: Tap

    def received(self, message: JsonObject, data: bytes) -> None: ...

    def failed(self, request_id: int | str, error: ServerError) -> None:
        """One request failed outside the protocol, and the connection goes on."""

    def closed(self, reason: str) -> None: ...


OpenTransport = Callable[[Receiver], AbstractAsyncContextManager[Send]]

_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F]")
_GLUED_ATTEMPTS = 20


def deliver(data: bytes, receiver: Receiver) -> None:
    """Hand on the messages in one line or frame, and tap anything else as junk."""
    text = data.decode(errors="replace")
    try:
        message = json.loads(text)
        if _SURROGATE_ESCAPE.search(data):
            # Half a surrogate pair, as JavaScript's `slice` leaves, can be neither stored nor shown.
            message = json.loads(json.dumps(message, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        receiver.tap.record("junk", data)
        for glued in _glued_messages(text):
            receiver.received(glued, json.dumps(glued).encode())
        return
    if _is_message(message):
        receiver.received(message, data)
    elif isinstance(message, list) and message and all(map(_is_message, message)):
        for item in message:
            receiver.received(item, json.dumps(item).encode())
    else:
        receiver.tap.record("junk", data)


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    return "jsonrpc" in value or ("id" in value and ("result" in value or "error" in value))


def _glued_messages(text: str) -> Iterator[JsonObject]:
    """A print without a newline puts junk on the same line as an answer, which its call still waits for."""
    decoder = json.JSONDecoder()
    start = text.find("{") if '"jsonrpc"' in text else -1
    for _ in range(_GLUED_ATTEMPTS):
        if start < 0:
            return
        end = start + 1
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, start)
            if _is_message(value):
                yield value
        start = text.find("{", end)
