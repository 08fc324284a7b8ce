"""The MCP server whose tools are an API's operations."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any
from urllib.parse import quote, unquote

import httpx2
from mcp import types
from mcp.server import Server
from mcp.server.context import ServerRequestContext
from mcp.shared.exceptions import MCPError

from meshtui.errors import ConfigError, ToolError
from meshtui.inline.folders import Folders
from meshtui.inline.functions import failure
from meshtui.inline.openapi.bases import shown
from meshtui.inline.openapi.encoding import encode
from meshtui.inline.openapi.operations import Operation, read_operations
from meshtui.inline.openapi.origin import load_spec, make_client, send
from meshtui.inline.openapi.results import describe_failure, result_of
from meshtui.network.errors import cause_of
from meshtui.network.headers import headers_to_send
from meshtui.network.transport import describe
from meshtui.text import clip
from meshtui.values import UPLOADS_KEY, Json, JsonObject, as_object, as_text
from meshtui.workspace.config.launch import Launch

PAGE_SIZE = 50
"""A page of tools is encoded on the event loop, so a large API is listed in parts."""

_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.LocalProtocolError)
_GATEWAY_LOST_TRACK = (502, 504)

_Context = ServerRequestContext[httpx2.AsyncClient]


async def create(launch: Launch) -> Server[httpx2.AsyncClient]:
    spec, bases = await load_spec(launch)
    operations = await asyncio.to_thread(read_operations, spec, launch.settings.headers, bases)
    if not operations:
        raise ConfigError("the spec has no operations under `paths`.")
    api = _Api(launch, bases.main, operations)
    info = as_object(spec.root.get("info"))
    return _ApiServer(
        api,
        as_text(info.get("title")) or "openapi",
        version=str(info.get("version", "")),
        instructions="A call gives `status` and `body`. Where it gives `next`, pass that to the tool for the next page."
        f"\n\n{clip(as_text(info.get('description')), 1000)}".strip(),
        lifespan=_lifespan,
        on_list_tools=api.list_tools,
        on_call_tool=api.call_tool,
    )


class _ApiServer(Server[httpx2.AsyncClient]):
    def __init__(self, api: "_Api", name: str, **options: Any) -> None:
        super().__init__(name, **options)
        self.uploads = api.uploads
        """What a held call is bound to, beside its arguments."""


@asynccontextmanager
async def _lifespan(server: Server[Any]) -> AsyncIterator[httpx2.AsyncClient]:
    async with make_client() as client:
        yield client


class _Api:
    def __init__(self, launch: Launch, base: httpx2.URL, operations: dict[str, Operation]) -> None:
        self._base = base
        self._operations = operations
        self._headers = headers_to_send(launch.settings.headers)
        self._folders = Folders(launch)

    async def list_tools(self, context: _Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        start = int(params.cursor) if params and params.cursor else 0
        end = start + PAGE_SIZE
        return types.ListToolsResult(
            tools=[_tool(operation) for operation in list(self._operations.values())[start:end]],
            next_cursor=str(end) if end < len(self._operations) else None,
        )

    def uploads(self, name: str, arguments: JsonObject) -> dict[str, str] | None:
        """The digests of the files that a call would send now, or None for an operation that takes no file."""
        operation = self._operations[name]
        if not (operation.body and (operation.body.encoding == "file" or operation.body.files)):
            return None
        try:
            return encode(operation, arguments, self._folders).uploads
        except (ToolError, OSError, ValueError):
            # The call would fail, and so send nothing.
            return {}

    async def call_tool(self, context: _Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in self._operations:
            return failure(f"No operation is named {params.name}.")
        operation, arguments, client = self._operations[params.name], params.arguments or {}, context.lifespan_context
        approved = as_object(params.meta).get(UPLOADS_KEY)
        try:
            request = await asyncio.to_thread(self._request, client, operation, arguments, approved)
        except (ToolError, OSError, ValueError, httpx2.InvalidURL) as error:
            return failure(f"{error} Nothing was sent.")
        try:
            return await self._exchange(client, request, operation, arguments)
        except ToolError as error:
            return failure(str(error))
        except _NOT_SENT as error:
            cause = describe(error, "Check base_url.")
            return failure(f"{shown(operation.base or self._base)} cannot be reached: {cause}")
        except httpx2.HTTPError as error:
            return _unanswered(operation, f"{shown(request.url)} gave no whole answer: {cause_of(error)}")

    def _request(
        self, client: httpx2.AsyncClient, operation: Operation, arguments: JsonObject, approved: Json
    ) -> httpx2.Request:
        if operation.problem:
            raise ToolError(operation.problem)
        encoded = encode(operation, arguments, self._folders)
        if approved is not None and encoded.uploads != approved:
            raise ToolError("A file that it uploads has changed since it was approved.")
        self._check_route(operation, unquote(encoded.path))
        base = operation.base or self._base
        prefix, _, base_query = base.raw_path.decode().partition("?")
        query = "&".join(filter(None, [base_query, encoded.query]))
        target = quote(f"{prefix.rstrip('/')}{encoded.path}{'?' * bool(query)}{query}", safe="%/?&=:;,@!$'()*+[]")
        headers = httpx2.Headers(encoded.headers)
        cookies = [headers["cookie"]] if "cookie" in headers else []
        headers.update(self._headers)
        if cookies and cookies != [headers["cookie"]]:
            headers["cookie"] = "; ".join([headers["cookie"], *cookies])
        url = base.copy_with(raw_path=target.encode())
        return client.build_request(operation.method, url, headers=headers, **encoded.payload)

    def _check_route(self, operation: Operation, path: str) -> None:
        """Rules are by tool, so `get_user(id="1/keys")` must not do the work of `get_user_keys(id=1)`."""
        for other in self._operations.values():
            rival = other.method == operation.method and other.specificity > operation.specificity
            if rival and other.route.fullmatch(path):
                raise ToolError(f"These arguments make the path {path}, which belongs to {other.name}. Call that.")

    async def _exchange(
        self, client: httpx2.AsyncClient, request: httpx2.Request, operation: Operation, arguments: JsonObject
    ) -> types.CallToolResult:
        async with aclosing(await send(client, request, follow=operation.is_read)) as response:
            if response.status_code in _GATEWAY_LOST_TRACK:
                return _unanswered(operation, await describe_failure(response))
            if response.is_error:
                return failure(await describe_failure(response))
            if response.next_request and (operation.is_read or response.status_code not in (302, 303)):
                return failure(f"HTTP {response.status_code}, not followed to {response.headers['location']}")
            try:
                result = await result_of(operation, arguments, response, self._folders)
            except (ToolError, OSError) as error:
                problem = f"The API answered {response.status_code}, but its response was not kept. {error}"
                if operation.is_read:
                    return failure(problem)
                # The write was done. Reporting it as failed would invite a second one.
                result = {"status": response.status_code, "body": problem}
        return types.CallToolResult(content=[], structured_content=result)


def _tool(operation: Operation) -> types.Tool:
    return types.Tool(
        name=operation.name,
        description=operation.description,
        input_schema=operation.input_schema,
        output_schema=operation.output_schema,
        annotations=types.ToolAnnotations(read_only_hint=operation.is_read, open_world_hint=True),
    )


def _unanswered(operation: Operation, message: str) -> types.CallToolResult:
    if operation.is_read:
        return failure(message)
    raise MCPError(types.INTERNAL_ERROR, f"{message}\n  The API may have acted on it.", {"outcomeUnknown": True})
