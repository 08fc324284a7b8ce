"""One snippet across four servers that other people wrote, through the CLI and through the TUI."""

import json
import subprocess
from pathlib import Path

import pytest

from meshtui import Mesh
from meshtui.tui.requests import OpenCode
from tests.support import first_id, hold, until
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


RENAME = """\
for name in ("notes.txt", "data.json"):
    await files.get_file_info(path=f"{root}/{name}")
    await files.write_file(path=f"{root}/{name}", content="second line")
await files.edit_file(path=root + "/notes.txt", edits=[{"oldText": "second", "newText": "third"}])
notes = await files.read_text_file(path=root + "/notes.txt")
await files.write_file(path=root + "/new.txt", content=notes["content"])
await git.git_add(repo_path=root, files=["notes.txt"])
await git.git_commit(repo_path=root, message="Rename")
"""


async def test_a_change_and_its_commit_take_one_decision_and_one_undo_restores_the_files(real):
    (real.root / "data.json").write_bytes(data := b'{"content":  "x"}\r\n')
    async with Mesh.open(real.root) as mesh:
        held = await hold(mesh, RENAME, inputs={"root": str(real.root)})
        plan = await mesh.plans.make(held.run_id)
        previews = [mesh.plans.shown(plan, number).preview for number in range(1, 7)]
        assert [item and item.content for item in previews[:3]] == ["first line", data.decode(), "second line"]
        assert (previews[3].standing, previews[4:]) == ("missing", [None, None])
        assert (await mesh.plans.approve(plan.id)).run.status == "completed"
        assert [(real.root / name).read_text() for name in ("notes.txt", "new.txt")] == ["third line"] * 2
        await mesh.undo.apply(await mesh.undo.prepare(held.run_id))
    assert [(real.root / name).read_bytes() for name in ("notes.txt", "data.json")] == [b"first line", data]


async def test_a_line_that_is_added_while_a_rewrite_waits_is_not_lost(real):
    async with Mesh.open(real.root) as mesh:
        held = await hold(mesh, f"await files.write_file(path='{real.root}/notes.txt', content='rewritten')")
        (real.root / "notes.txt").write_text("first line\nmine")
        assert (await mesh.proposals.approve(first_id(held))).proposal.state == "stale"
    assert (real.root / "notes.txt").read_text() == "first line\nmine"
