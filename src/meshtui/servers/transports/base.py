"""What every transport shares: its interface, and the reading of one frame."""

import json
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, suppress
from typing import NoReturn, Protocol

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.limits import MAX_FRAME_DEPTH, cut_deep_nesting, is_too_deep
from meshtui.servers.tap import Tap
from meshtui.values import Json, JsonObject, as_object, without_surrogates

Send = Callable[[JsonObject, bytes, Mapping[str, str]], None]
"""Queues one message, given parsed and encoded, with the headers that it needs on HTTP."""


class Receiver(Protocol):
    tap: Tap
    read_nothing: bool
    """Set by a transport that knows that the server ended without reading a byte."""

    def received(self, message: JsonObject, data: bytes) -> None: ...

    def junk(self, data: bytes) -> None:
        """Text that holds no message."""

    def malformed(self, violation: str) -> None:
        """A frame could be read, but not by the parsers of official clients."""

    def failed(self, request_id: int | str, error: ServerError) -> None:
        """One request failed outside the protocol, and the connection goes on."""

    def closed(self, reason: str) -> None: ...


OpenTransport = Callable[[Receiver], AbstractAsyncContextManager[Send]]

_GLUED_ATTEMPTS = 20


class _NotFiniteError(Exception):
    pass


def _refuse_constant(word: str) -> NoReturn:
    raise _NotFiniteError


_decode = json.JSONDecoder(parse_constant=_refuse_constant).decode


def deliver(data: bytes, receiver: Receiver) -> None:
    """Hand on the messages in one line or frame, and tap anything else as junk."""
    text = data.decode(errors="replace")
    if text.startswith("\ufeff"):
        receiver.malformed("A frame must not start with a byte order mark.")
        text = text[1:]
    try:
        message = without_surrogates(_parse(text, receiver), text)
    except RecursionError:
        _deliver_deep(data, receiver)
        return
    except ValueError:
        _deliver_glued(text, receiver)
        return
    if data.count(b"[") + data.count(b"{") > MAX_FRAME_DEPTH and is_too_deep([message], MAX_FRAME_DEPTH):
        _deliver_deep(data, receiver)
    elif _is_message(message):
        receiver.received(message, data)
    elif isinstance(message, list) and message and all(map(_is_message, message)):
        receiver.malformed("A frame must be one message, not a batch.")
        for item in message:
            receiver.received(item, json.dumps(item).encode())
    else:
        receiver.junk(data)


def _parse(text: str, receiver: Receiver) -> Json:
    try:
        return _decode(text)
    except _NotFiniteError:
        value = json.loads(text)
        receiver.malformed("JSON has no NaN or Infinity.")
        return value


def _is_message(value: Json) -> bool:
    if not isinstance(value, dict):
        return False
    return "jsonrpc" in value or ("id" in value and ("result" in value or "error" in value))


def _deliver_deep(data: bytes, receiver: Receiver) -> None:
    message = {}
    with suppress(ValueError, RecursionError):
        message = as_object(json.loads(cut_deep_nesting(data)))
    if "tools" in as_object(message.get("result")):
        # The tools that were cut are still past the limit on a definition, and will be left out.
        receiver.received(message, data)
    elif "method" not in message and isinstance(message.get("id"), int):
        receiver.failed(message["id"], OutcomeUnknownError("answered with JSON that is nested too deeply to read."))
    else:
        receiver.junk(data)


def _deliver_glued(text: str, receiver: Receiver) -> None:
    """A print without a newline puts junk on the same line as an answer, which its call still waits for."""
    decoder = json.JSONDecoder()
    messages, junk, taken = [], "", 0
    start = text.find("{") if '"jsonrpc"' in text else -1
    for _ in range(_GLUED_ATTEMPTS):
        if start < 0:
            break
        end = start + 1
        with suppress(ValueError, RecursionError):
            value, end = decoder.raw_decode(text, start)
            if _is_message(value):
                messages.append(text[start:end])
                junk, taken = junk + text[taken:start], end
        start = text.find("{", end)
    # Without the messages, which may hold a secret.
    if (junk := junk + text[taken:]).strip():
        receiver.junk(junk.encode())
    elif messages:
        receiver.malformed("Each message must be on a line of its own.")
    for message in messages:
        deliver(message.encode(), receiver)
