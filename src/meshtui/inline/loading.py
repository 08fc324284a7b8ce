"""Finds the server that `inline = "..."` names."""

import asyncio
import pkgutil
from typing import Any

from meshtui.errors import ServerError
from meshtui.workspace.launch import Launch


async def load_server(launch: Launch) -> Any:
    """The SDK server object that `module:attribute` names."""
    name = launch.settings.inline or ""
    try:
        return await asyncio.to_thread(pkgutil.resolve_name, name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ServerError(f"cannot load the inline server {name}: {error}.") from error
