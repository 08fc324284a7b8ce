"""What a release stored must open whole in every later one. The fixture is never regenerated."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from meshtui import Mesh
from meshtui.notes.note import Target


@pytest.fixture
def root(tmp_path):
    root = Path(shutil.copytree(Path(__file__).parent / "fixtures" / "format-1", tmp_path / "format-1"))
    # Moved to the present, or the fixture would expire and be pruned as it ages.
    with closing(sqlite3.connect(root / ".meshtui" / "state" / "state.db")) as database, database:
        database.execute("UPDATE proposals SET expires_at = strftime('%s') + 3600")
        database.execute("UPDATE audit SET at = strftime('%s')")
    return root


async def test_a_workspace_of_format_1_opens_whole(root):
    async with Mesh.open(root) as mesh:
        note = Target("files", "read_file")
        assert {tool.name: mesh.tools.access(tool) for tool in mesh.tools.all("files")}["files.edit_file"] == "deny"
        assert [version.markdown for version in mesh.notes.history(note)] == ["Returns the text.", "The first version."]
        assert mesh.notes.text(note) == "Returns the text."
        assert [run.status for run in mesh.history.recent(10)] == ["failed", "pending", "completed", "completed"]
        assert [entry.event for entry in mesh.audit.entries()] == ["proposed", "proposed", "rejected"]
        assert await mesh.call("memory", "get", {"key": "kept"}) == {"n": 1}
        assert (await mesh.tools.search("read a file")).tools[0].name == "files.read_file"
        snippet = (mesh.workspace.snippets_folder / "show.py").read_text()
        assert (await mesh.run(snippet, inputs={"path": "data/a.txt"})).result == "one\n"


async def test_a_write_that_was_held_in_format_1_can_be_approved(root):
    async with Mesh.open(root) as mesh:
        (proposal,) = mesh.proposals.pending()
        assert (await mesh.proposals.approve(proposal.id)).run.result == "done"
    assert (root / "data" / "a.txt").read_text() == "one\ntwo\n"
