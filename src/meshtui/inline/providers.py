"""Tools that a program hands to a Mesh."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Provider:
    name: str
    server: Any
    """An `MCPServer`, or the SDK's low-level `Server`."""


def mcp_tools(server: Any, name: str) -> Provider:
    """The tools of an MCP server in this process, under `name`."""
    return Provider(name, server)
