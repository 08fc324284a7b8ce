"""Tools that a program hands to a Mesh."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from meshtui.errors import UsageError


@dataclass(frozen=True)
class Provider:
    name: str
    server: Any
    """An `MCPServer`, or the SDK's low-level `Server`."""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name.strip() or not self.name.isprintable():
            raise UsageError(f"{self.name!r} cannot name a provider. Give a word, such as 'calc'.")


def mcp_tools(server: Any, name: str) -> Provider:
    """The tools of an MCP server in this process, under `name`.

    Raises:
        UsageError: `server` is not an `MCPServer` or a low-level `Server` of the MCP SDK.
    """
    # Imported here, because the SDK takes about a second to load and most commands need none of it.
    from mcp.server import Server
    from mcp.server.mcpserver import MCPServer

    if not isinstance(server, Server | MCPServer):
        raise UsageError(f"mcp_tools(server, name) needs an MCPServer first, but got a {type(server).__name__}.")
    return Provider(name, server)


def function_tools(
    name: str, functions: Iterable[Callable[..., Any]], *, read_only: Iterable[Callable[..., Any]] = ()
) -> Provider:
    """Typed Python functions as tools, under `name`. An agent's call is a write, unless to one in `read_only`.

    Raises:
        UsageError: A function has no name, shares its name, or takes what JSON cannot hold.
    """
    from meshtui.inline.functions import READ, FunctionServer

    reads = list(read_only)
    hints = {function: READ if function in reads else None for function in [*functions, *reads]}
    return Provider(name, FunctionServer(name, hints))
