"""The official clients on a mock of the everything server, whose handshake is not the one that they make."""

import pytest

from tests.interop.test_tap import PACKAGES, use
from tests.mocks import sdk_server
from tests.recordings.recorded import recording
from tests.recordings.test_mock import client_of
from tests.support import MESHTUI

pytestmark = pytest.mark.interop

EVERYTHING = ["node", str(PACKAGES / "@modelcontextprotocol" / "server-everything" / "dist" / "index.js"), "stdio"]
GENERATIONS = (None, "legacy", "auto", {"pin": "2026-07-28"})


async def test_every_official_client_can_use_a_mock_of_the_everything_server(project):
    project.configure({"everything": {"command": EVERYTHING}})
    async with recording(project) as mesh:
        assert await mesh.call("everything", "echo", {"message": "héllo"}) == "Echo: héllo"
        weather = await mesh.call("everything", "get-structured-content", {"location": "Chicago"})
        listed = len(mesh.servers["everything"].tools)
    path = project.root / "tapes" / "everything.jsonl"
    for generation in GENERATIONS:
        seen = use(
            command=[*MESHTUI, "mock", str(path)], generation=generation, tool="echo", given={"message": "héllo"}
        )
        assert seen == {"tools": listed, "text": "Echo: héllo"}, generation
    for mode in ("legacy", "auto", "2026-07-28"):
        async with client_of(path, mode=mode) as client:
            assert len((await client.list_tools()).tools) == listed
            result = await client.call_tool("get-structured-content", {"location": "Chicago"})
            assert result.structured_content == weather


async def test_every_typescript_client_can_use_a_recording_of_the_newer_generation(project):
    with sdk_server.serve("http") as url:
        project.configure({"kitchen": {"url": url, "protocol": "2026-07-28"}})
        async with recording(project) as mesh:
            await mesh.call("kitchen", "add", {"a": 1, "b": 2})
    command = [*MESHTUI, "mock", str(project.root / "tapes" / "kitchen.jsonl")]
    for generation in GENERATIONS:
        assert use(command=command, generation=generation, tool="add", given={"b": 2, "a": 1})["text"] == "3"
