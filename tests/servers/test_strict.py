import asyncio
import json
from contextlib import asynccontextmanager, suppress

import pytest
from msgspec.structs import replace

from meshtui import Mesh
from meshtui.calls.senders import StrictSender
from meshtui.errors import ServerError
from meshtui.events import Notice
from meshtui.mesh.calls import Calls
from meshtui.servers.protocol.violations import violations
from meshtui.trust.identity import PERSON, Scope
from meshtui.workspace.paths import Workspace
from tests.mocks.verbatim import FINE, TOOL, answer
from tests.servers.broken import BROKEN, NOISY, SOUND, block, calling, listing, result, verbatim
from tests.support import core_of

FAULTY = BROKEN | NOISY
SECRET = "sk-0123456789abcdefghijklmnopqrstuvwxyz0123456789"


@asynccontextmanager
async def opened(project, settings, *, strict):
    project.configure({"it": settings})
    async with Mesh.for_host(Workspace(project.root), strict=strict) as mesh:
        mesh.said = []
        mesh.events.subscribe(Notice, lambda notice: mesh.said.append(notice.text))
        yield mesh


@pytest.mark.parametrize("name", FAULTY)
async def test_what_official_clients_reject_is_a_warning_and_in_strict_mode_an_error(project, name):
    script, words = FAULTY[name]
    async with opened(project, verbatim(script), strict=False) as mesh:
        assert await mesh.raw("it", "it")
    assert words in " ".join(mesh.said)
    async with opened(project, verbatim(script), strict=True) as mesh:
        with pytest.raises(ServerError, match="official clients reject") as caught:
            await mesh.raw("it", "it")
    assert words in str(caught.value)


@pytest.mark.parametrize("script", [*SOUND.values(), {"start": ["~2.2"], "server/discover": []}])
async def test_a_sound_server_passes_without_a_word(project, script):
    async with opened(project, verbatim(script), strict=True) as mesh:
        await mesh.call("it", "it")
    assert mesh.said == []


@pytest.mark.long
@pytest.mark.parametrize("transport", ["stdio", "http", "sse"])
async def test_the_python_sdks_server_passes(project, sdk_server, transport):
    async with opened(project, sdk_server(transport), strict=True) as mesh:
        await mesh.call("it", "work")
        await mesh.calls.resources("it").read("menu://today")
        await mesh.calls.resources("it").prompt("review", {"dish": "soup"})
    assert mesh.said == []


@pytest.mark.parametrize("name", ["text is an object", "text is missing", "content is text"])
async def test_content_that_cannot_be_read_is_an_error_even_when_lenient(project, name):
    script, words = BROKEN[name]
    async with opened(project, verbatim(script), strict=False) as mesh:
        report = await mesh.run("await it.it()")
    assert words in report.error.message
    # The tool is a write, and it did answer, so the report must not say that nothing happened.
    assert [write["state"] for write in report.writes] == ["unknown"]


async def test_a_run_is_told_once_that_meshtui_was_lenient(project):
    async with opened(project, verbatim(BROKEN["isError is text"][0]), strict=False) as mesh:
        reports = [await mesh.run("await it.it()") for _ in range(2)]
    assert [["--strict fails" in text for text in report.warnings] for report in reports] == [[True], []]


async def test_a_broken_answer_fails_only_its_own_call(project):
    async with opened(project, project.mock, strict=True) as mesh:
        slow = asyncio.create_task(mesh.call("it", "slow", {"seconds": 0.5}))
        with pytest.raises(ServerError):
            await mesh.call("it", "reply", {"result": {"content": [1]}})
        assert await slow == {"seconds": 0.5}


async def test_the_results_of_any_sender_are_judged(project):
    class Canned:
        async def send(self, call, options):
            return {"content": [{"type": "image"}, {"type": SECRET}]}

    async with opened(project, verbatim({}, env={"TOKEN": SECRET}), strict=True) as mesh:
        pipeline = core_of(mesh).pipeline
        calls = Calls(Scope(PERSON), replace(pipeline, sender=StrictSender(Canned(), mesh.events, mesh.mask)))
        outcome = await calls.send(await calls.live_tool("it", "it"), {})
    assert ("content[0].data is missing" in str(outcome.error), SECRET in str(outcome.error)) == (True, False)


@pytest.mark.parametrize("strict", [False, True])
async def test_a_violation_shows_no_part_of_a_secret(project, strict):
    for text in (SECRET, "x" * 180 + SECRET):
        async with opened(project, verbatim(block(type=text), env={"TOKEN": SECRET}), strict=strict) as mesh:
            report = await mesh.run("await it.it()")
        told = f"{mesh.said} {report.error} {report.warnings}"
        assert ("content[0].type" in told, SECRET[:8] in told) == (True, False)
    async with opened(project, verbatim(block(type="hunter2"), tools={"it": "secret"}), strict=strict) as mesh:
        with suppress(ServerError):
            await mesh.call("it", "it")
        assert "hunter2" not in str(mesh.said)


@pytest.mark.long
def test_strict_fails_a_command_whose_snippet_caught_the_error(project):
    project.configure({"it": verbatim(result({"content": [1]}))})
    code = "try:\n    await it.it()\nexcept Exception:\n    pass\n7"
    assert project.cli("run", "-c", code).returncode == 0
    done = project.cli("--strict", "run", "-c", code, "--json")
    assert (done.returncode, json.loads(done.stdout)["result"]) == (1, 7)


@pytest.mark.long
def test_strict_judges_the_live_list_and_not_the_cached_one(project):
    slow = {"start": ["~3.5"], "server/discover": []}
    project.configure({"it": verbatim(listing(description=None) | slow)})
    assert [project.cli(*words).returncode for words in (["tools"], ["--strict", "tools"])] == [0, 1]


def test_an_agent_gets_the_error_too(project):
    tools = {"tools/list": [answer({"tools": [TOOL | {"annotations": {"readOnlyHint": True}}]})]}
    project.configure({"it": verbatim(tools | calling("oops", answer(FINE)))})
    done = project.cli("--strict", "run", "--as-agent", "a", "--json", "-c", "await it.it()")
    assert "official clients reject" in json.loads(done.stdout)["error"]["message"]


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"method": "tools/call", "params": {"name": "a", "arguments": {}}}, []),
        ({"method": "tools/call", "params": {"name": "a", "arguments": "{}"}}, ["params.arguments must be an object"]),
        ({"method": "prompts/get", "params": {"name": "a", "arguments": {"n": 1}}}, ["params.arguments.n must be a"]),
        ({"method": "ping", "id": None}, ["id must be a string or an integer"]),
        ({"method": "ping", "params": None}, ["params must be an object"]),
        ({"method": ["odd"]}, ["method must be a string"]),
        ({"method": "something/else", "params": {"a": 1}}, []),
    ],
)
def test_a_clients_frames_are_judged_too(message, expected):
    found = violations({"jsonrpc": "2.0", "id": 1} | message, sender="client")
    assert [text[: len(start)] for text, start in zip(found, expected, strict=True)] == expected


def test_the_newer_generation_may_send_any_structured_value_or_ask_for_input():
    for body in ({"resultType": "complete", "content": [], "structuredContent": [1]}, {"resultType": "input_required"}):
        assert violations({"jsonrpc": "2.0", "id": 1, "result": body}, sender="server", method="tools/call") == []
