"""`meshtui mock`, and a tap that records for it."""

import json
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from mcp_types import ElicitResult

from tests.mocks import sdk_server
from tests.recordings.recorded import SHOP, lines, recording
from tests.support import MESHTUI
from tests.tap.taps import call, converse, hello, line


def client_of(path, **options):
    return Client(StdioServerParameters(command=MESHTUI[0], args=[*MESHTUI[1:], "mock", str(path)]), **options)


@pytest.mark.parametrize("recorded_in", ["legacy", "2026-07-28"])
async def test_the_official_client_uses_a_mock_in_either_generation(project, recorded_in):
    with sdk_server.serve("http") as url:
        project.configure({"kitchen": {"url": url, "protocol": recorded_in}})
        async with recording(project) as mesh:
            assert (await mesh.run("[await kitchen.work(), await kitchen.order()]")).result == ["done", "decline"]
            await mesh.calls.resources("kitchen").read("menu://today")

    async def elicit(context, params):
        seen.append(params.message)
        return ElicitResult(action="cancel")

    async def progress(done, total, message):
        seen.append(message)

    for mode in ("legacy", "2026-07-28"):
        seen = []
        async with client_of(
            project.root / "tapes" / "kitchen.jsonl", mode=mode, elicitation_callback=elicit
        ) as client:
            assert "order" in [tool.name for tool in (await client.list_tools()).tools]
            assert (await client.call_tool("work", progress_callback=progress)).structured_content == {"result": "done"}
            assert (await client.call_tool("order")).content[0].text == "decline"
            assert (await client.read_resource("menu://today")).contents[0].text == "soup\nbread"
        is_asked = mode == "legacy" or recorded_in != "legacy"
        assert seen == ["step 1", "step 2", *(["What would you like?"] if is_asked else [])]


async def test_an_older_client_gets_no_structured_result_that_it_would_reject(project):
    project.configure({"memory": {"inline": "state"}})
    async with recording(project) as mesh:
        assert await mesh.call("memory", "keys") == []
    async with client_of(project.root / "tapes" / "memory.jsonl", mode="legacy") as client:
        assert (await client.call_tool("keys")).content[0].text == "[]"


def test_a_mock_gives_each_request_its_own_id_and_outlives_nonsense(tmp_path):
    params = {"protocolVersion": "2099-01-01", "capabilities": {"elicitation": {}}}
    sent = [
        line(id="hello", method="initialize", params=params),
        b"nonsense\n",
        line(id=7, method="tools/call", params={"name": "order", "_meta": {"progressToken": "p"}}),
        line(id=8, method="ping"),
        line(id="question-1", result={"action": "decline"}),
        call(9, "order").replace(b"\n", b"\r\n"),
        line(id="question-2", result={"action": "decline"}),
    ]
    done = subprocess.run([*MESHTUI, "mock", SHOP], input=b"".join(sent), capture_output=True, cwd=tmp_path, check=True)
    answers = [json.loads(text) for text in done.stdout.splitlines()]
    assert [answer.get("method") or answer["id"] for answer in answers] == [
        *("hello", None, "notifications/progress", "elicitation/create", 8),
        *("notifications/message", 7, "notifications/tools/list_changed"),
        *("elicitation/create", "notifications/message", 9),
    ]
    assert (answers[0]["result"]["protocolVersion"], answers[2]["params"]["progressToken"]) == ("2025-06-18", "p")
    assert (done.stderr, list(tmp_path.iterdir())) == (b"", [])


def test_a_mock_loads_no_slow_library_and_names_a_damaged_file(tmp_path):
    (path := tmp_path / "cut.jsonl").write_bytes(SHOP.read_bytes()[:100])
    done = subprocess.run([*MESHTUI, "mock", path], input="", capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout, "cut.jsonl, line 2" in done.stderr) == (2, "", True)
    command = [sys.executable, "-X", "importtime", "-m", "meshtui", "mock", SHOP]
    loaded = subprocess.run(command, input="", capture_output=True, text=True, check=True).stderr.split()
    assert "meshtui.tap.mock" in loaded
    assert not {"mcp", "pydantic", "typer", "asyncio"}.intersection(loaded)


@pytest.mark.long
def test_a_tap_records_without_secrets_and_the_same_command_replays(project, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "token-0123456789")
    project.configure(rules={"reply": "secret"})
    requests = [hello(), call(1, "env", name="API_TOKEN"), call(2, "reply", result={"pin": "hunter2"})]

    def through(option, *command):
        tap = [*MESHTUI, "-C", str(project.root), option, "tapes", "tap", "--name", "mock", "--", *command]
        return [json.loads(answer) for answer in converse(tap, *requests)[0]]

    assert through("--record", *project.mock["command"])[2]["result"] == {"pin": "hunter2"}
    assert [item.get("method") for item in lines(project)] == [None, "initialize", "tools/call"]
    _, token, secret = through("--replay", "not-installed")
    assert (token["result"]["content"][0]["text"], "no match" in secret["error"]["message"]) == ("•••", True)


@pytest.mark.long
async def test_a_tap_records_over_http(project):
    with sdk_server.serve("http") as url:
        options = ["--record", "tapes", "tap", "--name", "web", "--to", url, "--port", "0"]
        with subprocess.Popen([*MESHTUI, "-C", project.root, *options], stderr=subprocess.PIPE, text=True) as tap:
            try:
                async with Client(tap.stderr.readline().split()[-1]) as client:
                    await client.call_tool("add", {"a": 1, "b": 2})
            finally:
                tap.terminate()
            assert "Recorded 2 answers" in tap.stderr.read()
    async with client_of(project.root / "tapes" / "web.jsonl") as client:
        assert (await client.call_tool("add", {"b": 2, "a": 1})).structured_content == {"result": 3}
