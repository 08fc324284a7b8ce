import asyncio
import json
import threading

import pytest

from meshtui import Mesh
from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.errors import may_have_acted
from meshtui.servers.protocol.tool_list import ToolList
from tests.mocks import sdk_server
from tests.mocks.http_server import HANG_UP, Reply
from tests.support import core_of


def initializations(server):
    return sum(request.method == "initialize" for request in server.requests)


async def test_a_forgotten_session_is_replaced_and_each_call_runs_once(connect, http_server):
    server = http_server()
    mesh = await connect({"url": server.url})
    await mesh.call("it", "ok")
    server.session = "s2"
    report = await mesh.run("import asyncio\nawait asyncio.gather(it.ok(), it.ok(), it.ok())")
    assert report.result == ["fine"] * 3
    assert (len(server.calls), initializations(server)) == (4, 2)
    assert report.warnings == ["it: forgot its session and was restarted, so its state was lost."]


async def test_a_call_is_resent_only_once(connect, http_server):
    server = http_server(lambda request: Reply(404) if request.tool else None)
    with pytest.raises(ServerError, match="HTTP 404"):
        await (await connect({"url": server.url})).call("it", "ok")
    assert sum(request.tool == "ok" for request in server.requests) == 2


async def test_a_400_for_the_session_is_shown_and_the_next_call_reconnects(connect, http_server):
    server = http_server()
    mesh = await connect({"url": server.url})
    await mesh.call("it", "ok")
    server.session = "s2"
    server.override = lambda request: (
        request.headers.get("mcp-session-id") == "s1" and Reply(400, "No valid session ID")
    )
    with pytest.raises(ServerError, match=r"(?s)HTTP 400 Bad Request: No valid session ID.*reconnects"):
        await mesh.call("it", "ok")
    assert server.calls == ["ok"]
    assert await mesh.call("it", "ok") == "fine"


@pytest.mark.parametrize("sse", [False, True])
async def test_an_http_error_fails_only_its_call(connect, http_server, sse):
    replies = {"admin": Reply(401, "Admins only"), "flaky": Reply(502, "<h1>Bad\ngateway</h1>")}
    server = http_server(lambda request: replies.get(request.tool), sse=sse)
    mesh = await connect({"url": server.url})
    session = await core_of(mesh).servers["it"].ready()
    admin, flaky, ok = await asyncio.gather(
        *(mesh.call("it", tool) for tool in ("admin", "flaky", "ok")), return_exceptions=True
    )
    assert "HTTP 401 Unauthorized: Admins only" in str(admin)
    assert "HTTP 502 Bad Gateway: <h1>Bad gateway</h1>" in str(flaky)
    assert (may_have_acted(admin), may_have_acted(flaky), ok) == (False, True, "fine")
    assert await core_of(mesh).servers["it"].ready() is session


@pytest.mark.parametrize(
    "reply",
    [HANG_UP, Reply(202), Reply(200, "<p>Welcome</p>"), Reply(200, "{broken", {"content-type": "application/json"})],
)
async def test_a_delivered_call_with_no_usable_answer_is_unknown_and_not_resent(connect, http_server, reply):
    server = http_server(lambda request: reply if request.tool == "flaky" else None)
    mesh = await connect({"url": server.url})
    with pytest.raises(OutcomeUnknownError):
        await mesh.call("it", "flaky")
    assert await mesh.call("it", "ok") == "fine"
    assert sum(request.tool == "flaky" for request in server.requests) == 1


async def test_a_server_that_has_stopped_was_certainly_not_called(connect, http_server):
    server = http_server()
    mesh = await connect({"url": server.url})
    await mesh.call("it", "ok")
    server.stop()
    with pytest.raises(ServerError, match=f"cannot connect to {server.url}") as caught:
        await mesh.call("it", "ok")
    assert not may_have_acted(caught.value)


@pytest.mark.parametrize("transport", ["http", "sse", "websocket"])
async def test_an_address_where_nothing_listens_is_named(connect, http_server, transport):
    server = http_server()
    server.stop()
    with pytest.raises(ServerError, match=f"it: cannot connect to {server.url}"):
        await (await connect({"url": server.url, "type": transport})).call("it", "ok")


