"""A gateway's life, from start to end."""

import asyncio
import gc
import importlib
from typing import TYPE_CHECKING, Any, cast

from meshtui.gateway.pipes import Pipes
from meshtui.mesh import Mesh

if TYPE_CHECKING:
    from mcp.server import Server


async def start(mesh: Mesh) -> "Server[Any]":
    """Start the upstream servers, and load the SDK while they come up."""
    # Loading makes many objects and no garbage, so collecting meanwhile, or scanning them later, is wasted time.
    gc.disable()
    try:
        mesh.core.recorder.source = "gateway"
        mesh.core.keep_up()
        mesh.core.runner.adopt_ownerless()
        mesh.core.services.sandbox.warm_up()
        await asyncio.to_thread(importlib.import_module, "mcp")
        from meshtui.gateway.server import build_server

        return build_server(mesh)
    finally:
        gc.freeze()
        gc.enable()


async def serve_stdio(mesh: Mesh, pipes: Pipes) -> None:
    """Returns once the client has closed the gateway's stdin."""
    server = await start(mesh)
    from mcp.server.stdio import stdio_server

    async with stdio_server(cast(Any, pipes), cast(Any, pipes)) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
    if pipes.failure:
        raise pipes.failure
