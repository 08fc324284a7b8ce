"""Run the official conformance suite's server scenarios against `meshtui serve --http`, on loopback.

sh tests/conformance/install.sh && python tests/conformance/server.py
"""

import asyncio
import re
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(CHECKOUT))

from tests.gateway.clients import http_gateway  # noqa: E402
from tests.support import Project  # noqa: E402

SUITE = CHECKOUT / ".tools" / "conformance" / "conformance"
OLD, NEW = "2025-11-25", "2026-07-28"
# The others need the suite's own fixture tools, resources and prompts, which a gateway does not offer.
SCENARIOS = [
    ("server-initialize", OLD),
    ("server-session-lifecycle", OLD),
    ("ping", OLD),
    ("tools-list", OLD),
    ("server-sse-multiple-streams", OLD),
    ("dns-rebinding-protection", OLD),
    ("tools-list", NEW),
    ("dns-rebinding-protection", NEW),
    ("caching", NEW),
    ("http-header-validation", NEW),
]


async def relay(port, token, client_reader, client_writer):
    """The suite cannot send a token, so this adds one to each request and leaves every other byte alone."""
    gateway_reader, gateway_writer = await asyncio.open_connection("127.0.0.1", port)

    async def requests():
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await client_reader.readuntil(b"\r\n\r\n"):
                gateway_writer.write(head[:-2] + f"Authorization: Bearer {token}\r\n\r\n".encode())
                if length := re.search(rb"(?im)^content-length: *(\d+)", head):
                    gateway_writer.write(await client_reader.readexactly(int(length[1])))
                elif re.search(rb"(?im)^transfer-encoding: *chunked", head):
                    gateway_writer.write(await client_reader.readuntil(b"0\r\n\r\n"))
        gateway_writer.close()

    async def responses():
        with suppress(ConnectionError):
            while data := await gateway_reader.read(65536):
                client_writer.write(data)
        client_writer.close()

    await asyncio.gather(requests(), responses())


async def count_failures(port, token):
    failures = 0
    async with await asyncio.start_server(partial(relay, port, token), "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp"
        for scenario, version in SCENARIOS:
            options = ["--url", url, "--scenario", scenario, "--spec-version", version]
            suite = await asyncio.create_subprocess_exec(
                SUITE, "server", *options, stdout=asyncio.subprocess.PIPE, stderr=asyncio.subprocess.STDOUT
            )
            output = (await suite.communicate())[0].decode()
            # A scenario that is skipped also exits with 0.
            summary = re.search(r"Passed: [1-9]\d*/\d+, 0 failed.*", output)
            passed = summary and suite.returncode == 0
            print(f"{scenario} ({version}): {summary[0] if passed else 'FAILED' + chr(10) + output}", flush=True)
            failures += not passed
    return failures


def main():
    if not SUITE.exists():
        sys.exit("The conformance suite is not installed. Run: sh tests/conformance/install.sh")
    with tempfile.TemporaryDirectory() as folder, http_gateway(Project(Path(folder)).root) as (url, token, _):
        failures = asyncio.run(count_failures(urlsplit(url).port, token))
    print(f"{len(SCENARIOS) - failures} of {len(SCENARIOS)} scenarios passed.")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
