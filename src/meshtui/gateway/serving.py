"""A gateway's life, from start to end."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from meshtui.gateway.pipes import Pipes
from meshtui.gateway.stdio import StdioServer
from meshtui.mesh import Mesh
from meshtui.tap.agent import AgentRecord

_OBJECTS_PER_COLLECTION = 10_000


@asynccontextmanager
async def running(mesh: Mesh, url: str | None = None) -> AsyncIterator[AgentRecord]:
    """Begin all that a gateway keeps going, without waiting for it. `url` is its own, if it serves HTTP."""
    mesh.start_gateway()
    record = AgentRecord(mesh.traffic, mesh.mask, url)
    # What has been loaded lasts as long as the process, so scanning it at each collection is wasted time.
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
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
