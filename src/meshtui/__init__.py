"""meshtui's public Python API. All else in the package is internal."""

from importlib import import_module
from typing import TYPE_CHECKING

from meshtui.version import __version__

if TYPE_CHECKING:
    from meshtui.errors import MeshError, ToolError
    from meshtui.inline.providers import function_tools, mcp_tools
    from meshtui.mesh import ApprovalRequiredError, Mesh
    from meshtui.runs.records import RunReport

__all__ = [
    "ApprovalRequiredError",
    "Mesh",
    "MeshError",
    "RunReport",
    "ToolError",
    "__version__",
    "function_tools",
    "mcp_tools",
]

# Imported on first use, so that `meshtui --help` loads none of the core.
_HOMES = {
    "ApprovalRequiredError": "mesh",
    "Mesh": "mesh",
    "MeshError": "errors",
    "RunReport": "runs.records",
    "ToolError": "errors",
    "function_tools": "inline.providers",
    "mcp_tools": "inline.providers",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'meshtui' has no attribute {name!r}")
    return getattr(import_module(f"meshtui.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
