"""One snippet across four servers that other people wrote, through the CLI and through the TUI."""

import json
import subprocess
from pathlib import Path

import pytest

from meshtui.tui.requests import OpenCode
from tests.support import until
from tests.tui.driving import open_app, see

pytestmark = pytest.mark.interop

TOOLS = Path(__file__).parents[2] / ".tools"

SNIPPET = """\
import asyncio

echoed, file, log, converted = await asyncio.gather(
    everything.echo(message="hello"),
    files.read_text_file(path=root + "/notes.txt"),
    git.git_log(repo_path=root, max_count=1),
    time_server.convert_time(source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo"),
)
[echoed, file["content"], "Add the notes" in str(log), converted["time_difference"]]
"""
RESULT = ["Echo: hello", "first line", True, "+9.0h"]


@pytest.fixture
def real(project):
    (project.root / "notes.txt").write_text("first line")
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for words in (["init", "-q"], ["add", "notes.txt"], ["commit", "-qm", "Add the notes"]):
        subprocess.run([*git, *words], cwd=project.root, check=True)
    node, python = TOOLS / "node_modules" / ".bin", TOOLS / "servers" / "bin"
    project.configure(
        {
            "everything": {"command": [str(node / "mcp-server-everything"), "stdio"]},
            "files": {"command": [str(node / "mcp-server-filesystem"), "."]},
            "git": {"command": [str(python / "mcp-server-git")]},
            "time": {"command": [str(python / "mcp-server-time"), "--local-timezone", "UTC"]},
        }
    )
    return project


def test_one_snippet_joins_four_servers_from_the_command_line(real):
    done = real.cli("run", "-c", SNIPPET, "--input", f"root={real.root}", "--json")
    assert json.loads(done.stdout).get("result") == RESULT, done.stdout


def test_they_pass_in_strict_mode(real):
    more = """
await everything.get_tiny_image()
await everything.get_structured_content(location="Chicago")
await everything.get_annotated_message(messageType="error", includeImage=True)
await everything.get_resource_links(count=3)
await everything.get_resource_reference(resourceType="Blob", resourceId=2)
await everything.trigger_long_running_operation(duration=0.2, steps=2)
await mesh.read_resource("everything", (await mesh.resources("everything"))[0]["uri"])
await mesh.prompt("everything", "simple-prompt")
"""
    for words in (["run", "-c", SNIPPET + more, "--input", f"root={real.root}"], ["doctor"]):
        done = real.cli("--strict", *words)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout


def test_the_doctor_finds_no_error_in_them(real):
    done = real.cli("doctor", "--json")
    assert [item for item in json.loads(done.stdout) if item["severity"] == "error"] == []


async def test_one_snippet_joins_four_servers_in_the_editor(real):
    async with open_app(real.root, first=OpenCode(f"root = {str(real.root)!r}\n{SNIPPET}", "join")) as pilot:
        history = pilot.app.mesh.history
        await pilot.press("ctrl+r")
        (run,) = await until(lambda: [run for run in history.recent(1) if run.ended_at])
        assert history.record(run.id).result == RESULT
        await see(pilot, "+9.0h")
