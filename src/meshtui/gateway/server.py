"""The five tools as a server of the SDK, which serves HTTP for both protocol generations."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import mcp_types as types
from mcp.server import Server, ServerRequestContext

from meshtui.gateway.definitions import TOOLS
from meshtui.gateway.tools import AgentTools, instructions_for
from meshtui.mesh import Mesh
from meshtui.version import __version__

T = TypeVar("T")

PRIVACY_KEY = "meshtui.privacy"


@dataclass
class Privacy:
    """In the scope of an HTTP request: whether its frames must stay out of Traffic."""

    is_private: bool = False


def build_server(mesh: Mesh) -> Server[Any]:
    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # The name is only a label: whatever a client calls itself, it is an agent.
        client = context.session.client_params
        agent = mesh.as_agent(client.client_info.name if client else "agent")
        privacy: Privacy = context.request.scope[PRIVACY_KEY] if context.request else Privacy()
        # Until a report says that the run is free of secrets.
        privacy.is_private = True
        answer = await AgentTools(agent).call(params.name, params.arguments or {})
        privacy.is_private = bool(answer.report and answer.report.has_secret)
        images = [types.ImageContent(data=image.data, mime_type=image.mime_type) for image in answer.images]
        return types.CallToolResult(content=[types.TextContent(text=answer.text), *images], is_error=answer.is_error)

    server: Server[Any] = Server(
        "meshtui",
        version=__version__,
        instructions=instructions_for(mesh),
        on_list_tools=_always(types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in TOOLS])),
        on_call_tool=call_tool,
        # Some clients ask for these whatever a server declares, and report a refusal as a fault.
        on_list_prompts=_always(types.ListPromptsResult(prompts=[])),
        on_list_resources=_always(types.ListResourcesResult(resources=[])),
        on_list_resource_templates=_always(types.ListResourceTemplatesResult(resource_templates=[])),
    )
    # The SDK's default middleware opens a tracing span for each request, and meshtui exports no traces.
    server.middleware.clear()
    return server


def _always(result: T) -> Callable[[object, object], Awaitable[T]]:
    async def handle(context: object, params: object) -> T:
        return result

    return handle
