"""What a release stored must open whole in every later one. A fixture is never regenerated."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from meshtui import Mesh
from meshtui.notes.note import Target
from meshtui.servers.traffic.log import TrafficFilter

FIXTURES = Path(__file__).parent / "fixtures"
PLANS_AND_PREVIEWS = ("UPDATE plans SET expires_at = strftime('%s') + 3600", "UPDATE previews SET at = strftime('%s')")


def copy_of(fixture, folder, *more):
    root = Path(shutil.copytree(FIXTURES / fixture, folder / fixture))
    # Moved to the present, or the fixture would expire and be pruned as it ages.
    with closing(sqlite3.connect(root / ".meshtui" / "state" / "state.db")) as database, database:
        database.execute("UPDATE proposals SET expires_at = strftime('%s') + 3600")
        database.execute("UPDATE audit SET at = strftime('%s')")
        for statement in more:
            database.execute(statement)
    return root


@pytest.fixture
def root(tmp_path):
    return copy_of("format-1", tmp_path)


async def test_a_workspace_of_format_1_opens_whole(root):
    async with Mesh.open(root) as mesh:
        note = Target("files", "read_file")
        assert {tool.name: mesh.tools.access(tool) for tool in mesh.tools.all("files")}["files.edit_file"] == "deny"
        assert [version.markdown for version in mesh.notes.history(note)] == ["Returns the text.", "The first version."]
        assert mesh.notes.text(note) == "Returns the text."
        assert [run.status for run in mesh.history.recent(10)] == ["failed", "pending", "completed", "completed"]
        assert [entry.event for entry in mesh.audit.entries()] == ["proposed", "proposed", "rejected"]
        assert {item.tool: item.calls for item in mesh.traffic.summary(TrafficFilter())} == {"read_file": 2, "set": 1}
        assert await mesh.call("memory", "get", {"key": "kept"}) == {"n": 1}
        assert (await mesh.tools.search("read a file")).tools[0].name == "files.read_file"
        snippet = (mesh.workspace.snippets_folder / "show.py").read_text()
        assert (await mesh.run(snippet, inputs={"path": "data/a.txt"})).result == "one\n"


async def test_a_write_that_was_held_in_format_1_can_be_approved(root):
    async with Mesh.open(root) as mesh:
        (proposal,) = mesh.proposals.pending()
        assert (await mesh.proposals.approve(proposal.id)).run.result == "done"
    assert (root / "data" / "a.txt").read_text() == "one\ntwo\n"


async def test_a_workspace_of_format_2_opens_whole_with_its_plan_and_undo(tmp_path):
    root = copy_of("format-2", tmp_path, *PLANS_AND_PREVIEWS)
    async with Mesh.open(root) as mesh:
        assert [run.status for run in mesh.history.recent(10)] == ["pending", "completed"]
        assert (await mesh.plans.approve("pl_cf02bde15d")).run.result == "done"
        await mesh.undo.apply(await mesh.undo.prepare("p_7e1b8d4b3a"))
    assert [(root / "data" / f"{name}.txt").read_text() for name in "abc"] == ["old\n", "new\n", "new\n"]


async def test_a_workspace_of_format_3_opens_whole_with_its_plan_undo_grant_tests_and_contract(tmp_path):
    root = copy_of("format-3", tmp_path, *PLANS_AND_PREVIEWS, "UPDATE grants SET created_at = strftime('%s')")
    async with Mesh.open(root) as mesh:
        assert [item.tool for item in mesh.traffic.summary(TrafficFilter())] == ["read_file", "write_file"]
        assert [(grant.tool, grant.max_calls) for grant in mesh.grants.live()] == [("write_file", 5)]
        assert mesh.tests.names() == ["contract:files", "reads"]
        assert not any([(await mesh.tests.run(name)).has_failed for name in mesh.tests.names()])
        assert (await mesh.plans.approve("pl_191f8a7975")).run.result == "done"
        await mesh.undo.apply(await mesh.undo.prepare("p_5f9a0d22cd"))
    assert [(root / "data" / f"{name}.txt").read_text() for name in "abc"] == ["old\n", "new\n", "new\n"]


@pytest.mark.parametrize(
    ("fixture", "wish", "statuses"),
    [("search-1", None, [[], []]), ("search-2", "Save my notes", [["held"], ["ok", "error"]])],
)
async def test_a_search_database_opens_whole_with_its_log_and_its_hint(project, fixture, wish, statuses):
    project.configure({"files": {"inline": "filesystem"}})
    shutil.copytree(FIXTURES / fixture, project.state_folder)
    rows = json.loads(project.cli("search-report", "--json").stdout)
    assert [row["label"] for row in rows] == ["called"] * 2 + ["described"] * 13
    assert [(row["query"], row["request"]) for row in rows[:2]] == [("write a file", wish), ("read a file", None)]
    assert [[call["status"] for call in row["calls"]] for row in rows[:2]] == statuses
    # The hint was learned from searches in which the second result was always the one chosen.
    async with Mesh.open(project.root) as mesh:
        [best] = await mesh.search("file", limit=1)
    assert (best.name.replace(".", "/"), rows[-1]["rank"]) == (rows[-1]["tool"], 2)
