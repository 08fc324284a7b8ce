import asyncio
import shutil

import pytest

from meshtui.events import Events
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.config.watching import watch_workspace
from meshtui.workspace.paths import Workspace
from tests.support import core_of, until


@pytest.fixture
async def watched(project):
    """The config source, and the text of the notes at each time that they were reported."""
    workspace, stop, notes = Workspace(project.root), asyncio.Event(), []
    source = ConfigSource(workspace, Events())

    def on_notes():
        notes.extend(path.read_text() for path in workspace.notes_folder.glob("*.md"))

    task = asyncio.create_task(watch_workspace(workspace, stop, source.refresh, on_notes))
    project.configure(policy={"mode": "audit"})
    await until(lambda: source.current.policy.mode == "audit")
    yield source, notes
    stop.set()
    await task


async def test_a_broken_edit_and_its_repair_are_both_noticed(project, watched):
    source, _ = watched
    project.config_file.write_text("[oops")
    await until(lambda: source.error)
    project.configure(policy={"mode": "direct"})
    await until(lambda: not source.error)
    assert source.current.policy.mode == "direct"


async def test_notes_are_noticed_in_a_folder_that_is_new_or_made_again(watched):
    source, notes = watched
    folder = source.workspace.notes_folder
    for text in ("first", "second"):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        for version in (text, f"{text} edited"):
            (folder / "mock.md").write_text(version)
            assert await until(lambda version=version: version in notes)


async def test_only_a_changed_server_restarts(project, mesh):
    mesh.config_editor.add_servers({"same": project.mock, "changed": project.mock})
    mesh.start_background()
    sessions = [await core_of(mesh).servers[name].ready() for name in ("same", "changed")]
    project.configure({"same": project.mock | {"timeout": 5}, "changed": project.mock | {"env": {"A": "b"}}})
    await until(lambda: mesh.servers["changed"].config.env)
    mesh.config_editor.update_server("changed", project.mock | {"env": {"A": "b"}})
    assert await core_of(mesh).servers["same"].ready() is sessions[0]
    assert await core_of(mesh).servers["changed"].ready() is not sessions[1]
