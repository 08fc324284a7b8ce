"""Adapts any of the SDK's transports, which are pairs of streams, to meshtui's."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter

from meshtui.servers.transports.base import Receiver, Send
from meshtui.values import JsonObject

# Without a handler the SDK's tracebacks would land on the terminal; the same failures reach the caller.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@asynccontextmanager
async def bridge(
    streams: tuple[Any, Any], receiver: Receiver, take: Callable[[SessionMessage | Exception], None]
) -> AsyncIterator[Send]:
    """`take` gets whatever the SDK's transport yields."""
    incoming, outgoing = streams
    queue: asyncio.Queue[SessionMessage] = asyncio.Queue()

    def send(message: JsonObject, data: bytes, headers: Mapping[str, str]) -> None:
        parsed = jsonrpc_message_adapter.validate_python(message, by_name=False)
        queue.put_nowait(SessionMessage(parsed, ClientMessageMetadata(headers=dict(headers))))

    async def read() -> None:
        try:
            async for item in incoming:
                take(item)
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
