"""Adapts any of the SDK's transports, which are pairs of streams, to meshtui's."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
from mcp.shared.message import ClientMessageMetadata, SessionMessage
from mcp_types import jsonrpc_message_adapter

from meshtui.servers.transport import Receiver, Send
from meshtui.values import JsonObject, compact

Intercept = Callable[[SessionMessage], bool]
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
                if isinstance(item, Exception):
                    receiver.tap.note(f"unreadable message: {item}", is_error=True)
                elif not (intercept and intercept(item)):
                    message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
                    receiver.received(message, compact(message).encode())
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
