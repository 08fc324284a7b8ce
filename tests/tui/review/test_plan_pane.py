import asyncio

import pytest

from meshtui.tui.review import desk
from meshtui.tui.review import plan as plan_pane
from meshtui.tui.widgets.text_editor import TextEditor
from meshtui.workspace.config.user import settings_file
from tests.support import sql, until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.review.arming import until_armed

LINES = "".join(f"line {number}\n" for number in range(57))
REWRITE = """\
for name in "abc":
    text = await files.read_file(path=name)
    await files.write_file(path=name, content=text[:70] if name == "c" else text.replace("0\\n", "0!\\n"))
"""


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for module, name in ((desk, "ARRIVED_SECONDS"), (desk, "CHOSEN_SECONDS"), (plan_pane, "PLAN_SECONDS")):
        monkeypatch.setattr(module, name, 0)


@pytest.fixture
def folder(project):
    (folder := project.root / "data").mkdir()
    for name in "abc":
        (folder / name).write_text(LINES, newline="")
    project.configure({"mock": project.mock, "files": {"inline": "filesystem", "cwd": "data", "paths": ["data"]}})
    return folder


async def planned(pilot, code):
    await pilot.app.mesh.as_agent("robot").run(code, reason="Tidy up")
    tab = await pilot.app.show_tab("review")
    await until(lambda: tab.steps.approvable)
    return tab


async def approve_plan(pilot, tab):
    await until(lambda: tab.steps.approvable and tab.steps.approvable.id in tab.steps.sight.seen)
    await pilot.press("P")


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_a_plan_is_read_approved_without_a_step_and_undone(project, folder, size):
    async with open_app(project.root, size=size) as pilot:
        tab = await planned(pilot, REWRITE)
        for text in ("robot plans 3 writes", "Tidy up", "A large removal: step 3.", "⚠ removes 47", "+12 −59", "/6 ·"):
            await see(pilot, text)
        # The panes below it fold once there is a plan, and a page is longer from then on.
        await until(lambda: not tab.snippet.size.height and not tab.done.size.height)
        await pilot.pause()
        seen = ""
        while tab.steps.rows.index == 0:
            await until(lambda: tab.detail.sheet.lines_in_view)
            seen += screen_text(pilot.app)
            await pilot.press("n")
        assert all(f"+ line {number}!" in seen for number in range(0, 57, 10))
        await pilot.press("enter", "down", "s", *"no", "enter")
        await see(pilot, "1 skipped")
        assert "A large removal" not in screen_text(pilot.app)
        await approve_plan(pilot, tab)
        await see(pilot, "2 applied, 1 skipped")
        assert [(folder / name).read_text() == LINES for name in "abc"] == [False, False, True]
        await see(pilot, "U Undo run")
        await pilot.press("U")
        await see(pilot, "2 writes will be undone")
        await see(pilot, "Restore files.write_file b")
        await pilot.press("y")
        await see(pilot, "Undid 2 writes")
        await until(lambda: screen_text(pilot.app).count("↶ files.write_file") == 2)
        assert "✓ files.write_file" not in screen_text(pilot.app)
        assert [(folder / name).read_text() for name in "abc"] == [LINES] * 3


@pytest.mark.long
async def test_a_logged_run_is_undone_from_activity(project, folder):
    project.config_file.write_text(f"[policy]\nmode = 'audit'\n{project.config_file.read_text()}")
    async with open_app(project.root) as pilot:
        await pilot.app.mesh.as_agent("robot").run(REWRITE)
        await pilot.app.show_tab("activity")
        await see(pilot, "3 writes done")
        await pilot.press("u")
        await see(pilot, "Restore files.write_file c")
        await pilot.press("y")
        await see(pilot, "Undid 3 writes")
        assert [(folder / name).read_text() for name in "abc"] == [LINES] * 3


async def test_a_later_step_is_edited_and_cannot_be_approved_by_itself(project):
    async with open_app(project.root) as pilot:
        tab = await planned(pilot, "made = await mock.bump(n=1)\nawait mock.bump(n=made['n'], tag='wrong')")
        await pilot.press("enter", "down")
        await until_armed(tab)
        await pilot.press("a", "e")
        await see(pilot, "Edit step 2")
        editor = pilot.app.screen.query_one(TextEditor)
        editor.text = editor.text.replace("wrong", "right")
        await pilot.press("ctrl+r")
        await see(pilot, "edited")
        assert project.writes == []
        await approve_plan(pilot, tab)
        await see(pilot, "2 applied")
        assert project.writes == [{"n": 1}, {"n": 1, "tag": "right"}]


@pytest.mark.long
async def test_rejecting_one_of_many_warns_and_offers_the_skip(project):
    async with open_app(project.root) as pilot:
        tab = await planned(pilot, "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(60)])")
        await until_armed(tab)
        await pilot.press("r")
        await see(pilot, "ends, and 59")
        await see(pilot, "skip it")


