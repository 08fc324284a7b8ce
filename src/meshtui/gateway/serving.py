"""A gateway's life, from start to end."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from meshtui.gateway.pipes import Pipes
from meshtui.gateway.stdio import StdioServer
from meshtui.gateway.tuning import tune_for_calls
from meshtui.mesh import Mesh
from meshtui.tap.agent import AgentRecord


@asynccontextmanager
async def running(mesh: Mesh, url: str | None = None) -> AsyncIterator[AgentRecord]:
    """Begin all that a gateway keeps going, without waiting for it. `url` is its own, if it serves HTTP."""
    mesh.start_gateway()
    record = AgentRecord(mesh.traffic, mesh.mask, url)
    tune_for_calls()
    try:
        yield record
    finally:
        await asyncio.to_thread(record.close)


async def serve_stdio(mesh: Mesh, pipes: Pipes) -> None:
    """Returns once the client has closed the gateway's stdin."""
    async with running(mesh) as record:
        server = StdioServer(mesh, pipes, record)
        try:
            async for line in pipes:
                server.receive(line)
        finally:
            await server.close()
    if pipes.failure:
        raise pipes.failure
