import json
import re
import shlex
import subprocess
import tomllib

import httpx2
import pytest

from tests.mocks.http_server import HttpServer
from tests.support import MOCKS, scripted
from tests.tap.taps import call, converse, hello, stored


def test_the_entry_runs_the_server_from_anywhere_and_prints_no_secret(project, tmp_path):
    (project.root / "server.py").write_text((MOCKS / "scripted.py").read_text())
    settings = {"command": [scripted()["command"][0], "server.py"], "env": {"API_KEY": "sk-live-0123456789", "A": "b"}}
    project.configure({"shop": settings})
    done = project.cli("connect", "claude-code", "--tap", "shop")
    entry = json.loads(done.stdout)["mcpServers"]["shop"]
    assert (entry["env"]["A"], "sk-live" in done.stdout + done.stderr, "Fill in" in done.stderr) == ("b", False, True)
    assert converse([entry["command"], *entry["args"]], hello(), call(1, "echo"), cwd=tmp_path)[1:] == (b"", 0)
    assert [frame.server for frame in stored(project, source="tap", tool="echo")] == ["shop", "shop"]


@pytest.mark.long
def test_for_a_url_it_gives_the_taps_address_and_the_command_that_serves_it(project):
    server = HttpServer()
    project.configure({"remote": {"url": server.url, "headers": {"X-Team": "blue"}}})
    done = project.cli("connect", "codex", "--tap", "remote")
    entry = tomllib.loads(done.stdout)["mcp_servers"]["remote"]
    with subprocess.Popen(
        shlex.split(re.search("Keep this running: (.*)", done.stderr)[1]), stderr=subprocess.PIPE
    ) as tap:
        try:
            assert entry["url"] in tap.stderr.readline().decode()
            httpx2.post(entry["url"], content=call(1, "ok"), headers=entry["http_headers"], trust_env=False, timeout=60)
        finally:
            tap.terminate()
            server.stop()
    assert (server.calls, server.requests[0].headers["x-team"]) == (["ok"], "blue")


@pytest.mark.long
@pytest.mark.parametrize(
    ("client", "settings", "complaint"),
    [
        ("cursor", None, "No server is named shop"),
        ("cursor", {"inline": "filesystem"}, "only inside meshtui"),
        ("cursor", {"url": "ws://127.0.0.1:1"}, "WebSocket"),
        ("cursor", {"url": "${SHOP_URL}"}, "starts with a variable"),
        ("claude-desktop", {"url": "http://127.0.0.1:1"}, "only commands"),
    ],
)
def test_a_server_that_cannot_be_tapped_is_explained(project, client, settings, complaint):
    project.configure({"shop": settings} if settings else {})
    done = project.cli("connect", client, "--tap", "shop")
    assert (done.returncode, done.stdout, complaint in done.stderr) == (2, "", True), done.stderr