async def test_nothing_is_rehearsed_until_its_run_is_opened(project):
    async with open_app(project.root) as pilot:
        for number in (1, 2):
            await pilot.app.mesh.as_agent("robot").run(f"await mock.bump(n={number})\nawait mock.bump()")
        await until(lambda: pilot.app.waiting == 2)
        await pilot.pause(0.3)
        assert sql(project, "SELECT * FROM plans") == []
        tab = await pilot.app.show_tab("review")
        plan = await until(lambda: tab.steps.approvable)
        assert sql(project, "SELECT DISTINCT run_id FROM plans") == [(plan.run_id,)]


@pytest.mark.long
async def test_a_skip_lasts_while_another_run_is_looked_at_and_no_single_decision_passes_over_it(project):
    async with open_app(project.root) as pilot:
        tab = await planned(pilot, "import asyncio\nawait asyncio.gather(mock.bump(n=1), mock.bump(n=2))")
        await pilot.app.mesh.as_agent("other").run("await mock.bump(n=8)\nawait mock.bump(n=9)")
        await until(lambda: len(tab.waiting.rows.items) == 2)
        await pilot.press("enter", "down", "s", "enter")
        await see(pilot, "1 skipped")
        tab.waiting.rows.focus()
        await pilot.press("down")
        await see(pilot, "other plans 2 writes")
        await pilot.press("up")
        await see(pilot, "1 skipped")
        await until_armed(tab)
        assert not any(tab.check_action(action, ()) for action in ("approve", "together", "always_allow"))
        await approve_plan(pilot, tab)
        await see(pilot, "1 applied, 1 skipped")
        assert project.writes == [{"n": 1}]


@pytest.mark.long
async def test_a_skip_whose_step_has_gone_is_pointed_out(project):
    async with open_app(project.root) as pilot:
        await planned(pilot, "made = await mock.bump(n=1)\nawait mock.bump(n=2)\nawait mock.bump(n=made and 3 or 4)")
        await pilot.press("enter", "end", "s", "enter")
        await see(pilot, "1 skipped")
        await pilot.press("home", "s", "enter")
        await see(pilot, "1 of your skips and edits no longer fits a step")


@pytest.mark.long
@pytest.mark.parametrize("width", [80, 60])
async def test_the_key_that_rejects_stays_in_a_narrow_footer_from_every_pane(project, folder, width):
    async with open_app(project.root, size=(width, 24)) as pilot:
        tab = await planned(pilot, REWRITE)
        for pane in (tab.waiting, tab.steps, tab.detail):
            pane.enter()
            await until(lambda pane=pane: pane.has_focus_within)
            await see(pilot, "P Approve plan")
            await see(pilot, "r Reject")


async def test_a_narrow_plan_marks_no_step_as_done_and_names_the_key_for_the_next(project, folder):
    settings_file().parent.mkdir(parents=True, exist_ok=True)
    settings_file().write_text('[keys]\nreview.next = "f7"\n')
    async with open_app(project.root, size=(80, 24)) as pilot:
        await planned(pilot, REWRITE)
        await see(pilot, "+12 −59 · f7 Next ─")
        await see(pilot, "○ 3 write_file")
        assert "✓" not in screen_text(pilot.app)


async def test_the_step_on_show_changes_in_the_same_turn_as_the_plan(project):
    async with open_app(project.root) as pilot:
        tab = await pilot.app.show_tab("review")
        await pilot.app.mesh.as_agent("robot").run("await mock.bump(n=1)\nawait mock.bump(n=2)")
        async with asyncio.timeout(60):
            while not tab.steps.approvable:
                await asyncio.sleep(0)
        assert tab.detail.proposal.plan_id == tab.steps.plan.id


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_with_nothing_waiting_the_last_write_is_shown_with_its_answer_and_then_as_undone(project, folder, size):
    async with open_app(project.root, size=size) as pilot:
        tab = await planned(pilot, "await mock.bump(n=1)\nawait files.write_file(path='a', content='short')")
        await approve_plan(pilot, tab)
        await see(pilot, "2 applied")
        answer = pilot.app.mesh.history.record(tab.detail.proposal.run_id).calls[-1].result
        assert answer
        for name in ("review", "activity", "review"):
            await pilot.app.show_tab(name)
        for text in ("robot asked for files.write_file", "✓ Applied", f"│ → {answer[:20]}"):
            await see(pilot, text)
        await pilot.press("U")
        await see(pilot, "Cannot undo mock.bump")
        await see(pilot, "1 cannot be.")
        await pilot.press("y")
        for text in ("1 could not be undone", "↶ Undone", "↶ files.write_file", "✓ mock.bump"):
            await see(pilot, text)
