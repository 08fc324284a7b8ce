"""A server object in this process, spoken to in frames like any other."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from mcp.server import Server
from mcp.server.mcpserver import MCPServer
from mcp.shared.memory import create_client_server_memory_streams

from meshtui.servers.transports.base import Receiver, Send
from meshtui.servers.transports.streams import bridge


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
            async with bridge(client_streams, receiver) as send:
                yield send
        finally:
            serving.cancel()
            await asyncio.wait([serving])
