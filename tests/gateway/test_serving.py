import json
import socket
import tomllib
from pathlib import Path

import httpx2
import psutil
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.gateway.clients import RawGateway, http_gateway, report, stdio_client
from tests.support import core_of, scripted, until

FIVE = ["discover-tools", "get-tool-apis", "execute-code", "get-run", "add-augmentation"]
PIXEL = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}


@pytest.mark.long
@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_the_official_client_works_through_a_reviewed_write(project, mesh, mode, version):
    async with stdio_client(project, mode) as client:
        assert (client.protocol_version, "get-tool-apis" in client.instructions) == (version, True)
        assert [tool.name for tool in (await client.list_tools()).tools] == FIVE
        assert "mock.bump" in (await client.call_tool("discover-tools", {"query": "bump"})).content[0].text
        assert "def bump" in (await client.call_tool("get-tool-apis", {"toolNames": ["mock.bump"]})).content[0].text

        failed = await client.call_tool("execute-code", {"code": "1 / 0"})
        assert (failed.is_error, failed.structured_content, len(failed.content)) == (True, None, 1)
        pictured = await client.call_tool(
            "execute-code", {"code": f"await mock.reply(result={{'content': [{PIXEL}]}})"}
        )
        assert (pictured.content[1].type, pictured.content[1].data) == ("image", PIXEL["data"])

        held = await report(client, "execute-code", code="await mock.bump(n=1)", reason="to count")
        [proposal] = mesh.proposals.pending()
        assert (held["status"], proposal.agent, proposal.request.reason) == ("pending", "test-agent", "to count")
        assert not (await mesh.proposals.approve(proposal.id)).took_over
        assert (await report(client, "get-run", runId=held["runId"], waitSeconds=60))["result"] == {"n": 1}
    assert project.writes == [{"n": 1}]


def test_it_lists_briefly_before_servers_are_up_and_leaves_nothing_when_stdin_closes(project):
    project.configure({"late": scripted(delay=600)})
    with RawGateway(project.root) as gateway:
        print("not JSON\n", file=gateway.process.stdin, flush=True)
        assert len(json.dumps(gateway.request("tools/list"))) < 3000
        children = psutil.Process(gateway.process.pid).children(recursive=True)
        _, errors = gateway.process.communicate(timeout=60)
    assert (gateway.process.returncode, errors) == (0, "")
    assert children
    assert psutil.wait_procs(children, timeout=30)[1] == []


async def test_a_cancelled_request_stops_its_run_and_a_signal_ends_the_gateway(project, mesh):
    project.configure(sandbox={"timeout": 600})
    history = core_of(mesh).runs
    with RawGateway(project.root) as gateway:
        call = {"name": "execute-code", "arguments": {"code": "await mock.slow(seconds=500)"}}
        gateway.send(id="slow", method="tools/call", params=call)
        await until(lambda: history.recent(1))
        gateway.send(method="notifications/cancelled", params={"requestId": "slow"})
        await until(lambda: history.recent(1)[0].status == "cancelled")
        gateway.process.terminate()
        assert (gateway.process.wait(60), gateway.process.stderr.read()) == (143, "")


@pytest.mark.long
async def test_a_new_gateway_adopts_the_held_run_of_a_killed_one(project, mesh):
    with RawGateway(project.root) as first:
        held = json.loads(first.call("execute-code", code="await mock.bump(n=1)"))
        first.process.kill()
    with RawGateway(project.root) as second:
        assert not (await mesh.proposals.approve(held["proposals"][0]["id"])).took_over
        assert json.loads(second.call("get-run", runId=held["runId"], waitSeconds=60))["result"] == {"n": 1}
    assert project.writes == [{"n": 1}]


@pytest.mark.long
async def test_http_serves_both_generations_and_checks_token_host_and_origin(project):
    with http_gateway(project.root) as (url, token, process):
        signed = {"Authorization": f"Bearer {token}"}
        for mode in ("legacy", "auto"):
            async with (
                httpx2.AsyncClient(headers=signed, trust_env=False, timeout=60) as http,
                Client(streamable_http_client(url, http_client=http), mode=mode) as client,
            ):
                assert (await report(client, "execute-code", code="await mock.echo(a=1)"))["result"] == {"a": 1}
        refused = [
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            (signed | {"Host": "other.test"}, 421),
            (signed | {"Origin": "http://other.test"}, 403),
        ]
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
            for headers, status in refused:
                response = await http.post(url, headers=headers, json={"jsonrpc": "2.0", "id": 1, "method": "ping"})
                assert response.status_code == status
        process.terminate()
        assert process.wait(60) == 143
        assert "Traceback" not in process.stderr.read()


@pytest.mark.long
def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.cli("serve", "--http", str(taken.getsockname()[1]))
    assert (done.returncode, "Choose another port" in done.stderr) == (1, True)


@pytest.mark.long
@pytest.mark.parametrize(
    ("client", "parse", "section"),
    [
        ("claude-code", json.loads, "mcpServers"),
        ("VS Code", json.loads, "servers"),
        ("codex", tomllib.loads, "mcp_servers"),
    ],
)
def test_connect_prints_an_entry_with_absolute_paths(project, client, parse, section):
    entry = parse(project.cli("connect", client).stdout)[section]["meshtui"]
    assert Path(entry["command"]).is_absolute()
    assert Path(entry["command"]).is_file()
    assert entry["args"][-3:] == ["-C", str(project.root), "serve"]


async def test_an_approved_write_is_sent_while_the_client_reads_no_answers(project, mesh):
    with RawGateway(project.root) as gateway:
        gateway.call("execute-code", code="await mock.bump(n=1)")
        for number in range(100, 400):
            gateway.send(id=number, method="tools/list")
        gateway.send(
            id=400, method="tools/call", params={"name": "execute-code", "arguments": {"code": "await mock.bump()"}}
        )
        await until(lambda: len(mesh.proposals.pending()) == 2)
        await mesh.proposals.approve(mesh.proposals.pending()[0].id)
        assert project.writes == [{"n": 1}]
        answered = [json.loads(gateway.process.stdout.readline())["id"] for _ in range(301)]
    assert answered == list(range(100, 401))
