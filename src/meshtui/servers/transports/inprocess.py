"""A server object in this process, spoken to in frames like any other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.shared.memory import create_client_server_memory_streams
from mcp.shared.message import SessionMessage

from meshtui.errors import OutcomeUnknownError
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, Send, deliver
from meshtui.servers.transports.streams import bridge
from meshtui.values import compact


@asynccontextmanager
async def open_in_process(server: Server[Any] | MCPServer, receiver: Receiver) -> AsyncIterator[Send]:
    # The SDK has no public way to serve an MCPServer on a pair of streams.
    lowlevel = server._lowlevel_server if isinstance(server, MCPServer) else server

    def report_end(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            receiver.closed(f"stopped ({task.exception()!r})" if task.exception() else "stopped")

    async with create_client_server_memory_streams() as (client_streams, server_streams):
        serving = asyncio.create_task(lowlevel.run(*server_streams, lowlevel.create_initialization_options()))
        serving.add_done_callback(report_end)
        try:
            async with bridge(client_streams, receiver, partial(_take, receiver)) as send:
                yield send
        finally:
            serving.cancel()
            await asyncio.wait([serving])


def _take(receiver: Receiver, item: SessionMessage | Exception) -> None:
    if isinstance(item, Exception):
        receiver.tap.note(f"unreadable message ({type(item).__name__})", is_error=True)
        return
    request_id = getattr(item.message, "id", None)
    try:
        message = item.message.model_dump(by_alias=True, mode="json", exclude_unset=True)
        # Half a surrogate pair becomes the escape that it would be on a wire.
        data = compact(message).encode(errors="backslashreplace")
    except ValueError as error:
        if request_id is not None:
            receiver.failed(request_id, OutcomeUnknownError(f"gave an answer that is not JSON: {error}."))
        return
    if len(data) <= MAX_FRAME_BYTES:
        deliver(data, receiver)
    elif request_id is not None:
        receiver.failed(request_id, OutcomeUnknownError(f"{FRAME_TOO_LARGE}."))
