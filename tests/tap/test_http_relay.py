import gzip
import json
import os
import queue
import socket
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import AsyncMock

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp_types import ElicitResult, Implementation

from meshtui.tap.asgi import watched
from tests.mocks import sdk_server
from tests.tap.taps import call, eventually, hello, http_tap, line, on_disk, stored, tapped

EVENTS = {"content-type": "text/event-stream"}
JSON = {"content-type": "application/json"}


@contextmanager
def upstream(respond):
    """`respond(handler, body)` gives a status, headers and the pieces of a body."""

    class Handler(BaseHTTPRequestHandler):
        def serve(self):
            status, headers, pieces = respond(self, self.rfile.read(int(self.headers.get("content-length", 0))))
            self.send_response_only(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)

        do_GET = do_POST = serve

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{host.server_port}/mcp"
        finally:
            host.shutdown()


def post(url, content, **options):
    return httpx2.post(url, content=content, timeout=60, trust_env=False, **options)


@pytest.mark.long
def test_bodies_and_headers_pass_unchanged_and_nothing_is_added(project):
    heard = []
    bodies = [b"junk \xff\xfe", call(1, "big", text="x" * 50_000_000), b'{"jsonrpc": "2.0", "method": "caf\xe9"}']

    def respond(handler, body):
        heard.append((handler.path, {name.lower(): value for name, value in handler.headers.items()}, body))
        return 200, JSON | {"set-cookie": "a=b", "x-odd": "1"}, [body[::-1]]

    with upstream(respond) as url, http_tap(project, url) as address:
        for body in bodies:
            direct, relayed = (post(f"{place}?q=%2F+", body, headers={"x-own": "1"}) for place in (url, address))
            assert relayed.content == direct.content == body[::-1]
            assert [item for item in relayed.headers.items() if item[0] != "transfer-encoding"] == [
                *direct.headers.items()
            ]
            del heard[-2][1]["connection"]
            assert heard[-1] == heard[-2]


@pytest.mark.long
def test_an_event_reaches_the_client_and_traffic_while_its_stream_is_open(project):
    events = queue.Queue()
    events.put(b": hello\r\n\r\ndata: " + line(method="notifications/tools/list_changed") + b"\n")
    with upstream(lambda *_: (200, EVENTS, iter(events.get, None))) as url, http_tap(project, url) as address:
        with httpx2.stream("GET", address, trust_env=False) as response:
            assert next(row for row in response.iter_lines() if "list_changed" in row)
            assert eventually(lambda: stored(project, method="list_changed"))[0].kind == "received"
        events.put(None)


@pytest.mark.long
def test_a_client_that_hangs_up_is_seen_to_by_the_server(project):
    ended = threading.Event()

    def respond(handler, body):
        assert handler.rfile.read(1) == b""
        ended.set()
        return 200, {}, []

    with upstream(respond) as url, http_tap(project, url) as address:
        with pytest.raises(httpx2.ReadTimeout):
            httpx2.post(address, content=call(1, "slow"), timeout=2, trust_env=False)
        assert ended.wait(60)
    assert "The client hung up" in stored(project, tool="slow")[1].text


async def test_a_client_that_leaves_with_the_whole_body_did_not_hang_up():
    async def cut_short(scope, receive, send):
        await send({"type": "http.response.start", "status": 200, "headers": [(b"Content-Length", b"2")]})
        await send({"type": "http.response.body", "body": b"{}", "more_body": True})

    chunks, scope = [], {"method": "POST", "raw_path": b"/mcp", "query_string": b"", "headers": []}
    await watched(cut_short, lambda scope: chunks.append)(scope, None, AsyncMock())
    assert (chunks[-1].kind, chunks[-1].data) == ("end", b"")


@pytest.mark.long
def test_a_response_that_breaks_off_does_so_for_the_client_too(project):
    reply = 200, JSON | {"transfer-encoding": "chunked"}, [b"2\r\n{}\r\n"]
    with (
        upstream(lambda *_: reply) as url,
        http_tap(project, url) as address,
        pytest.raises(httpx2.RemoteProtocolError),
    ):
        post(address, call(1, "a"))
    assert "The server broke off" in stored(project, errors=True)[0].text


@pytest.mark.long
def test_a_server_that_is_down_gives_502_and_an_error_even_for_the_probe(project):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with http_tap(project, f"http://127.0.0.1:{unused.getsockname()[1]}/mcp") as address:
            assert post(address, line(id=1, method="server/discover")).status_code == 502
    assert "got no response" in stored(project, errors=True)[-1].text


