"""The official TypeScript clients through the tap. The Python client is in tests/tap, as it needs no installing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.mocks import sdk_server
from tests.tap.taps import http_tap, stored, tapped

pytestmark = pytest.mark.interop

CLIENT = Path(__file__).with_name("typescript_tapped.cjs")
PACKAGES = Path(__file__).parents[2] / ".tools" / "node_modules"


def use(**target):
    environment = {**os.environ, "NODE_PATH": os.pathsep.join([str(PACKAGES), os.environ.get("NODE_PATH", "")])}
    return json.loads(subprocess.check_output(["node", CLIENT, json.dumps(target)], env=environment, timeout=120))


@pytest.mark.parametrize(
    ("transport", "generation"),
    [*((transport, mode) for transport in ("stdio", "http") for mode in (None, "legacy", "auto")), ("sse", None)],
)
def test_each_client_works_over_each_transport_and_generation(project, transport, generation):
    options = {"generation": generation, "tool": "add", "given": {"a": 1, "b": 2}}
    if transport == "stdio":
        seen = use(command=tapped(project, sys.executable, sdk_server.__file__), **options)
    else:
        with sdk_server.serve(transport) as url, http_tap(project, url) as address:
            seen = use(url=address, sse=transport == "sse", **options)
    request, *_, answer = stored(project, tool="add")
    assert (seen["text"], request.client, answer.request) == ("3", "typescript-client", request.number)
    assert ("2026-07-28" in request.text) == (generation == "auto")
    assert not stored(project, errors=True)


@pytest.mark.parametrize("generation", [None, "auto"])
def test_a_reference_server_answers_as_it_does_without_the_tap(project, generation):
    server = ["node", str(PACKAGES / "@modelcontextprotocol" / "server-everything" / "dist" / "index.js"), "stdio"]
    options = {"generation": generation, "tool": "echo", "given": {"message": "héllo"}}
    assert use(command=tapped(project, *server), **options) == use(command=server, **options)
    assert stored(project, method="stderr")
    assert not stored(project, errors=True)
