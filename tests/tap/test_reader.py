import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.events import Events
from meshtui.servers.traffic.log import TrafficLog
from meshtui.servers.traffic.recorder import Recorder
from meshtui.tap import framing
from meshtui.tap.chunks import Chunk
from meshtui.tap.places import default_name
from meshtui.tap.reader import Reader
from meshtui.tap.secrets import SecretTools
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace
from tests.tap.taps import call, hello, line

REFUSAL = {"code": -32601, "message": "Method not found"}
TYPED = {"name": "sum", "inputSchema": {"type": "object"}, "outputSchema": {"type": "object", "required": ["total"]}}
LISTED = [("client", line(id=9, method="tools/list")), ("server", line(id=9, result={"tools": [TYPED]}))]


def read(*steps, secret_tools=SecretTools(), exchange=0):  # noqa: B008
    reader = Reader("mock", Masker(), secret_tools, "http://host/mcp")
    return [frame for at, (kind, data) in enumerate(steps) for frame in reader.read(Chunk(at, kind, data, exchange))]


def over_http(request, status, body, verb="POST", ending=b"", **headers):
    heads = json.dumps([verb, "/mcp", []]).encode(), json.dumps([str(status), "", [*headers.items()]]).encode()
    steps = ("request", heads[0]), ("client", request), ("client", b""), ("response", heads[1]), ("server", body)
    return read(*steps, ("end", ending), exchange=1)


@pytest.mark.parametrize(
    ("steps", "sentence"),
    [
        ([("client", b"hello\n")], "The client sent text that is not JSON."),
        ([("server", b"42\n")], "must be one JSON object"),
        ([("client", b'{"jsonrpc": "2.0", "method": "a", "params": {"n": NaN}}\n')], "not JSON"),
        ([("server", b'{"jsonrpc": "2.0", "method": "caf\xe9"}\n')], "not valid UTF-8"),
        ([("client", line(id=1, method="tools/call", params={"name": "a", "arguments": []}))], "params.arguments"),
        ([("client", call(1, "a")), ("server", line(id=1, result={"content": "text"}))], "result.content"),
        ([("client", call(1, "a")), ("server", line(id="1", result={"content": []}))], "the same type"),
        ([("client", call(1, "a")), ("client", call(1, "b"))], "still open"),
        ([("server", line(id=5, result={}))], "no open request"),
        ([("server", line(method="a").strip()), ("server", b"")], "cut off"),
        ([("client", b"[" + line(method="a").strip() + b"]\n")], "batch"),
        ([*LISTED, ("client", call(1, "sum")), ("server", line(id=1, result={"content": []}))], "no structuredContent"),
        (
            [
                *LISTED,
                ("client", call(1, "sum")),
                ("server", line(id=1, result={"content": [], "structuredContent": {}})),
            ],
            "'total' is a required property",
        ),
    ],
)
def test_a_breach_on_either_side_is_marked(steps, sentence):
    *earlier, last = read(*steps)
    assert (last.is_error, sentence in " ".join(last.violations)) == (True, True), last
    assert not any(frame.violations for frame in earlier)


def test_an_answer_to_a_cancelled_request_is_no_breach_and_its_lack_no_error():
    cancel = ("client", line(method="notifications/cancelled", params={"requestId": 1}))
    for ending in (("server", line(id=1, error=REFUSAL)), ("end", b"exited")):
        assert not any(frame.is_error for frame in read(("client", call(1, "a")), cancel, ending))


def test_negotiation_is_no_error():
    probe = line(id=7, method="server/discover")
    listen = line(id=8, method="subscriptions/listen")
    accepted = line(id=7, result={"supportedVersions": [], "capabilities": {}})
    for frames in (
        read(("client", probe), ("server", line(id=7, error=REFUSAL))),
        read(("client", probe), ("end", b"exited")),
        read(("client", probe + hello()), ("server", accepted + line(id=0, error=REFUSAL))),
        read(("client", listen), ("end", b"exited")),
        over_http(listen, 200, b"", ending=b"The client hung up."),
        over_http(probe, 400, b"Bad Request"),
        over_http(b"", 405, b"", verb="GET"),
    ):
        assert (frames[-1].is_negotiation, any(frame.is_error for frame in frames)) == (True, False), frames
    assert read(("client", hello()), ("server", line(id=0, error=REFUSAL)))[-1].is_error
    assert over_http(probe, 401, b"Sign in")[-1].is_error


def test_a_client_that_drops_the_body_of_a_202_still_waits_for_its_answer():
    assert not any(frame.is_error for frame in over_http(call(1, "a"), 202, b"", ending=b"The client hung up."))


def test_an_http_failure_stands_in_for_the_answer():
    assert over_http(call(1, "a"), 500, b"it broke")[-1].data == b"HTTP 500 Internal Server Error: it broke"
    assert over_http(call(1, "a"), 400, line(id=1, error=REFUSAL))[-1].kind == "received"
    assert b"held no answer" in over_http(call(1, "a"), 200, b"<html>")[-1].data
    assert b"cannot read" in over_http(call(1, "a"), 200, b"\x0b", **{"content-encoding": "br"})[-1].data


