"""The everything server's task and its questions, from the official TypeScript client through either gateway."""

import asyncio
import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.gateway.clients import http_gateway
from tests.interop.test_typescript_client import PACKAGES
from tests.support import MESHTUI, until

pytestmark = pytest.mark.interop

AGENT = Path(__file__).with_name("typescript_answerer.cjs")
SNIPPET = """\
form = await everything.trigger_elicitation_request()
report = await everything.simulate_research_query(topic="python", ambiguous=True)
["Ada" in str(form), report.splitlines()[0]]
"""


@pytest.fixture
def everything(project):
    command = [str(PACKAGES / ".bin" / "mcp-server-everything"), "stdio"]
    project.configure({"everything": {"command": command, "tools": {"trigger-elicitation-request": "read"}}})


def test_a_task_passes_in_strict_mode(project, everything):
    done = project.cli("--strict", "call", "everything", "simulate-research-query", "topic=tea")
    assert (done.returncode, done.stderr, done.stdout.splitlines()[0]) == (0, "", "# Research Report: tea")


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_client_answers_a_read_and_an_approved_task(project, everything, mesh, transport, mode, version):
    with ExitStack() as stack:
        target = {"command": [*MESHTUI, "-C", str(project.root), "serve"], "mode": mode, "code": SNIPPET}
        if transport == "http":
            target["url"], target["token"], _ = stack.enter_context(http_gateway(project.root))
        environment = {**os.environ, "NODE_PATH": str(PACKAGES)}
        agent = await asyncio.create_subprocess_exec(
            "node", AGENT, json.dumps(target), stdout=asyncio.subprocess.PIPE, env=environment
        )
        await until(lambda: mesh.proposals.pending() or agent.returncode is not None)
        for proposal in mesh.proposals.pending():
            assert (await mesh.proposals.approve(proposal.id)).proposal.state == "applied"
        seen = json.loads((await agent.communicate())[0])
    assert seen["report"].get("result") == [True, "# Research Report: python (snake)"], seen
    assert [message.partition(":")[0] for message in seen["asked"]] == ["The server everything asks"] * 2
    assert (seen["version"], seen["errors"], bool(seen["progress"])) == (version, [], True)
