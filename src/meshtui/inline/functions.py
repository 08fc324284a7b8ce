"""An MCP server made of Python functions, whose values and exceptions reach the caller as they are."""

import inspect
import typing
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError as SdkToolError
from mcp.server.mcpserver.tools import Tool
from mcp.server.mcpserver.utilities.func_metadata import FuncMetadata
from mcp.types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations
from pydantic import PydanticUserError

from meshtui.errors import MeshError, UsageError
from meshtui.values import JsonObject
from meshtui.version import __version__

READ = ToolAnnotations(read_only_hint=True)
LOCAL_READ = ToolAnnotations(read_only_hint=True, open_world_hint=False)
LOCAL_WRITE = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)

_KEYWORDS = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class FunctionServer(MCPServer):
    """A function that is not async runs in a thread."""

    def __init__(
        self, name: str, functions: Mapping[Callable[..., Any], ToolAnnotations | None], instructions: str | None = None
    ) -> None:
        tools: dict[str, Tool] = {}
        for function, annotations in functions.items():
            tool = _tool(function, annotations)
            if tools.setdefault(tool.name, tool) is not tool:
                raise UsageError(f"{name} has two functions named {tool.name}. Rename one.")
        super().__init__(
            name, instructions=instructions, version=__version__, tools=list(tools.values()), log_level=None
        )

    async def call_tool(
        self, name: str, arguments: JsonObject, context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        try:
            return await super().call_tool(name, arguments, context)
        except SdkToolError as error:
            # The SDK hides an exception's text from remote callers, and logs its traceback over the screen.
            return failure(_describe(error.__cause__ or error))
        except SystemExit as error:
            return failure(_describe(error))


def failure(message: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(type="text", text=message)], is_error=True)


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, MeshError | SdkToolError) else f"{type(error).__name__}: {error}"


class _Exact(FuncMetadata):
    def pre_parse_json(self, data: JsonObject) -> JsonObject:
        """The SDK would turn the text "[1]" into a list wherever a parameter takes both."""
        return data


def _is_content(hint: Any) -> bool:
    """Whether this names the SDK's own results, such as an image."""
    from_sdk = getattr(hint, "__module__", "").partition(".")[0] in ("mcp", "mcp_types")
    return from_sdk or any(map(_is_content, typing.get_args(hint)))


def _tool(function: Callable[..., Any], annotations: ToolAnnotations | None) -> Tool:
    name = getattr(function, "__name__", "")
    if not callable(function) or not name.isidentifier():
        raise UsageError(f"{function!r} cannot be a tool, because it has no name. Write it with def.")
    try:
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in _KEYWORDS:
                raise TypeError(f"its parameter {parameter.name} is {parameter.kind.description}")
        make = partial(Tool.from_function, function, description=inspect.getdoc(function), annotations=annotations)
        try:
            tool = make()
        except PydanticUserError:
            # A return type with no schema, such as a list of typing.TypedDict before Python 3.12, becomes Any.
            tool = make(structured_output=False)
        made = tool.fn_metadata
        returned = typing.get_type_hints(function, include_extras=True).get("return", Any)
        if made.wrap_output:
            # Without the SDK's {"result": ...} wrapper, inside which a string that looks like JSON would be parsed.
            tool.fn_metadata = _Exact(arg_model=made.arg_model, output_model=returned)
        elif made.output_model is None and not _is_content(returned):
            # With no schema, the SDK would send 3 as text, and a list of one as its item.
            tool.fn_metadata = _Exact(arg_model=made.arg_model, output_model=Any)
        else:
            tool.fn_metadata = _Exact(**dict(made))
    except Exception as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise UsageError(
            f"{name} cannot be a tool: {reason}.\n  Give it keyword parameters, of types that JSON can hold."
        ) from error
    return tool
