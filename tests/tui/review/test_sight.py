"""A key decides only what was visible. The clock that counts the time in view is moved by hand."""

import threading
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from textual.content import Content
from textual.notifications import Notification

from meshtui.tui.review import describing, dialogs, sight
from meshtui.tui.widgets.sheet import Line
from tests.support import until
from tests.tui.driving import open_app, screen_text, see

TWO_WRITES = "import asyncio\nawait asyncio.gather(mock.bump(n=2), mock.bump(n=3))"


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(sight, "monotonic", lambda: clock.now)
    # On a busy machine, a refusal could otherwise expire before the test has read it.
    monkeypatch.setattr(Notification, "time_left", 600)
    return clock


@pytest.fixture
def let_pass(clock):
    def let_pass(owner, seconds=2):
        owner.sight.look()
        for _ in range(round(seconds / 0.02)):
            clock.now += 0.02
            owner.sight.look()

    return let_pass


@asynccontextmanager
async def reviewing(project, code="await mock.bump(n=1)", **options):
    async with open_app(project.root, **options) as pilot:
        await pilot.app.mesh.as_agent("robot").run(code)
        tab = await pilot.app.show_tab("review")
        await until(lambda: tab.steps.plan)
        await pilot.pause()
        await until(lambda: tab.detail.sheet.lines_in_view)
        yield pilot, tab


async def replace_proposal(pilot, tab):
    mesh = pilot.app.mesh
    await mesh.proposals.reject(tab.detail.proposal.id)
    if tab.display:
        await until(lambda: not tab.waiting.loaded)
    await mesh.as_agent("robot").run(TWO_WRITES)
    if tab.display:
        await until(lambda: len(tab.waiting.loaded) == 2)
        await until(lambda: tab.screen.maximized or tab.detail.sheet.lines)
    await pilot.pause()


async def assert_refused(pilot, key):
    pending = pilot.app.mesh.proposals.pending_ids()
    pilot.app.clear_notifications()
    await until(lambda: "Nothing was decided" not in screen_text(pilot.app))
    await pilot.press(key)
    await see(pilot, "Nothing was decided")
    assert len(pilot.app.screen_stack) == 1
    assert pilot.app.mesh.proposals.pending_ids() == pending


@pytest.mark.long
@pytest.mark.parametrize(
    ("cover", "uncover"),
    [("f1", "f1"), ("ctrl+p", "escape"), ("m", "escape"), ("ctrl+o", "escape"), ("6", "3"), ("f2", "f2")],
    ids=["help", "palette", "dialog", "jump", "tab", "maximised"],
)
async def test_a_proposal_that_came_behind_a_cover_is_decided_only_after_it_was_seen(project, let_pass, cover, uncover):
    async with reviewing(project) as (pilot, tab):
        let_pass(tab)
        assert tab.is_armed
        await pilot.press(cover)
        assert not tab.is_armed
        await replace_proposal(pilot, tab)
        let_pass(tab)
        await pilot.press(uncover)
        await until(lambda: tab.steps.plan and tab.detail.sheet.lines_in_view)
        for key in "arAtP":
            await assert_refused(pilot, key)
        let_pass(tab)
        await pilot.press("a")
        assert await until(lambda: project.writes) == [{"n": 2}]


@pytest.mark.long
async def test_time_while_the_app_is_suspended_does_not_count(project, let_pass):
    async with reviewing(project) as (pilot, tab):
        let_pass(tab)
        pilot.app.app_suspend_signal.publish(pilot.app)
        await replace_proposal(pilot, tab)
        let_pass(tab)
        pilot.app.app_resume_signal.publish(pilot.app)
        await assert_refused(pilot, "a")
        let_pass(tab)
        assert tab.is_armed


async def test_time_while_the_process_is_stopped_does_not_count(project, clock):
    async with reviewing(project) as (pilot, tab):
        tab.sight.look()
        clock.now += 600
        tab.sight.look()
        await assert_refused(pilot, "a")


