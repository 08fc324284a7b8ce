"""The whole protocol against the SDK's own server, over each transport and on both generations."""

import asyncio
import secrets

import pytest

from meshtui.errors import ToolError
from meshtui.servers.protocol.peer import Progress
from tests.support import core_of, until

MODERN, OLDER = "2026-07-28", "2025-11-25"
STDIO = [("stdio", "auto", MODERN), ("stdio", "legacy", OLDER)]
LOOPBACK = [
    ("http", "auto", MODERN),
    ("http", "legacy", OLDER),
    ("websocket", "auto", MODERN),
    ("websocket", "legacy", OLDER),
    ("sse", "auto", OLDER),
]
on_loopback = pytest.mark.parametrize("route", LOOPBACK, ids=lambda route: "-".join(route[:2]))
everywhere = pytest.mark.parametrize("route", STDIO + LOOPBACK, ids=lambda route: "-".join(route[:2]))


class Diner:
    def __init__(self):
        self.asked = []

    async def elicit(self, server, request):
        self.asked.append((server, request["message"]))
        return {"action": "accept", "content": {"dish": "soup"}}

    async def sample(self, server, request):
        self.asked.append((server, request["messages"][0]["content"]["text"]))
        return "teal"


@pytest.fixture
async def kitchen(route, connect, sdk_server):
    transport, protocol, _ = route
    return await connect(sdk_server(transport) | {"protocol": protocol, "roots": ["."], "log_level": "info"})


async def state_reaches(mesh, key, value):
    async with asyncio.timeout(60):
        while await mesh.call("it", "read_state", {"key": key}) != value:
            await asyncio.sleep(0.01)


@pytest.mark.long
@everywhere
async def test_one_connection_carries_concurrent_calls_and_list_changes(kitchen, route):
    assert await kitchen.call("it", "add", {"a": 1, "b": 2}) == 3
    connection = core_of(kitchen).servers["it"]
    info, session = connection.info, await connection.ready()
    assert (info.protocol, info.name, info.version, info.instructions) == (route[2], "kitchen", "1.2", "Ask for soup.")
    assert await asyncio.gather(*(kitchen.call("it", "meet", {"party": 5}) for _ in range(5))) == ["met"] * 5

    if route[:2] == ("http", "legacy"):
        # Changes travel on an event stream, which opens beside the first requests.
        await until(lambda: any(b'"GET ' in frame.data for frame in kitchen.frames))
    name = f"new_{secrets.token_hex(4)}"
    await kitchen.call("it", "grow", {"name": name})
    await until(lambda: any(tool["name"] == name for tool in connection.tools))
    assert await kitchen.call("it", name) == "new"
    assert await connection.ready() is session
    assert connection.warnings == []


@on_loopback
async def test_progress_and_log_messages_arrive(kitchen):
    steps = []
    outcome = await kitchen.calls.send(await kitchen.calls.live_tool("it", "work"), {}, steps.append)
    assert outcome.checked_value() == "done"
    assert steps == [Progress(1, 2, "step 1"), Progress(2, 2, "step 2")]
    await until(lambda: any(b"boiled over" in frame.data for frame in kitchen.frames))


@on_loopback
async def test_a_cancelled_call_stops_on_the_server(kitchen):
    before = await kitchen.call("it", "read_state", {"key": "waiting"})
    call = asyncio.create_task(kitchen.call("it", "wait_for_ever"))
    await state_reaches(kitchen, "waiting", before + 1)
    call.cancel()
    await state_reaches(kitchen, "cancelled", before + 1)


@on_loopback
async def test_a_person_answers_the_servers_questions(kitchen, project):
    kitchen.set_prompt_handler(diner := Diner())
    assert await kitchen.call("it", "order") == "small soup"
    assert await kitchen.call("it", "colour") == "teal"
    assert await kitchen.call("it", "roots") == [project.root.resolve().as_uri()]
    assert diner.asked == [("it", "What would you like?"), ("it", "A colour?")]


@on_loopback
async def test_a_tool_that_needs_an_answer_says_so_with_no_person(kitchen):
    for tool in ("order", "colour"):
        with pytest.raises(ToolError, match="nobody here can answer it"):
            await kitchen.call("it", tool)


async def test_sse_can_be_pinned_to_the_newer_generation(connect, sdk_server):
    mesh = await connect(sdk_server("sse") | {"type": "sse", "protocol": MODERN})
    assert await mesh.call("it", "add", {"a": 2, "b": 2}) == 4
    assert mesh.servers["it"].info.protocol == MODERN


async def test_a_server_in_this_process_is_spoken_to_in_frames():
    from meshtui import Mesh, mcp_tools
    from tests.mocks.sdk_server import build

    async with Mesh([mcp_tools(build(), "it")]) as mesh:
        frames = []
        core_of(mesh).servers.tap_listeners.append(frames.append)
        assert await mesh.call("it", "add", {"a": 2, "b": 3}) == 5
        assert [frame.kind for frame in frames if frame.method == "tools/call"] == ["sent", "received"]
