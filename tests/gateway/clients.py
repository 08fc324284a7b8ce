"""Ways to reach a real gateway process."""

import json
import os
import re
import subprocess
from contextlib import contextmanager

from mcp import Client, StdioServerParameters
from mcp_types import Implementation

from tests.support import MESHTUI


def stdio_client(project, mode="auto"):
    command, *arguments = [*MESHTUI, "-C", str(project.root), "serve"]
    launch = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
    return Client(launch, mode=mode, cache=None, client_info=Implementation(name="test-agent", version="1"))


async def report(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return json.loads(result.content[0].text)


@contextmanager
def http_gateway(root):
    """Gives its URL, its token and its process."""
    command = [*MESHTUI, "-C", str(root), "serve", "--http", "0"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, encoding="utf-8") as process:
        try:
            banner = process.stderr.readline() + process.stderr.readline()
            found = re.fullmatch(r"Serving on (\S+)\nAuthorization: Bearer (\S+)\n", banner)
            assert found, banner
            yield found[1], found[2], process
        finally:
            process.terminate()


class RawGateway:
    """A gateway spoken to line by line, so that a test can kill it or misbehave."""

    def __init__(self, root):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([*MESHTUI, "-C", str(root), "serve"], encoding="utf-8", **pipes)
        self._last_id = 0

    def __enter__(self):
        info = {"name": "raw", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=info)
        self.send(method="notifications/initialized")
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.__exit__(*exception)

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def request(self, method, **params):
        self._last_id += 1
        self.send(id=self._last_id, method=method, params=params)
        while (reply := json.loads(self.process.stdout.readline())).get("id") != self._last_id:
            pass
        return reply["result"]

    def call(self, name, **arguments):
        return self.request("tools/call", name=name, arguments=arguments)["content"][0]["text"]
