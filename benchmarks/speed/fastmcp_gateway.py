"""FastMCP's CodeMode in front of the servers in its one JSON argument, with their connections kept open."""

import asyncio
import json
import sys
from contextlib import AsyncExitStack

from fastmcp import Client, FastMCP
from fastmcp.client.transports import StdioTransport
from fastmcp.experimental.transforms.code_mode import CodeMode
from fastmcp.server import create_proxy


async def main() -> None:
    gateway = FastMCP("codemode", transforms=[CodeMode(max_tool_calls=None)])
    async with AsyncExitStack() as stack:
        for name, (program, *arguments) in json.loads(sys.argv[1]).items():
            client = await stack.enter_async_context(Client(StdioTransport(program, arguments)))
            gateway.mount(create_proxy(client), namespace=name)
        await gateway.run_async(show_banner=False)


asyncio.run(main())
