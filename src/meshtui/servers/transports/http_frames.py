"""Reads the frames in HTTP responses with the parser that every transport uses.

The SDK's own parser loses an answer for one stray byte. So the SDK gets no frame, only what it needs to run the
transport: event ids, retry times, the SSE endpoint, and an empty result as the sign that a request has its answer.
"""

import asyncio
from collections.abc import AsyncIterator

import httpx2

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, deliver
from meshtui.text import one_line
from meshtui.values import JsonObject

_ANSWERED = '{"jsonrpc":"2.0","id":0,"result":{}}'
_EVENT_BACKSTOP = 2 * MAX_FRAME_BYTES
"""Each line of an event stream is limited as it arrives. This second limit stops an event that has many lines."""


class FrameTooLargeError(httpx2.ReadError):
    pass


def is_event_stream(response: httpx2.Response) -> bool:
    return _content_type(response).startswith("text/event-stream")


def delivering(
    response: httpx2.Response, receiver: Receiver, request_id: int | None, is_open: asyncio.Event
) -> httpx2.Response:
    """A response for the SDK. Reading it hands the frames of the real one to `receiver`, once `is_open` is set."""
    is_json = request_id is not None and _content_type(response).startswith("application/json")
    if not (is_json or is_event_stream(response)):
        return response
    headers = httpx2.Headers(response.headers)
    for name in ("content-encoding", "content-length"):
        headers.pop(name, None)
    frames = _Frames(response, _Exchange(receiver, request_id), is_open)
    return httpx2.Response(response.status_code, headers=headers, stream=frames, request=response.request)


def _content_type(response: httpx2.Response) -> str:
    return str(response.headers.get("content-type", "")).lower()


class _Exchange:
    """The receiver for one response, which notices the answer to the request that it belongs to."""

    def __init__(self, receiver: Receiver, request_id: int | None) -> None:
        self.tap = receiver.tap
        self.read_nothing = False
        self.request_id = request_id
        """None for a stream that a GET opened, where any answer may come."""
        self.is_answered = False
        self._receiver = receiver

    def received(self, message: JsonObject, data: bytes) -> None:
        if not isinstance(message.get("method"), str):
            if self.request_id is not None and not str(message.get("id")).isdecimal():
                # A server that could not read the id still answers this very request.
                message = message | {"id": self.request_id}
            self.is_answered |= self.request_id is None or str(message["id"]) == str(self.request_id)
        self._receiver.received(message, data)

    def junk(self, data: bytes) -> None:
        if self.request_id is None:
            self._receiver.junk(data)
        else:
            # It is not logged, since it may be the broken answer to a call with a secret.
            self.malformed("The body or event of an HTTP response must be one JSON-RPC message.")

    def malformed(self, violation: str) -> None:
        self._receiver.malformed(violation)

    def failed(self, request_id: int | str, error: ServerError) -> None:
        self.is_answered = True
        self._receiver.failed(request_id, error)

    def closed(self, reason: str) -> None:
        self._receiver.closed(reason)


class _Frames(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, exchange: _Exchange, is_open: asyncio.Event) -> None:
        self._response = response
        self._exchange = exchange
        self._is_open = is_open

    async def __aiter__(self) -> AsyncIterator[bytes]:
        if not is_event_stream(self._response):
            await self._read_body()
            yield _ANSWERED.encode()
            return
        if (self._response.charset_encoding or "utf-8").lower() == "utf-8":
            # An event stream may start with a byte order mark.
            self._response.encoding = "utf-8-sig"
        async for event in httpx2.EventSource(self._response, max_event_size=_EVENT_BACKSTOP):
            yield await self._read_event(event)

    async def aclose(self) -> None:
        await self._response.aclose()

    async def _read_body(self) -> None:
        body = bytearray()
        async for chunk in self._response.aiter_bytes():
            body += chunk
            if len(body) > MAX_FRAME_BYTES:
                raise FrameTooLargeError(FRAME_TOO_LARGE)
        exchange = self._exchange
        deliver(bytes(body), exchange)
        if not exchange.is_answered and exchange.request_id is not None:
            shown = one_line(body[:2000].decode(errors="replace"), 200) or "an empty body"
            exchange.failed(exchange.request_id, OutcomeUnknownError(f"gave no usable answer: {shown}"))

    async def _read_event(self, event: httpx2.ServerSentEvent) -> bytes:
        lines = [f"id: {event.id}"] * bool(event.id) + [f"retry: {event.retry}"] * (event.retry is not None)
        if event.event == "endpoint":
            lines += ["event: endpoint", *(f"data: {line}" for line in event.data.split("\n"))]
        elif event.event == "message" and event.data.strip():
            await self._is_open.wait()
            self._exchange.is_answered = False
            deliver(event.data.encode(errors="replace"), self._exchange)
            lines += [f"data: {_ANSWERED}"] * self._exchange.is_answered
        return "\n".join([*lines, "\n"]).encode(errors="replace")
