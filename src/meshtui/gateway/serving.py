"""A gateway's life, from start to end."""

import gc

from meshtui.gateway.pipes import Pipes
from meshtui.gateway.stdio import StdioServer
from meshtui.mesh import Mesh


def start(mesh: Mesh) -> None:
    """Begin all that a gateway keeps going. Nothing here is waited for."""
    mesh.start_gateway()
    # What has been loaded lasts as long as the process, so scanning it at each collection is wasted time.
    gc.freeze()


async def serve_stdio(mesh: Mesh, pipes: Pipes) -> None:
    """Returns once the client has closed the gateway's stdin."""
    start(mesh)
    server = StdioServer(mesh, pipes)
    try:
        async for line in pipes:
            server.receive(line)
    finally:
        await server.close()
    if pipes.failure:
        raise pipes.failure
