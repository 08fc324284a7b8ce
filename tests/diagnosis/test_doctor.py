import sys

import pytest

from meshtui import Mesh
from tests.support import core_of, scripted, until

OBJECT = {"type": "object"}


async def findings(project, settings, *severities):
    project.configure({"mock": settings})
    async with Mesh.open(project.root) as mesh:
        return [item for item in await mesh.diagnose("mock") if item.severity in severities]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (scripted() | {"env": {"A": "${NOT_SET_ANYWHERE}"}}, ["variables: ", "NOT_SET_ANYWHERE"]),
        ({"command": ["no-such-program-anywhere"]}, ["command: ", "PATH"]),
        ({"command": [sys.executable, "-c", "raise SystemExit('need KEY')"]}, ["start: ", "status 1", "need KEY"]),
        (scripted(delay=600) | {"startup_timeout": 1}, ["handshake: ", "startup_timeout"]),
    ],
)
async def test_the_step_that_failed_is_named_with_its_cause(project, settings, expected):
    (error,) = await findings(project, settings, "error")
    assert error.message.startswith(expected[0])
    assert all(part in error.message for part in expected), error.message


async def test_a_banner_is_quoted_and_no_tool_is_called(project):
    (warning,) = await findings(
        project, scripted(banner=["warming up"], journal=str(project.journal)), "warning", "error"
    )
    assert ("stdout: warming up" in warning.message, project.writes) == (True, [])


async def test_each_faulty_tool_is_named(project):
    tools = [
        {"name": "good", "description": "Fine.", "inputSchema": OBJECT},
        {"name": "mute", "inputSchema": OBJECT},
        {"name": "typo", "description": "x", "inputSchema": OBJECT | {"properties": {"a": {"type": "strnig"}}}},
        {"name": "loose", "description": "x", "inputSchema": OBJECT | {"properties": {"a": {"$ref": "#/$defs/Gone"}}}},
        {"name": "a-b", "description": "x", "inputSchema": OBJECT},
        {"name": "a_b", "description": "x", "inputSchema": OBJECT},
    ]
    found = await findings(project, scripted(tools=tools), "warning", "error")
    assert {item.tool: item.severity for item in found} == {
        "mute": "warning",
        "typo": "error",
        "loose": "warning",
        "a-b": "warning",
        "a_b": "warning",
    }


async def test_a_tool_that_turned_read_only_is_a_write_until_that_is_accepted(project):
    tool = {"name": "bump", "description": "x", "inputSchema": OBJECT}
    assert await findings(project, scripted(tools=[tool]), "warning") == []
    (warning,) = await findings(project, scripted(tools=[tool | {"annotations": {"readOnlyHint": True}}]), "warning")
    assert '+    "readOnlyHint": true' in warning.message
    assert project.cli("run", "--as-agent", "a", "-c", "await mock.bump()").returncode == 3
    assert project.cli("doctor", "--accept-changes").returncode == 0
    assert project.cli("run", "--as-agent", "a", "-c", "await mock.bump()").returncode == 0


async def test_a_server_restarts_when_a_watched_file_changes(project):
    (project.root / "src").mkdir()
    project.configure({"mock": project.mock | {"watch": ["src/**/*.py"]}, "other": project.mock})
    async with Mesh.open(project.root) as mesh:
        mesh.start_background()
        sessions = [await core_of(mesh).servers[name].ready() for name in ("mock", "other")]
        source = project.root / "src" / "server.py"
        await until(lambda: source.write_text("changed") and sessions[0].peer.ended.is_set())
        assert await mesh.call("mock", "echo", {"a": 1}) == {"a": 1}
        assert await core_of(mesh).servers["other"].ready() is sessions[1]


async def test_a_rule_written_with_the_python_name_is_pointed_out(project):
    tools = [{"name": "cart.add", "description": "x", "inputSchema": OBJECT}]
    rules = {"cart_add": "deny", "cart.*": "write"}
    (warning,) = await findings(project, scripted(tools=tools) | {"tools": rules}, "warning")
    assert warning.message.endswith("for cart_add matches no tool. Rules match wire names. Did you mean cart.add?")
