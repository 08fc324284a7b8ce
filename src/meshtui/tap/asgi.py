"""Watching the bytes of every exchange that an ASGI app serves."""

import itertools
import json
import math
import time
from collections.abc import Callable, Iterable

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meshtui.tap.chunks import Chunk, ChunkKind, ChunkListener

FAILURE_KEY = "meshtui.failure"
"""In the scope: why the app could not finish the exchange."""
CLIENT_LEFT = "The client hung up before the answer came."


def watched(app: ASGIApp, listener_for: Callable[[Scope], ChunkListener]) -> ASGIApp:
    numbers = itertools.count(1)

    async def watch(scope: Scope, receive: Receive, send: Send) -> None:
        number, listener, is_complete = next(numbers), listener_for(scope), False
        bytes_due = math.inf

        def tell(kind: ChunkKind, data: bytes) -> None:
            listener(Chunk(time.time(), kind, data, number))

        async def watch_receive() -> Message:
            message = await receive()
            if message["type"] == "http.request":
                if body := message.get("body"):
                    tell("client", body)
                if not message.get("more_body"):
                    tell("client", b"")
            return message

        async def watch_send(message: Message) -> None:
            nonlocal is_complete, bytes_due
            if message["type"] == "http.response.start":
                tell("response", _head(str(message["status"]), b"", message.get("headers", ())))
                lengths = (value for name, value in message.get("headers", ()) if name.lower() == b"content-length")
                bytes_due = next((int(value) for value in lengths if value.isdigit()), math.inf)
            else:
                if body := message.get("body"):
                    tell("server", body)
                    bytes_due -= len(body)
                # A client that has all that was announced may hang up before the app has said that it is done.
                is_complete = bytes_due <= 0 or not message.get("more_body")
            await send(message)

        tell("request", _head(scope["method"], target_of(scope), scope["headers"]))
        try:
            await app(scope, watch_receive, watch_send)
        finally:
            tell("end", scope.get(FAILURE_KEY, "" if is_complete else CLIENT_LEFT).encode(errors="replace"))

    return watch


def target_of(scope: Scope) -> bytes:
    """The path and the query, as the client wrote them."""
    return bytes(scope["raw_path"] + (b"?" + scope["query_string"] if scope["query_string"] else b""))


def _head(first: str, target: bytes, headers: Iterable[tuple[bytes, bytes]]) -> bytes:
    pairs = [(name.decode("latin-1").lower(), value.decode("latin-1")) for name, value in headers]
    return json.dumps([first, target.decode("latin-1"), pairs]).encode()
