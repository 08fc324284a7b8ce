"""The five tools as an MCP server, for both protocol generations."""

from typing import Any

import mcp_types as types
from mcp.server import Server, ServerRequestContext

from meshtui.gateway.definitions import TOOLS
from meshtui.gateway.tools import AgentTools, instructions_for
from meshtui.mesh import Mesh
from meshtui.version import __version__


def build_server(mesh: Mesh) -> Server[Any]:
    listing = types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in TOOLS])

    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return listing

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        # The name is only a label: whatever a client calls itself, it is an agent.
        client = context.session.client_params
        agent = mesh.as_agent(client.client_info.name if client else "agent")
        answer = await AgentTools(agent).call(params.name, params.arguments or {})
        images = [types.ImageContent(data=image.data, mime_type=image.mime_type) for image in answer.images]
        return types.CallToolResult(content=[types.TextContent(text=answer.text), *images], is_error=answer.is_error)

    server: Server[Any] = Server(
        "meshtui",
        version=__version__,
        instructions=instructions_for(mesh),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    # The default is a tracing span around each request, which nothing here exports.
    server.middleware.clear()
    return server
