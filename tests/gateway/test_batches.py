"""Protocol 2025-03-26 lets a client send several messages as one."""

import json

import httpx2
import pytest

from tests.gateway.clients import http_gateway
from tests.gateway.test_stdio import initialize, own_server
from tests.support import scripted
from tests.tap.taps import on_disk


def request(number, method, params=None):
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": params or {}}


def execute(number, code):
    return request(number, "tools/call", {"name": "execute-code", "arguments": {"code": code}})


INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
BATCH = [
    execute(1, "await mock.echo(a=1)"),
    INITIALIZED,
    request(2, "ping"),
    request(3, "no/such"),
    request(4, *initialize("2025-03-26")),
    7,
]
EXPECTED = {1: {"a": 1}, 2: {}, 3: -32601, 4: -32600, None: -32600}


def gist(answers):
    def of(answer):
        if "error" in answer:
            return answer["error"]["code"]
        return answer["result"] and json.loads(answer["result"]["content"][0]["text"])["result"]

    assert len(answers) == len({answer["id"] for answer in answers})
    return {answer["id"]: of(answer) for answer in answers}


async def test_stdio_answers_a_batch_with_one_array_and_only_on_that_revision(mesh):
    own, answers = own_server(mesh)

    async def send(*lines):
        for line in lines:
            own.receive(json.dumps(line))
        return await answers.get()

    await send(request(0, *initialize("2025-03-26")))
    assert gist(await send([INITIALIZED], BATCH)) == EXPECTED
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 5}}
    assert gist(await send([execute(5, "await mock.slow(seconds=600)"), request(2, "ping")], cancel)) == {2: {}}
    for refused in ([], [request(number, "ping") for number in range(1001)]):
        assert (await send(refused))["error"]["code"] == -32600
    await send(request(0, *initialize("2025-06-18")))
    assert "2025-03-26" in (await send(BATCH))["error"]["message"]


@pytest.mark.long
def test_http_gives_the_same_answers_and_keeps_no_batch_with_a_secret(project):
    project.configure({"mock": scripted()})
    with http_gateway(project.root) as (url, token, _), httpx2.Client(trust_env=False, timeout=60) as web:
        web.headers.update({"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"})

        def answers_to(batch):
            lines = web.post(url, json=batch).text.splitlines()
            return [json.loads(line[5:]) for line in lines if line.startswith("data:")]

        web.headers["mcp-session-id"] = web.post(url, json=request(0, *initialize("2025-03-26"))).headers[
            "mcp-session-id"
        ]
        assert web.post(url, json=[INITIALIZED]).status_code == 202
        assert gist(answers_to(BATCH)) == EXPECTED
        assert gist(answers_to(request(5, "ping"))) == {5: {}}
        assert web.post(url, json=BATCH, headers={"mcp-protocol-version": "2025-06-18"}).status_code == 400
        assert web.post(url, json=[request(6, "ping")], headers={"mcp-session-id": "gone"}).status_code == 404

        project.configure({"mock": scripted() | {"tools": {"bump": "secret"}}})
        mixed = [execute(8, "await mock.bump(tag='the vault code')"), execute(9, "await mock.slow(seconds=0.5)")]
        assert len(answers_to(mixed)) == 2
    assert b"vault code" not in on_disk(project)
