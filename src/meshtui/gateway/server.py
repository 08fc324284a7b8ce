"""The five tools as a server of the SDK, which serves HTTP for both protocol generations."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import mcp_types as types
from mcp.server import Server, ServerRequestContext
from mcp.shared.exceptions import MCPError
from mcp.shared.message import ServerMessageMetadata
from msgspec import Struct
from pydantic import ValidationError

from meshtui.gateway.calling import ToolCall, elicitation_modes, may_hold_secret, refusal, result_of, serve_call
from meshtui.gateway.definitions import TOOLS
from meshtui.gateway.tools import instructions_for
from meshtui.mesh import Mesh
from meshtui.servers.protocol.questions import AgentClient
from meshtui.servers.protocol.versions import MODERN_VERSION
from meshtui.values import JsonObject
from meshtui.version import __version__

T = TypeVar("T")

PRIVACY_KEY = "meshtui.privacy"


class Privacy(Struct):
    """In the scope of an HTTP request: whether its frames must stay out of Traffic."""

    reasons: int = 0
    """A count, because the calls of a batch share one request."""


def build_server(mesh: Mesh) -> Server[Any]:
    tools = types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in TOOLS])

    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        # A client lists the tools long before it calls one, which leaves time for a server that must start again.
        mesh.servers.declare_elicitation(_client_of(context).modes)
        return tools

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        async def send_progress(progress: float, message: str) -> None:
            await context.session.report_progress(progress, message=message)

        privacy: Privacy = context.request.scope[PRIVACY_KEY] if context.request else Privacy()
        # The frames count as private until a report says that the run is free of secrets.
        privacy.reasons += 1
        handshake, sent = context.session.client_params, context.params or {}
        call = ToolCall(
            handshake.client_info.name if handshake else "agent",
            _client_of(context),
            params.name,
            params.arguments or {},
            sent.get("requestState"),
            sent.get("inputResponses"),
            send_progress if "progress_token" in (context.meta or {}) else None,
        )
        mesh.servers.declare_elicitation(call.client.modes)
        answer = await serve_call(mesh, call)
        privacy.reasons -= not may_hold_secret(call, answer)
        return (types.InputRequiredResult if answer.questions else types.CallToolResult).model_validate(
            result_of(answer)
        )

    server: Server[Any] = Server(
        "meshtui",
        version=__version__,
        instructions=instructions_for(mesh),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # Some clients ask for these whatever a server declares, and report a refusal as a fault.
        on_list_prompts=_always(types.ListPromptsResult(prompts=[])),
        on_list_resources=_always(types.ListResourcesResult(resources=[])),
        on_list_resource_templates=_always(types.ListResourceTemplatesResult(resource_templates=[])),
    )
    # The SDK's default middleware opens a tracing span for each request, and meshtui exports no traces.
    server.middleware.clear()
    return server


def _client_of(context: ServerRequestContext[Any]) -> AgentClient:
    async def ask(question: JsonObject) -> JsonObject:
        # The question travels in this request's stream, which is thus kept out of Traffic, as on stdio.
        if context.request:
            context.request.scope[PRIVACY_KEY].reasons += 1
        request = types.ElicitRequest.model_validate({"params": question})
        metadata = ServerMessageMetadata(related_request_id=context.request_id)
        try:
            result = await context.session.send_request(request, types.ElicitResult, metadata=metadata)
        except (MCPError, ValidationError) as error:
            raise refusal(str(error)) from error
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    declared = context.session.client_capabilities
    elicitation = declared and declared.elicitation and declared.elicitation.model_dump(exclude_none=True)
    modes = elicitation_modes({"elicitation": elicitation})
    if context.protocol_version == MODERN_VERSION:
        return AgentClient(None, modes, None)
    return AgentClient(context.request.headers.get("mcp-session-id") if context.request else None, modes, ask)


def _always(result: T) -> Callable[[object, object], Awaitable[T]]:
    async def handle(context: object, params: object) -> T:
        return result

    return handle