def test_a_foreign_host_name_is_refused_before_the_server_sees_it(project):
    heard = []
    with upstream(lambda *seen: heard.append(seen) or (202, {}, [])) as url, http_tap(project, url) as address:
        assert post(address, hello(), headers={"host": "rebound.example"}).status_code == 421
        assert not heard
        assert post(address.removesuffix("mcp"), hello()).status_code == 202
    assert heard[0][0].path == "/mcp"


@pytest.mark.long
def test_a_redirect_within_the_server_stays_on_the_tap(project):
    def respond(handler, body):
        return 307, {"location": f"http://{handler.headers['host']}/mcp/"}, []

    with upstream(respond) as url, http_tap(project, url) as address:
        assert post(address, hello()).headers["location"] == f"{address}/"
    assert not stored(project, errors=True)


def test_credentials_and_sign_ins_are_relayed_and_not_kept(project):
    def respond(handler, body):
        if handler.path.startswith("/token"):
            return 200, JSON | {"location": "/done?code=a-returned-code"}, [b'{"access_token": "a-fresh-token"}']
        result = {"content": [{"type": "text", "text": handler.headers["authorization"]}]}
        return 200, JSON | {"content-encoding": "gzip"}, [gzip.compress(line(id=1, result=result))]

    with upstream(respond) as url, http_tap(project, url) as address:
        assert "a-fresh-token" in post(address.replace("/mcp", "/token?code=a-given-code"), b"a-password").text
        assert (
            "a-bearer-token" in post(address, call(1, "who"), headers={"authorization": "Bearer a-bearer-token"}).text
        )
    assert stored(project, tool="who")[-1].message["result"]["content"][0]["text"] == "Bearer •••"
    for secret in (b"a-fresh-token", b"a-password", b"a-bearer-token", b"a-given-code", b"a-returned-code"):
        assert secret not in on_disk(project)


@pytest.mark.long
def test_clients_that_use_the_same_ids_are_kept_apart(project):
    both_open = threading.Barrier(2, timeout=60)

    def respond(handler, body):
        message = json.loads(body)
        if message["method"] == "initialize":
            return 200, JSON | {"mcp-session-id": message["params"]["clientInfo"]["name"]}, [line(id=0, result={})]
        both_open.wait()
        return 200, JSON, [line(id=1, result={"content": [], "for": message["params"]["name"]})]

    with upstream(respond) as url, http_tap(project, url) as address:
        threads = []
        for name in ("one", "two"):
            post(address, hello(name))
            options = {"headers": {"mcp-session-id": name}}
            threads.append(threading.Thread(target=post, args=(address, call(1, name)), kwargs=options))
        for step in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                step(thread)
    for name in ("one", "two"):
        request, _, answer = stored(project, tool=name)
        assert (request.client, answer.message["result"]["for"]) == (name, name)


async def use_the_kitchen(target, mode):
    async def order(context, params):
        return ElicitResult(action="accept", content={"dish": "soup"})

    info = Implementation(name="python-client", version="1")
    async with Client(target, mode=mode, cache=None, client_info=info, elicitation_callback=order) as client:
        await client.list_tools()
        assert (await client.call_tool("add", {"a": 1, "b": 2})).structured_content == {"result": 3}
        assert (await client.call_tool("order", {})).content[0].text == "small soup"


@pytest.mark.long
@pytest.mark.parametrize(
    ("transport", "mode"),
    [("stdio", "legacy"), ("stdio", "auto"), ("http", "legacy"), ("http", "auto"), ("sse", "legacy")],
)
async def test_the_official_python_client_works_through_it(project, transport, mode):
    if transport == "stdio":
        command, *arguments = tapped(project, sys.executable, sdk_server.__file__)
        await use_the_kitchen(StdioServerParameters(command=command, args=arguments, env=dict(os.environ)), mode)
    else:
        with sdk_server.serve(transport) as url, http_tap(project, url) as address:
            await use_the_kitchen(sse_client(address) if transport == "sse" else address, mode)
    frames = stored(project, tool="add")
    assert (frames[0].client, frames[-1].message["result"]["structuredContent"]) == ("python-client", {"result": 3})
    assert bool(stored(project, method="initialize")) == (mode == "legacy")
    assert not stored(project, errors=True)
