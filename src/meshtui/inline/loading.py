"""Finds the server that `inline = "..."` or `openapi = "..."` names."""

import asyncio
import pkgutil
import sys
from importlib import import_module
from typing import Any

from meshtui.errors import MeshError, ServerError
from meshtui.text import did_you_mean
from meshtui.workspace.config.launch import Launch

BUNDLED = ("filesystem", "shell", "web", "state")
ENTRY_POINT_GROUP = "meshtui.servers"


async def load_server(launch: Launch) -> Any:
    """The SDK server object for these settings.

    Raises:
        ServerError: It cannot be found or made.
    """
    try:
        if launch.settings.openapi is not None:
            module = await asyncio.to_thread(import_module, "meshtui.inline.openapi.server")
            return await module.create(launch)
        return await asyncio.to_thread(_load_inline, launch)
    except MeshError as error:
        raise ServerError(str(error)) from error


def _load_inline(launch: Launch) -> Any:
    from mcp.server import Server
    from mcp.server.mcpserver import MCPServer

    name = launch.settings.inline or ""
    if name in BUNDLED:
        return import_module(f"meshtui.inline.{name}").create(launch)
    try:
        found = _import_own(name, launch) if ":" in name else _import_entry_point(name)
        server = found() if callable(found) else found
    except MeshError:
        raise
    except (Exception, SystemExit) as error:
        raise ServerError(
            f"cannot load the inline server {name}: {type(error).__name__}: {error}\n"
            "  Its module must be in the workspace's root folder, or installed beside meshtui."
        ) from error
    if not isinstance(server, Server | MCPServer):
        raise ServerError(
            f"{name} is of type {type(server).__name__}. Name an MCPServer, or a function that returns one."
        )
    return server


def _import_own(name: str, launch: Launch) -> Any:
    # Last on the path, so that a file in the workspace cannot stand in for a library that meshtui imports later.
    if str(launch.root) not in sys.path:
        sys.path.append(str(launch.root))
    module_name = name.partition(":")[0]
    return pkgutil.resolve_name(name.replace(module_name, module_name.removesuffix(".py"), 1))


def _import_entry_point(name: str) -> Any:
    from importlib.metadata import entry_points

    installed = entry_points(group=ENTRY_POINT_GROUP)
    if name in installed.names:
        return installed[name].load()
    known = [*BUNDLED, *sorted(installed.names)]
    raise ServerError(
        f"no inline server is named {name}.{did_you_mean(name, known)}\n"
        f"  Write one of {', '.join(known)}, or module:attribute."
    )
