"""What stdio can read, each way of carrying a frame over HTTP can read too."""

import gzip
import json

import pytest

from meshtui import Mesh
from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.workspace.paths import Workspace
from tests.mocks.http_server import Reply

JSON = {"content-type": "application/json"}
EVENTS = {"content-type": "text/event-stream"}


def answer(text, rest=b""):
    return b'{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"text","text":"%b"}]}%b}' % (text, rest)


FRAMES = [
    (answer(rb"cut \ud83d"), "cut \ufffd"),
    (answer(b"caf\xe9"), "caf\ufffd"),
    (answer("cut 😀".encode()[:-2]), "cut \ufffd"),
    (answer("a\u2028b".encode()), "a\u2028b"),
    (b"\xef\xbb\xbf" + answer(b"marked"), "marked"),
    (b"Notice: " + answer(b"glued"), "glued"),
    (b"[%b]" % answer(b"batch"), "batch"),
    (answer(b"null error", b',"error":null'), "null error"),
    (answer(b"no version").replace(b'"jsonrpc":"2.0",', b""), "no version"),
    (answer(b"id as text").replace(b"$ID", b'"$ID"'), "id as text"),
    (answer(b"deep").replace(b"]}", b'],"_meta":{"a":%b}}' % (b"[" * 300 + b"]" * 300)), "deep"),
]


@pytest.fixture
def answering(http_server):
    """A server that answers each call with `server.frame`."""

    def start(carrier):
        def reply(request):
            if not request.tool:
                return None
            frame = server.frame.replace(b"$ID", b"%d" % request.fields["id"])
            event = b"data: %b\r\n\r\n" % frame
            if carrier == "sse":
                server.events.put(event)
                return Reply(202)
            if carrier == "gzip":
                return Reply(200, [gzip.compress(frame)], JSON | {"content-encoding": "gzip"})
            return Reply(200, [frame], JSON) if carrier == "json" else Reply(200, [b"\xef\xbb\xbf", event], EVENTS)

        server = http_server(reply, sse=carrier == "sse")
        return server

    return start


@pytest.mark.parametrize("carrier", ["json", "gzip", "events", "sse"])
async def test_a_flawed_answer_is_read(connect, answering, carrier):
    server = answering(carrier)
    mesh = await connect({"url": server.url, "timeout": 20})
    for server.frame, expected in FRAMES:
        assert await mesh.call("it", "ok") == expected


@pytest.mark.parametrize("carrier", ["json", "events"])
async def test_an_error_with_no_id_answers_its_own_request(connect, answering, carrier):
    server = answering(carrier)
    server.frame = b'{"jsonrpc":"2.0","id":"server-error","error":{"code":1,"message":"caf\xe9"}}'
    with pytest.raises(ServerError, match="caf\ufffd") as caught:
        await (await connect({"url": server.url})).call("it", "ok")
    assert not isinstance(caught.value, OutcomeUnknownError)


@pytest.mark.parametrize("frame", [answer(b"other").replace(b"$ID", b"999"), answer(b"private")[:-2]])
async def test_a_body_without_the_answer_fails_at_once_and_a_secret_stays_out_of_the_log(connect, answering, frame):
    server = answering("json")
    server.frame = frame
    mesh = await connect({"url": server.url, "tools": {"ok": "secret"}})
    with pytest.raises(OutcomeUnknownError, match="gave no usable answer"):
        await mesh.call("it", "ok")
    assert not any(b"private" in frame.data and not frame.private for frame in mesh.frames)


async def test_an_error_status_keeps_a_message_with_half_an_emoji(connect, http_server):
    body = json.dumps({"error": {"code": 1, "message": "cut \ud83d é"}}).encode().replace(rb"\u00e9", b"\xe9")
    server = http_server(lambda request: request.tool and Reply(400, [body], JSON))
    with pytest.raises(ServerError, match=r"Bad Request: cut \ufffd \ufffd$"):
        await (await connect({"url": server.url})).call("it", "ok")


async def test_a_stream_that_breaks_off_is_resumed_from_its_last_event(connect, http_server):
    def reply(request):
        if request.tool:
            server.frame = answer(b"caf\xe9").replace(b"$ID", b"%d" % request.fields["id"])
            return Reply(200, 'id: e1\nretry: 1\ndata: {"jsonrpc":"2.0","method":"notifications/x"}\n\n', EVENTS)
        return request.headers.get("last-event-id") == "e1" and Reply(200, [b"data: %b\n\n" % server.frame], EVENTS)

    server = http_server(reply)
    assert await (await connect({"url": server.url})).call("it", "ok") == "caf\ufffd"


async def test_strict_mode_sees_the_frame_as_it_was_sent(project, answering):
    server = answering("json")
    server.frame = answer(b"fine", b',"took":3')
    project.configure({"it": {"url": server.url}})
    async with Mesh.for_host(Workspace(project.root), strict=True) as mesh:
        with pytest.raises(ServerError, match="took is not allowed"):
            await mesh.call("it", "ok")
