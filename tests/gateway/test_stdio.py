"""The stdio server gives the answers of the SDK's, which is the one that the conformance suite can reach."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from mcp.shared.memory import create_client_server_memory_streams
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from meshtui.gateway.server import build_server
from meshtui.gateway.stdio import StdioServer
from meshtui.servers.protocol.handshake import envelope
from meshtui.servers.protocol.versions import META

CALLS = [
    ("tools/list", {}),
    ("prompts/list", {}),
    ("resources/list", {}),
    ("resources/templates/list", {}),
    ("ping", {}),
    ("no/such", {}),
    ("tools/call", {"name": "get-tool-apis", "arguments": {"toolNames": ["mock.bump"]}}),
    ("tools/call", {"name": "nothing"}),
    ("tools/call", {"name": "get-run", "arguments": [1]}),
    ("tools/call", {}),
    ("tools/call", {"name": "discover-tools", "arguments": {"limit": "2"}}),
    ("tools/call", {"name": "execute-code", "arguments": {"code": "1"}, "requestState": "made up"}),
]


def initialize(version):
    return ("initialize", {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}})


def modern(**changes):
    meta = envelope({}) | {f"{META}{key}": value for key, value in changes.items()}
    return [(method, params | {"_meta": meta}) for method, params in [("server/discover", {}), *CALLS]]


def gist(answer):
    """An error's wording is each server's own."""
    error = answer.get("error")
    return (
        answer["result"] if error is None else (error["code"], error.get("data") if error["code"] == -32022 else None)
    )


def own_server(mesh):
    answers = asyncio.Queue()
    return StdioServer(mesh, SimpleNamespace(write=lambda text: answers.put_nowait(json.loads(text)))), answers


@pytest.mark.parametrize(
    "requests",
    [
        [initialize("2025-11-25"), *CALLS],
        [initialize("2024-11-05"), *CALLS],
        [initialize("1999-01-01")],
        modern(),
        modern(protocolVersion="2099-01-01")[:2],
    ],
    ids=["older", "oldest", "unknown older", "newer", "unknown newer"],
)
async def test_it_answers_as_the_sdk_does(mesh, requests):
    own, answers = own_server(mesh)
    sdk = build_server(mesh)
    async with create_client_server_memory_streams() as ((incoming, outgoing), streams):
        serving = asyncio.create_task(sdk.run(*streams, sdk.create_initialization_options()))
        for number, (method, params) in enumerate(requests):
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            await outgoing.send(SessionMessage(jsonrpc_message_adapter.validate_python(request)))
            expected = (await incoming.receive()).message.model_dump(by_alias=True, mode="json", exclude_unset=True)
            own.receive(json.dumps(request))
            assert gist(await answers.get()) == gist(expected), request
        serving.cancel()


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("{oops", -32700),
        ("[" * 100_000, -32700),
        ("[]", -32600),
        ('{"id": 1}', -32600),
        ('{"id": {}, "method": "ping"}', -32600),
    ],
    ids=["broken", "deep", "batch", "no method", "odd id"],
)
async def test_a_bad_line_is_refused_and_the_next_one_is_served(mesh, line, code):
    own, answers = own_server(mesh)
    own.receive(line)
    own.receive('{"jsonrpc": "2.0", "id": 2, "method": "ping"}')
    assert (answers.get_nowait()["error"]["code"], answers.get_nowait()["result"]) == (code, {})
