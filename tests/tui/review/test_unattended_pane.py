"""Review's pane of unattended writes."""

import pytest

from tests.approvals.wiki import servers_of
from tests.support import hold, until
from tests.tui.driving import open_app, screen_text, see

TITLE = "Since you last looked"
TIDY = """\
for n in range(3):
    await files.write_file(path=f"tmp/[b]{n}.md", content="x")
await files.write_file(path="src/main.py", content="kept\\n")
"""
BEFORE = "kept\n" + "".join(f"lost {n}\n" for n in range(30))


@pytest.fixture
def main_py(project):
    for name in ("src", "tmp"):
        (project.root / "data" / name).mkdir(parents=True)
    project.configure(servers_of(project, tools={"write_file": "allow"}))
    (path := project.root / "data/src/main.py").write_text(BEFORE)
    return path


async def tidied(pilot):
    tab = await pilot.app.show_tab("review")
    await see(pilot, "Nothing waits")
    assert TITLE not in screen_text(pilot.app)
    await pilot.app.mesh.as_agent("tidy").run(TIDY)
    await see(pilot, "4 writes ⚠ 1")
    tab.unattended.enter()
    await pilot.pause()
    return tab


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_a_large_removal_comes_first_with_its_diff_and_is_undone(project, main_py, size):
    async with open_app(project.root, size=size) as pilot:
        await tidied(pilot)
        await see(pilot, "⚠ write_file src/")
        await pilot.press("enter")
        for text in ("removes 30", "- lost 0"):
            await see(pilot, text)
        await pilot.press("u")
        await see(pilot, "Restore files.write_file src/main.py")
        await pilot.press("y")
        await see(pilot, "↶ src/main.py")
        assert main_py.read_text() == BEFORE
        await pilot.press("escape")
        await see(pilot, "↶ write_file src/")
        await pilot.press("home", "enter")
        await see(pilot, "tmp/[b]2.md")


@pytest.mark.long
async def test_it_outlasts_a_glance_elsewhere_and_a_restart_until_it_is_marked_seen(project, main_py):
    async with open_app(project.root) as pilot:
        await tidied(pilot)
        await pilot.app.show_tab("activity")
        await see(pilot, "4 writes ")
    async with open_app(project.root) as pilot:
        tab = await pilot.app.show_tab("review")
        await see(pilot, TITLE)
        tab.unattended.enter()
        await pilot.press("c")
        await until(lambda: not tab.unattended.display and tab.waiting.has_focus_within)
        assert (await pilot.app.mesh.unattended.summary()).total == 0


@pytest.mark.long
async def test_all_of_it_is_undone_at_once_while_a_proposal_waits(project, main_py):
    async with open_app(project.root, size=(80, 24)) as pilot:
        await tidied(pilot)
        await hold(pilot.app.mesh)
        await pilot.press("U")
        await see(pilot, "Undo 4 unattended writes")
        await see(pilot, "Restore files.write_file src/main.py")
        await pilot.press("y")
        await until(lambda: main_py.read_text() == BEFORE)
        assert project.writes == []
