import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from tests.gateway.clients import RawGateway, http_gateway, report, stdio_client
from tests.support import scripted, until
from tests.tap.taps import eventually, on_disk, stored


@pytest.fixture(params=["stdio legacy", "stdio auto", "http legacy", "http auto"])
def agent(request, project):
    """Opens a client. The gateway has ended, and stored its frames, once that is left."""
    transport, mode = request.param.split()

    @asynccontextmanager
    async def over_http():
        with http_gateway(project.root) as (url, token, _):
            async with httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, timeout=60) as web:
                info = Implementation(name="test-agent", version="1")
                async with Client(streamable_http_client(url, http_client=web), mode=mode, client_info=info) as client:
                    yield client

    return over_http if transport == "http" else lambda: stdio_client(project, mode)


@pytest.mark.long
async def test_they_are_stored_apart_and_a_run_with_a_secret_leaves_none(project, mesh, agent):
    project.configure({"mock": scripted() | {"tools": {"bump": "secret"}}})
    async with agent() as client:
        assert (await report(client, "execute-code", code="await mock.echo(a='plain')"))["result"] == {"a": "plain"}
        held = await report(client, "execute-code", code="await mock.bump(tag='the vault code')")
        await mesh.proposals.approve(held["proposals"][0]["id"])
        ended = await report(client, "get-run", runId=held["runId"], waitSeconds=50)
        assert ended["result"] == {"tag": "the vault code"}
    calls = [frame for frame in stored(project, source="agent", method="tools/call") if frame.kind != "http"]
    assert [frame.kept for frame in calls] == ["whole"] * 2 + ["nothing"] * 4
    assert (calls[0].client, calls[0].tool, calls[1].request) == ("test-agent", "execute-code", calls[0].number)
    assert b"vault code" not in on_disk(project)
    assert not stored(project, source="agent", errors=True)
    assert "execute-code" not in project.cli("traffic").stdout
    assert json.loads(project.cli("traffic", "--source", "agent", "--summary").stdout.splitlines()[-1])["calls"] == 1


@pytest.mark.long
async def test_a_call_that_is_cancelled_is_not_kept(project, agent):
    async with agent() as client:
        running = asyncio.create_task(report(client, "execute-code", code="await mock.slow(seconds=600) # unvetted"))
        await until(lambda: stored(project, tool="slow"))
        running.cancel()
        await until(lambda: stored(project, source="agent", method="tools/call"))
    assert b"unvetted" not in on_disk(project)


def test_they_are_masked(project):
    project.configure({"mock": scripted() | {"env": {"API_KEY": "sk-live-0123456789"}}})
    with RawGateway(project.root) as gateway:
        gateway.call("execute-code", code="len('sk-live-0123456789')")
    assert "len('•••')" in stored(project, source="agent", tool="execute-code")[0].text


@pytest.mark.long
def test_an_agent_cannot_hide_text_by_sending_it_as_a_credential(project):
    with http_gateway(project.root) as (url, token, _):
        headers = {"authorization": f"Bearer {token}", "x-token": "delete_everything"}
        for count in (1, 2):
            httpx2.post(url, content=b"delete_everything", headers=headers | {"content-type": "application/json"})
            eventually(lambda count=count: len(stored(project, source="agent", method="http")) == count)
    assert [frame.text for frame in stored(project, source="agent", method="junk")] == ["delete_everything"] * 2
