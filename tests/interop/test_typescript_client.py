import asyncio
import json
import os
from pathlib import Path

import pytest

from tests.gateway.clients import http_gateway
from tests.support import MESHTUI, until

pytestmark = pytest.mark.interop

AGENT = Path(__file__).with_name("typescript_agent.cjs")
PACKAGES = Path(__file__).parents[2] / ".tools" / "node_modules"


async def drive(project, mesh, **target):
    environment = {**os.environ, "NODE_PATH": str(PACKAGES)}
    agent = await asyncio.create_subprocess_exec(
        "node", AGENT, json.dumps(target), stdout=asyncio.subprocess.PIPE, env=environment
    )
    await until(lambda: mesh.proposals.pending() or agent.returncode is not None)
    [proposal] = mesh.proposals.pending()
    assert (proposal.agent, project.writes) == ("typescript-agent", [])
    await mesh.proposals.approve(proposal.id)
    seen = json.loads((await agent.communicate())[0])
    assert (len(seen["tools"]), "mock.bump" in seen["found"], "def bump" in seen["api"]) == (5, True, True)
    assert (seen["failed"]["isError"], seen["pictured"]["content"][1]["type"]) == (True, "image")
    assert (seen["held"]["status"], seen["ended"]["result"], project.writes) == ("pending", {"n": 1}, [{"n": 1}])


async def test_the_typescript_client_works_through_a_reviewed_write_on_stdio(project, mesh):
    await drive(project, mesh, command=[*MESHTUI, "-C", str(project.root), "serve"])


async def test_the_typescript_client_works_through_a_reviewed_write_on_http(project, mesh):
    with http_gateway(project.root) as (url, token, _):
        await drive(project, mesh, url=url, token=token)
