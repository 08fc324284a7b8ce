import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from meshtui import Mesh
from meshtui.errors import ServerError
from meshtui.servers import traffic
from meshtui.servers.protocol import handshake
from meshtui.servers.tap import Frame
from meshtui.servers.traffic.log import TrafficFilter, TrafficLog
from meshtui.servers.traffic.recorder import Recorder
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store
from tests.mocks import sdk_server
from tests.mocks.http_server import HttpServer, Reply
from tests.support import scripted
from tests.tap.taps import call, stored


def record(project, frames):
    recorder = Recorder(TrafficLog.of(Workspace(project.root)).path, Masker(), "cli", pytest.fail)
    for frame in frames:
        recorder.record(frame)
    recorder.close()


def test_each_tool_is_summed_up(project):
    def exchange(number, tool, seconds=None, size=0, kind="received", is_error=False, **arguments):
        request = call(number, tool, **arguments)
        yield Frame(0, "shop", "sent", request, len(request), "tools/call", number)
        if seconds is not None:
            yield Frame(0, "shop", kind, b"{}", size, "tools/call", number, seconds, is_error)

    record(
        project,
        [
            *exchange(1, "upload", 0.5, 10, text="x" * 300_000),
            *exchange(2, "find", 0.1, 100),
            *exchange(3, "find", 0.3, 900, is_error=True),
            *exchange(4, "find", 0.2, 200),
            *exchange(5, "find", 60, 55, kind="note", is_error=True),
            *exchange(6, "find"),
        ],
    )
    find, upload = map(json.loads, project.cli("traffic", "--summary").stdout.splitlines())
    counts = {"server": "shop", "tool": "find", "calls": 5, "errors": 2, "unanswered": 1}
    sizes = {"medianBytes": 200, "largestBytes": 900, "totalBytes": 1200}
    assert find == counts | {"medianSeconds": 0.25, "worstSeconds": 60} | sizes
    assert (upload["tool"], upload["calls"]) == ("upload", 1)
    assert json.loads(project.cli("traffic", "--summary", "--errors").stdout)["calls"] == 2


def test_a_burst_of_stderr_is_one_frame(project):
    pieces = {0: b"Traceback\n", 0.001: b"  File\n", 0.002: b"KeyError\n", 0.1: b"later\n"}
    frames = [Frame(at, "shop", "stderr", data, len(data)) for at, data in pieces.items()]
    record(project, [lambda: frames])
    assert [frame.text for frame in stored(project)] == ["Traceback\n  File\nKeyError\n", "later\n"]


def test_a_database_of_the_first_format_opens_with_its_frames(project, tmp_path):
    (tmp_path / "first").mkdir()
    shutil.copy(Path(traffic.__file__).parent / "migrations" / "001_frames.sql", tmp_path / "first")
    rows = [
        (
            1,
            0,
            None,
            0,
            "cli",
            1,
            "shop",
            "sent",
            "request",
            "tools/call",
            9,
            None,
            0,
            "whole",
            call(1, "find").decode(),
        ),
        (2, 0, None, 0, "cli", 1, "shop", "sent", "request", "tools/call", 9, None, 0, "nothing", ""),
        (3, 0, None, 0, "cli", 1, "shop", "received", "answer", "server/discover", 9, 0.1, 1, "whole", "{}"),
    ]
    with closing(Store(TrafficLog.of(Workspace(project.root)).path, tmp_path / "first")) as old:
        old.execute_many(f"INSERT INTO frames VALUES ({', '.join('?' * 15)})", rows)
    record(project, [Frame(0, "shop", "junk", b"new", 3)])
    assert [frame.tool for frame in stored(project)] == ["find", None, None, None]
    assert not stored(project, errors=True)


async def connect(project, settings):
    project.configure({"shop": settings})
    async with Mesh.open(project.root) as mesh:
        await mesh.servers["shop"].ready()


def assert_only_negotiation(project):
    log = TrafficLog.of(Workspace(project.root))
    assert (stored(project, errors=True), log.exchanges(TrafficFilter(errors=True), 10)) == ([], [])
    assert any(frame.is_negotiation for frame in stored(project))


@pytest.mark.parametrize("options", [{}, {"delay": 0.3}, {"probe": "die"}], ids=["older", "slow", "dies"])
async def test_negotiating_with_an_older_server_is_no_error(project, monkeypatch, options):
    monkeypatch.setattr(handshake, "PROBE_PATIENCE_SECONDS", 0.05 if "delay" in options else 60)
    await connect(project, scripted(**options))
    assert_only_negotiation(project)


@pytest.mark.long
async def test_a_slow_newer_server_that_refuses_the_older_handshake_is_no_error(project, monkeypatch):
    monkeypatch.setattr(handshake, "PROBE_PATIENCE_SECONDS", 0.2)
    await connect(project, {"command": [scripted()["command"][0], sdk_server.__file__]})
    assert_only_negotiation(project)


@pytest.mark.parametrize("sse", [False, True], ids=["streamable", "sse"])
async def test_negotiating_over_http_is_no_error(project, sse):
    server = HttpServer(lambda request: Reply(400) if request.method == "server/discover" else None, sse=sse)
    try:
        await connect(project, {"url": server.url})
    finally:
        server.stop()
    assert_only_negotiation(project)


@pytest.mark.parametrize("status", [401, 404, 500])
async def test_a_start_that_fails_is_still_an_error(project, status):
    server = HttpServer(lambda request: Reply(status))
    try:
        with pytest.raises(ServerError):
            await connect(project, {"url": server.url})
    finally:
        server.stop()
    assert {"http", "note"} <= {frame.kind for frame in stored(project, errors=True)}
