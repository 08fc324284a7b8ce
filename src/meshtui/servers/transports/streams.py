"""Adapts any of the SDK's transports, which are pairs of streams, to meshtui's."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter
from pydantic import ValidationError

from meshtui.errors import OutcomeUnknownError
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, Send, deliver
from meshtui.values import JsonObject, compact

# Without a handler the SDK's tracebacks would land on the terminal; the same failures reach the caller.
logging.getLogger("mcp").addHandler(logging.NullHandler())

Intercept = Callable[[SessionMessage | Exception], bool]
"""Says whether it has dealt with an incoming message, such as an error that the SDK made up."""


@asynccontextmanager
async def bridge(
    streams: tuple[Any, Any], receiver: Receiver, intercept: Intercept | None = None
) -> AsyncIterator[Send]:
    incoming, outgoing = streams
    queue: asyncio.Queue[SessionMessage] = asyncio.Queue()

    def send(message: JsonObject, data: bytes, headers: Mapping[str, str]) -> None:
        parsed = jsonrpc_message_adapter.validate_python(message, by_name=False)
        queue.put_nowait(SessionMessage(parsed, ClientMessageMetadata(headers=dict(headers))))

    async def read() -> None:
        try:
            async for item in incoming:
                if not (intercept and intercept(item)):
                    _take(item, receiver)
        except anyio.ClosedResourceError:
            pass
        receiver.closed("closed the connection")

    async def write() -> None:
        try:
            while True:
                await outgoing.send(await queue.get())
        except (anyio.BrokenResourceError, anyio.ClosedResourceError):
            receiver.closed("closed the connection")

    pumps = [asyncio.create_task(read()), asyncio.create_task(write())]
    try:
        yield send
    finally:
        for pump in pumps:
            pump.cancel()


def _take(item: SessionMessage | Exception, receiver: Receiver) -> None:
    if isinstance(item, ValidationError) and isinstance(text := item.errors()[0]["input"], str):
        # Text that the SDK's parser refused may still be readable.
        deliver(text.encode(errors="replace"), receiver)
    elif isinstance(item, Exception):
        receiver.tap.note(f"unreadable message ({type(item).__name__})", is_error=True)
    else:
        request_id = getattr(item.message, "id", None)
        try:
            message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
            data = compact(message).encode()
        except ValueError as error:
            if request_id is not None:
                receiver.failed(request_id, OutcomeUnknownError(f"gave an answer that is not JSON: {error}."))
            return
        if len(data) <= MAX_FRAME_BYTES:
            receiver.received(message, data)
        elif request_id is not None:
            receiver.failed(request_id, OutcomeUnknownError(f"{FRAME_TOO_LARGE}."))
