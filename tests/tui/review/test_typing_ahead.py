"""Keys that arrive in one burst act on the row that the keys before them chose, or on none."""

import pytest
from textual import events

from meshtui.tui.review import desk
from meshtui.tui.widgets.text_editor import TextEditor
from tests.support import until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.review.arming import until_armed


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(desk, "ARRIVED_SECONDS", 0)
    monkeypatch.setattr(desk, "CHOSEN_SECONDS", 0)


@pytest.fixture
async def pilot(project):
    (folder := project.root / "data").mkdir()
    for name in "ab":
        (folder / name).write_text("old")
    project.configure({"mock": project.mock, "files": {"inline": "filesystem", "cwd": "data", "paths": ["data"]}})
    async with open_app(project.root) as pilot:
        yield pilot


def burst(pilot, *keys):
    for key in keys:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))


async def two_runs(pilot, *, approved=False):
    """Gives their ids, oldest first."""
    mesh, ids = pilot.app.mesh, []
    for name in "ab":
        ids.append((await mesh.as_agent("robot").run(f"await files.write_file(path='{name}', content='new')")).run_id)
        if approved:
            await mesh.proposals.approve(mesh.proposals.pending_ids()[0])
            await mesh.get_run(ids[-1], 60)
    return ids


@pytest.mark.long
@pytest.mark.parametrize("key", "aesrgA")
async def test_a_key_right_after_down_decides_neither_row(pilot, monkeypatch, key):
    await two_runs(pilot)
    tab = await pilot.app.show_tab("review")
    await until_armed(tab)
    # A timer may show the new row before the list has told of the move, and it then waits as one that arrived.
    monkeypatch.setattr(desk, "ARRIVED_SECONDS", 600)
    monkeypatch.setattr(desk, "CHOSEN_SECONDS", 600)
    burst(pilot, "down", key)
    await see(pilot, "Nothing was decided")
    assert (tab.waiting.rows.index, len(pilot.app.screen_stack)) == (1, 1)
    assert len(pilot.app.mesh.proposals.pending_ids()) == 2


async def test_enter_and_down_reach_the_step_that_is_then_skipped(pilot):
    await pilot.app.mesh.as_agent("robot").run("await mock.bump()\nawait files.write_file(path='a', content='new')")
    await pilot.app.mesh.as_agent("other").run("await mock.bump()")
    tab = await pilot.app.show_tab("review")
    await until_armed(tab)
    burst(pilot, "enter", "down", "s")
    await see(pilot, "Skip files.write_file")


@pytest.mark.long
@pytest.mark.parametrize(("name", "key"), [("review", "U"), ("activity", "u")])
async def test_undo_right_after_down_is_for_the_row_below(pilot, name, key):
    older, _ = await two_runs(pilot, approved=True)
    tab = await pilot.app.show_tab(name)
    pane = tab.decided if name == "review" else tab.runs
    pane.enter()
    await until(lambda: pane.rows.has_focus and len(pane.rows.items) == 2)
    await pilot.pause()
    burst(pilot, "down", key)
    await see(pilot, f"Undo the writes of {older}")


@pytest.mark.long
@pytest.mark.parametrize("name", ["review", "activity"])
async def test_the_code_that_opens_right_after_down_is_that_of_the_row_below(pilot, name):
    await two_runs(pilot)
    await pilot.app.show_tab(name)
    await see(pilot, "o Open code" if name == "activity" else "await files")
    await pilot.pause()
    burst(pilot, "down", "o")
    code = await until(lambda: next((item.text for item in pilot.app.query(TextEditor) if "'new'" in item.text), None))
    assert ("path='b'" if name == "review" else "path='a'") in code


async def test_cancel_right_after_down_asks_about_the_run_below(pilot):
    older, _ = await two_runs(pilot)
    await pilot.app.show_tab("activity")
    await see(pilot, "x Cancel run")
    burst(pilot, "down", "x")
    await see(pilot, f"robot's run {older}")


async def test_enter_right_after_down_opens_the_unattended_writes_below(project, pilot):
    project.config_file.write_text(f"[policy]\nmode = 'audit'\n{project.config_file.read_text()}")
    await pilot.app.mesh.as_agent("robot").run("await mock.bump()\nawait files.write_file(path='a', content='new')")
    tab = await pilot.app.show_tab("review")
    await until(lambda: len(tab.unattended.rows.items) == 2)
    await pilot.pause()
    tab.unattended.enter()
    await until(lambda: tab.unattended.rows.has_focus)
    burst(pilot, "down", "enter")
    await see(pilot, "1 write by mock.bump")
    assert "write by files" not in screen_text(pilot.app)
