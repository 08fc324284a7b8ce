"""Failures that would otherwise end in a timeout, or go unnoticed."""

import asyncio
import json

import pytest

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers import url_monitor
from meshtui.servers.protocol import unpaired_errors
from tests.mocks.http_server import Reply
from tests.mocks.verbatim import FINE, TOOL, answer
from tests.servers.broken import calling, verbatim
from tests.support import until

EVENTS = {"content-type": "text/event-stream"}


def error(code=-32603, **envelope):
    return json.dumps({"jsonrpc": "2.0", **envelope, "error": {"code": code, "message": "the disk is gone"}})


async def call_and_read(mesh):
    await mesh.servers["it"].ready()
    return await asyncio.gather(mesh.call("it", "it"), mesh.calls.resources("it").read("a://b"), return_exceptions=True)


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(unpaired_errors, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(url_monitor, "TICK_SECONDS", 0.1)


@pytest.mark.parametrize("line", [error(id=None), error()])
@pytest.mark.parametrize("calls", [1, 3])
async def test_an_error_that_names_no_request_is_given_to_the_calls_that_wait(connect, line, calls):
    mesh = await connect(verbatim(calling(line), timeout=3600))
    failures = await asyncio.gather(*(mesh.call("it", "it") for _ in range(calls)), return_exceptions=True)
    assert [(type(item), "the disk is gone" in str(item)) for item in failures] == [(OutcomeUnknownError, True)] * calls


async def test_it_also_ends_a_start(connect):
    mesh = await connect(verbatim({"initialize": [error(id=None)]}, startup_timeout=3600))
    with pytest.raises(ServerError, match="the disk is gone"):
        await mesh.call("it", "it")


async def test_it_is_not_given_to_a_call_while_another_could_be_its_cause(connect):
    mesh = await connect(verbatim(calling("~0.2", error(id=None), "~0.5", answer(FINE)) | {"resources/read": []}))
    value, failure = await call_and_read(mesh)
    assert (value, "the disk is gone" in str(failure)) == ("fine", True)


async def test_it_is_given_to_no_other_caller_while_a_call_with_a_secret_waits(connect):
    script = calling("~0.2", error(id=None), answer(FINE)) | {"resources/read": []}
    _, failure = await call_and_read(await connect(verbatim(script, tools={"it": "secret"}, timeout=2)))
    assert ("timeout" in str(failure), "the disk is gone" in str(failure)) == (True, False)


@pytest.mark.parametrize("code", [-32601, -32600])
async def test_a_server_that_answers_a_notification_still_starts(connect, code):
    script = {"notifications/initialized": [error(code, id=None)], "tools/list": ["~0.5", answer({"tools": [TOOL]})]}
    assert await (await connect(verbatim(script))).call("it", "it") == "fine"


async def test_a_timeout_names_what_came_instead_of_an_answer(connect):
    mesh = await connect(verbatim(calling("{'id': $ID}"), timeout=1))
    with pytest.raises(OutcomeUnknownError, match="not JSON-RPC") as caught:
        await mesh.call("it", "it")
    assert "raise that limit" not in str(caught.value)


@pytest.mark.parametrize("pinned", [{}, {"type": "sse"}])
@pytest.mark.parametrize(
    ("stream", "words"),
    [
        (["event: endpoint\r\nda", "ta: OTHER/messages?key=abc\r\n\r\n"], "another origin, OTHER, and nothing"),
        ([": hello\n\n"], "without naming an endpoint"),
        (["data: hello\n\n"], "before it named an endpoint"),
    ],
)
async def test_an_sse_stream_with_no_usable_endpoint_says_why(connect, http_server, pinned, stream, words):
    other = http_server()
    chunks = [chunk.replace("OTHER", other.origin) for chunk in stream]
    server = http_server(lambda request: Reply(200, chunks, EVENTS) if request.verb == "GET" else Reply(405))
    mesh = await connect({"url": server.url, "startup_timeout": 3600, **pinned})
    with pytest.raises(ServerError) as caught:
        await mesh.call("it", "ok")
    assert (words.replace("OTHER", other.origin) in str(caught.value), other.requests) == (True, [])


async def test_a_url_that_refuses_a_call_counts_as_down(connect, http_server):
    server = http_server()
    mesh = await connect({"url": server.url})
    await mesh.call("it", "ok")
    server.stop()
    with pytest.raises(ServerError, match="cannot connect"):
        await mesh.call("it", "ok")
    assert mesh.servers["it"].state == "failed"


async def test_the_doctor_notices_that_a_url_has_stopped(connect, http_server):
    server = http_server()
    mesh = await connect({"url": server.url})
    await mesh.call("it", "ok")
    server.stop()
    assert ["cannot connect" in item.message for item in await mesh.diagnose("it") if item.severity == "error"] == [
        True
    ]


async def test_an_idle_local_url_is_seen_to_stop_and_to_come_back(connect, http_server):
    server = http_server()
    mesh = await connect({"url": server.url})
    mesh.start_background()
    await mesh.servers["it"].ready()
    server.stop()
    await until(lambda: mesh.servers["it"].state == "failed")
    http_server(port=int(server.origin.rpartition(":")[2]))
    await until(lambda: mesh.servers["it"].state == "ready")


async def test_after_a_save_a_url_is_retried_and_its_new_tools_are_listed(project, connect, http_server):
    is_down = False
    server = http_server(lambda request: Reply(503) if is_down else None)
    mesh = await connect({"url": server.url, "watch": ["server.py"]})
    mesh.start_background()
    await mesh.servers["it"].ready()
    is_down = True
    project.save("server.py", "#")
    await until(lambda: mesh.servers["it"].state == "failed")
    is_down = False
    await until(lambda: mesh.servers["it"].state == "ready")
    started = mesh.servers["it"].starting_since
    project.save("server.py", "##")
    await until(lambda: mesh.servers["it"].starting_since > started and mesh.servers["it"].state == "ready")
    server.tools = [TOOL]
    await until(lambda: mesh.servers["it"].tools == [TOOL])