async def test_a_redirect_within_the_origin_keeps_body_and_headers(connect, http_server):
    server = http_server(lambda request: request.path == "/mcp" and Reply(307, headers={"location": "/mcp/"}))
    mesh = await connect({"url": server.url, "headers": {"X-Team": "blue", "Authorization": "Bearer abc"}})
    assert await mesh.call("it", "ok") == "fine"
    [call] = [request for request in server.requests if request.tool and request.path == "/mcp/"]
    assert (call.headers["x-team"], call.headers["authorization"]) == ("blue", "Bearer abc")


@pytest.mark.parametrize("transport", ["http", "sse", "websocket"])
async def test_a_redirect_to_another_origin_is_shown_and_not_followed(connect, http_server, transport):
    other = http_server()
    server = http_server(lambda request: Reply(307, headers={"location": other.url}))
    mesh = await connect({"url": server.url, "type": transport, "headers": {"X-Key": "secret-value"}})
    with pytest.raises(ServerError, match="cannot connect" if transport == "websocket" else f"to {other.url}"):
        await mesh.call("it", "ok")
    assert other.requests == []


async def test_a_refused_credential_is_not_hidden_by_the_sse_fallback(connect, http_server):
    server = http_server(lambda request: request.verb == "POST" and Reply(401, "Bad key secret-token"))
    mesh = await connect({"url": server.url, "headers": {"Authorization": "Bearer secret-token"}})
    with pytest.raises(ServerError, match="HTTP 401 Unauthorized: Bad key •••\n  Check the credentials"):
        await mesh.call("it", "ok")
    assert [request.verb for request in server.requests] == ["POST"]


async def test_the_fallback_to_sse_logs_both_attempts(connect, http_server):
    mesh = await connect({"url": http_server(sse=True).url})
    assert await mesh.call("it", "ok") == "fine"
    exchanges = [json.loads(frame.data) for frame in mesh.frames if frame.kind == "http"]
    assert [(item["request"].split()[0], item["status"]) for item in exchanges[1:3]] == [("POST", 405), ("GET", 200)]


async def test_a_wrong_path_reports_both_attempts(connect, http_server):
    with pytest.raises(ServerError, match=r"(?s)HTTP 404.*As SSE: HTTP 404.*Check the URL's path"):
        await (await connect({"url": http_server(lambda request: Reply(404)).url})).call("it", "ok")


async def test_a_missing_event_stream_is_no_fault(connect, http_server):
    mesh = await connect({"url": http_server(lambda request: request.verb == "GET" and Reply(404)).url})
    assert await mesh.call("it", "ok") == "fine"


async def test_the_tap_has_statuses_and_headers_but_no_credentials(connect, http_server):
    mesh = await connect({"url": http_server().url, "headers": {"Authorization": "Bearer short", "X-Team": "blue"}})
    await mesh.call("it", "ok")
    [exchange] = [
        json.loads(frame.data) for frame in mesh.frames if (frame.kind, frame.method) == ("http", "tools/call")
    ]
    assert (exchange["status"], exchange["responseHeaders"]["mcp-session-id"]) == (200, "s1")
    assert (exchange["requestHeaders"]["x-team"], exchange["requestHeaders"]["authorization"]) == ("blue", "•••")


async def test_a_header_that_cannot_be_sent_is_named(connect, http_server):
    mesh = await connect({"url": http_server().url, "headers": {"X-Team": "blue\nX-Other: 1"}})
    with pytest.raises(ServerError, match="header X-Team holds a line break"):
        await mesh.call("it", "ok")


async def test_closing_does_not_wait_for_a_server_that_hangs(connect, http_server):
    released = threading.Event()
    server = http_server(lambda request: request.verb == "DELETE" and released.wait(200) and None)
    mesh = await connect({"url": server.url})
    await mesh.call("it", "ok")
    await asyncio.wait_for(core_of(mesh).servers.close(), 60)
    released.set()
    assert server.requests[-1].verb == "DELETE"


async def test_a_tool_that_a_call_added_is_found_before_the_report_of_it_arrives(project, monkeypatch):
    notified = ToolList._notified
    monkeypatch.setattr(
        ToolList, "_notified", lambda self, method, params: "list_changed" in method or notified(self, method, params)
    )
    with sdk_server.serve("http") as url:
        project.configure({"web": {"url": url}})
        async with Mesh.open(project.root) as mesh:
            report = await mesh.run('await web.grow(name="fresh")\nawait mesh.call("web", "fresh")')
    assert (report.error, report.result) == (None, "new")
