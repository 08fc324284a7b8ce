"""A server built on the SDK that uses the whole protocol. Run as a script it serves stdio; `serve` gives the rest."""

import asyncio
import socket
import threading
import warnings
from contextlib import contextmanager
from typing import Annotated

import anyio
from mcp.server.mcpserver import (
    Context,
    Elicit,
    ElicitationResult,
    Image,
    ListRoots,
    MCPServer,
    Resolve,
    Sample,
)
from mcp.shared.message import SessionMessage
from mcp_types import (
    Completion,
    CreateMessageResult,
    ListRootsResult,
    SamplingMessage,
    TextContent,
    jsonrpc_message_adapter,
)
from pydantic import BaseModel

PICTURE = b"\x89PNG\r\n\x1a\n\x00\xff"


class Order(BaseModel):
    dish: str
    size: str = "small"


def ask_order():
    return Elicit("What would you like?", Order)


def ask_model():
    return Sample([SamplingMessage(role="user", content=TextContent(type="text", text="A colour?"))], max_tokens=9)


def ask_roots():
    return ListRoots()


def build():
    server = MCPServer("kitchen", version="1.2", instructions="Ask for soup.", log_level=None)
    state = {"count": 0, "waiting": 0, "cancelled": 0, "arrived": 0}

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    @server.tool()
    def read_state(key: str) -> int:
        return state[key]

    @server.tool()
    async def meet(party: int) -> str:
        """Answers only once that many calls are open at the same time."""
        state["arrived"] += 1
        while state["arrived"] % party:
            await anyio.sleep(0.01)
        return "met"

    @server.tool()
    async def wait_for_ever() -> str:
        state["waiting"] += 1
        try:
            await anyio.sleep_forever()
        finally:
            state["cancelled"] += 1

    @server.tool()
    async def work(ctx: Context) -> str:
        for step in (1, 2):
            await ctx.report_progress(step, 2, f"step {step}")
        with warnings.catch_warnings(action="ignore"):
            await ctx.error("the pot boiled over")
        return "done"

    @server.tool()
    async def grow(name: str, ctx: Context) -> str:
        server.add_tool(lambda: "new", name=name)
        if ctx.protocol_version == "2026-07-28":
            await ctx.notify_tools_changed()
        else:
            await ctx.session.send_tool_list_changed()
        return "grown"

    @server.tool()
    def order(answer: Annotated[ElicitationResult[Order], Resolve(ask_order)]) -> str:
        return f"{answer.data.size} {answer.data.dish}" if answer.action == "accept" else answer.action

    @server.tool()
    def colour(answer: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
        return answer.content.text

    @server.tool()
    def roots(answer: Annotated[ListRootsResult, Resolve(ask_roots)]) -> list[str]:
        return [str(root.uri) for root in answer.roots]

    @server.tool()
    def photo() -> Image:
        return Image(data=PICTURE, format="png")

    @server.resource("menu://today", description="What is on.")
    def menu() -> str:
        return "soup\nbread"

    @server.resource("menu://photo", mime_type="image/png")
    def menu_photo() -> bytes:
        return PICTURE

    @server.resource("recipe://book/{dish}")
    def recipe(dish: str) -> str:
        return f"How to make {dish}"

    @server.prompt(description="Asks for a review.")
    def review(dish: str, tone: str = "kind") -> str:
        return f"Write a {tone} review of {dish}"

    @server.completion()
    async def complete(ref, argument, context):
        return Completion(values=[dish for dish in ("soup", "souffle", "bread") if dish.startswith(argument.value)])

    return server


def websocket_app(server):
    async def app(scope, receive, send):
        if scope["type"] != "websocket":
            return
        await receive()
        await send({"type": "websocket.accept", "subprotocol": "mcp"})
        to_server, incoming = anyio.create_memory_object_stream(100)
        outgoing, from_server = anyio.create_memory_object_stream(100)

        async def write():
            async for item in from_server:
                text = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                await send({"type": "websocket.send", "text": text})

        lowlevel = server._lowlevel_server
        async with to_server, from_server, anyio.create_task_group() as group:
            group.start_soon(lowlevel.run, incoming, outgoing, lowlevel.create_initialization_options())
            group.start_soon(write)
            while text := (await receive()).get("text"):
                await to_server.send(SessionMessage(jsonrpc_message_adapter.validate_json(text)))
            group.cancel_scope.cancel()

    return app


@contextmanager
def serve(transport):
    """Serve on loopback, in a thread, and give the URL."""
    import uvicorn

    server = build()
    app, address = {
        "http": (server.streamable_http_app, "http://127.0.0.1:{}/mcp"),
        "sse": (server.sse_app, "http://127.0.0.1:{}/sse"),
        "websocket": (lambda: websocket_app(server), "ws://127.0.0.1:{}/"),
    }[transport]
    config = uvicorn.Config(app(), log_config=None, ws="websockets-sansio", timeout_graceful_shutdown=1)
    host = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=lambda: asyncio.run(host.serve([listener])), daemon=True)
        thread.start()
        try:
            yield address.format(listener.getsockname()[1])
        finally:
            host.should_exit = True
            thread.join(30)


if __name__ == "__main__":
    build().run()