@pytest.mark.parametrize("key", "es")
async def test_a_single_proposal_is_not_edited_or_skipped_before_it_was_seen(project, clock, key):
    async with reviewing(project) as (pilot, _):
        await assert_refused(pilot, key)


async def test_a_plan_is_approved_only_once_its_latest_totals_were_seen(project, let_pass):
    async with reviewing(project, "for n in range(3):\n    await mock.bump(n=n)") as (pilot, tab):
        first = await until(lambda: tab.steps.approvable)
        await pilot.pause()
        let_pass(tab.steps, 0.5)
        await assert_refused(pilot, "P")
        let_pass(tab.steps)
        await pilot.press("s", "enter")
        await until(lambda: tab.steps.approvable not in (None, first))
        await assert_refused(pilot, "P")
        let_pass(tab.steps)
        await pilot.press("P")
        await see(pilot, "1 skipped, 2 applied")
        assert project.writes == [{"n": 1}, {"n": 2}]


async def test_a_held_key_never_decides(project, let_pass):
    async with reviewing(project) as (pilot, tab):
        for _ in range(3):
            let_pass(tab, 0.5)
            await assert_refused(pilot, "a")


@pytest.mark.long
@pytest.mark.parametrize("is_replaced", [False, True])
async def test_the_palette_approves_only_the_proposal_that_was_seen_before_it_opened(project, let_pass, is_replaced):
    async with reviewing(project) as (pilot, tab):
        let_pass(tab)
        await pilot.press("ctrl+p", *"Approve the proposal")
        if is_replaced:
            await replace_proposal(pilot, tab)
        let_pass(tab)
        await until(lambda: "Approve the proposal  a" in screen_text(pilot.app) and "Reject" not in palette(pilot))
        await pilot.press("enter")
        await see(pilot, "Nothing was decided" if is_replaced else "✓ mock.bump")
        assert project.writes == ([] if is_replaced else [{"n": 1}])


def palette(pilot):
    return str([option.prompt for option in pilot.app.screen.query_one("CommandList").options])


async def test_a_dialog_decides_the_proposal_that_it_was_opened_for(project, let_pass):
    async with reviewing(project) as (pilot, tab):
        let_pass(tab)
        await pilot.press("A")
        await see(pilot, "Always allow this tool?")
        await replace_proposal(pilot, tab)
        let_pass(tab)
        await pilot.press("y")
        await see(pilot, "already decided")
        await assert_refused(pilot, "a")


@pytest.mark.long
@pytest.mark.parametrize("key", "ar")
async def test_proposals_are_decided_together_only_once_prepared_uncovered_and_seen(
    project, let_pass, monkeypatch, key
):
    release = threading.Event()
    monkeypatch.setattr(
        dialogs, "describe", lambda *given, **options: release.wait(30) and describing.describe(*given, **options)
    )
    async with reviewing(project, TWO_WRITES) as (pilot, tab):
        let_pass(tab)
        await pilot.press("t")
        await see(pilot, "Preparing")
        dialog = pilot.app.screen
        let_pass(dialog)
        await pilot.press(key)
        assert pilot.app.screen is dialog
        await pilot.press("f1")
        release.set()
        await until(lambda: dialog.query_one("Sheet").lines)
        await pilot.pause()
        let_pass(dialog)
        await pilot.press("f1")
        for _ in range(3):
            await pilot.press(key)
            assert pilot.app.screen is dialog
            let_pass(dialog, 0.1)
        let_pass(dialog)
        await pilot.press(key)
        assert pilot.app.screen is not dialog


async def test_a_proposal_that_came_behind_a_maximised_pane_is_drawn_afterwards(project):
    async with reviewing(project) as (pilot, tab):
        await pilot.press("f2")
        await until(lambda: not tab.detail.sheet.size.width)
        tab.detail.sheet.prepare(lambda: [Line(body=Content("Another proposal"))])
        await pilot.press("f2")
        await see(pilot, "Another proposal")