def test_whatever_may_be_about_a_secret_call_is_withheld(project):
    project.configure(rules={"vault": "secret"})
    tools = SecretTools(ConfigSource(Workspace(project.root), Events()), "mock")
    frames = read(
        ("client", call(1, "vault", key="hidden")),
        ("server", line(method="notifications/message", params={"level": "hidden", "data": "hidden"})),
        ("server", b"print" + line(id=1, result={"content": "hidden"})),
        ("server", line(id=1, result={"content": "hidden"})),
        ("client", call(2, "other", key="shown")),
        ("gap", b""),
        ("server", b"rest of hidden\n" + line(id=3, result={"content": [], "of a dropped request": "hidden"})),
        secret_tools=tools,
    )
    assert ("hidden" in repr(frames), "shown" in repr(frames)) == (False, True)
    assert [bool(frame.violations) for frame in frames[:4]] == [False, True, True, True]


@pytest.mark.parametrize("handle", [{"task": {"taskId": "t"}}, {"resultType": "task", "taskId": "t"}])
def test_a_secret_call_that_runs_as_a_task_is_withheld_to_its_end(project, handle):
    project.configure(rules={"vault": "secret"})
    frames = read(
        ("client", call(1, "vault")),
        ("server", line(id=1, result=handle)),
        ("server", line(method="notifications/message", params={"level": "info", "data": "hidden"})),
        ("client", line(id=2, method="tasks/get", params={"taskId": "t"})),
        ("server", line(id=2, result={"status": "completed", "result": "hidden"})),
        ("client", line(id=3, method="tasks/result", params={"taskId": "t"})),
        ("server", line(id=3, result={"content": "hidden"})),
        ("server", line(method="notifications/message", params={"level": "info", "data": "shown"})),
        secret_tools=SecretTools(ConfigSource(Workspace(project.root), Events()), "mock"),
    )
    assert ("hidden" in repr(frames), "shown" in repr(frames)) == (False, True)


def test_a_secret_answer_that_comes_after_its_request_was_given_up_is_withheld(project):
    project.configure(rules={"vault": "secret"})
    tools = SecretTools(ConfigSource(Workspace(project.root), Events()), "mock")
    steps = ("client", call(1, "vault")), ("end", b"left"), ("server", line(id=1, result={"key": "hidden"}))
    assert "hidden" not in repr(read(*steps, secret_tools=tools))


def test_a_malformed_address_for_messages_is_passed_over():
    events = b"event: endpoint\ndata: //[\n\ndata: " + line(method="a") + b"\n"
    assert over_http(b"", 200, events, verb="GET", **{"content-type": "text/event-stream"})[-1].method == "a"


def test_a_line_over_the_limit_keeps_its_true_size(monkeypatch):
    monkeypatch.setattr(framing, "MAX_FRAME_BYTES", 100)
    large, after = read(("server", b"x" * 500), ("server", b"x" * 500 + b"\n" + line(method="a")))
    assert (large.size, len(large.data), after.method) == (1000, 100, "a")


@given(st.data())
def test_events_are_read_alike_wherever_they_are_split(data):
    rest, events, pieces = (
        b"\xef\xbb\xbfevent: endpoint\r\ndata:/a\r\n\r\n: hi\nid: 1\ndata: {\ndata: }\n\n",
        framing.Events(),
        [],
    )
    while rest:
        cut = data.draw(st.integers(1, 9))
        pieces, rest = [*pieces, *events.feed(rest[:cut])], rest[cut:]
    assert pieces == [(b"/a", 2, "endpoint"), (b"{\n}", 3, "message")]


FIELDS = "jsonrpc id method params result error name tools clientInfo _meta requestId outputSchema structuredContent"
WORDS = st.sampled_from(
    [*FIELDS.split(), "tools/call", "tools/list", "initialize", "notifications/cancelled", "\ud83d"]
)
VALUES = st.recursive(
    WORDS | st.none() | st.booleans() | st.sampled_from([0, 1, 1.5, 10**30]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
MESSAGES = st.fixed_dictionaries({}, optional=dict.fromkeys(["id", "method", "params", "result", "error"], VALUES))


@pytest.mark.long
@given(st.lists(st.tuples(st.sampled_from(["client", "server"]), MESSAGES | VALUES), max_size=6))
def test_any_message_is_read_and_stored(tmp_path_factory, steps):
    frames = read(("client", hello("\ud83d")), *((side, json.dumps(value).encode() + b"\n") for side, value in steps))
    log = TrafficLog(tmp_path_factory.mktemp("traffic") / "traffic.db")
    recorder = Recorder(log.path, Masker(), "tap", pytest.fail)
    for frame in frames:
        recorder.record(frame)
    recorder.close()
    assert log.newest() == len(frames) > len(steps)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("npx -y @modelcontextprotocol/server-filesystem@1.2 /tmp", "server-filesystem"),
        ("uv run --directory /srv/x weather.py", "weather"),
        ("node /srv/tickets/dist/index.js", "tickets"),
        ("/usr/bin/python3.12 -m shop", "shop"),
        ("sh -c", "server"),
    ],
)
def test_a_server_with_no_name_gets_one_from_its_command(command, name):
    assert default_name(command.split(), None) == name
