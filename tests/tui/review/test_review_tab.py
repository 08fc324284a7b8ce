import asyncio

import pytest
from textual import events

from meshtui.tui.review import desk
from meshtui.tui.review import tab as review_tab
from meshtui.tui.widgets.text_editor import TextEditor
from meshtui.workspace.config.user import settings_file
from tests.faults.failing_storage import FailingStorage
from tests.support import until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.review.arming import until_armed

SECRET = "sk-live-0123456789"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(desk, "ARRIVED_SECONDS", 0)
    monkeypatch.setattr(desk, "CHOSEN_SECONDS", 0)


async def ask(pilot, code, reason=""):
    return await pilot.app.mesh.as_agent("robot").run(code, reason=reason)


async def press_when_armed(pilot, key):
    tab = pilot.app.query_one(review_tab.ReviewTab)
    await until_armed(tab)
    await pilot.press(key)


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_a_proposal_shows_who_why_and_what_and_is_approved(project, size):
    async with open_app(project.root, size=size) as pilot:
        await pilot.app.show_tab("review")
        await ask(pilot, 'await mock.echo(a=1)\nawait mock.bump(n=3, tag="see [/x]\\n\\x1b[2Jtwo")', "It is [b due")
        for text in (
            "robot asks for mock.bump",
            "It is [b due",
            "│ see [/x]",
            "│ \\x1b[2Jtwo",
            "▶2",
            "1 read, 0 writes",
        ):
            await see(pilot, text)
        assert project.writes == []
        await press_when_armed(pilot, "a")
        await see(pilot, "✓ mock.bump")
        assert project.writes == [{"n": 3, "tag": "see [/x]\n\x1b[2Jtwo"}]


async def test_a_second_press_does_not_approve_the_proposal_that_moved_up(project, monkeypatch):
    async with open_app(project.root) as pilot:
        for number in (1, 2):
            await ask(pilot, f"await mock.bump(n={number})")
        tab = await pilot.app.show_tab("review")
        await until_armed(tab)
        monkeypatch.setattr(desk, "ARRIVED_SECONDS", 600)
        await pilot.press("a")
        await until(lambda: project.writes and tab.detail.proposal.arguments == {"n": 2})
        await pilot.press("a", "a")
        assert [item.arguments for item in pilot.app.mesh.proposals.pending()] == [{"n": 2}]


@pytest.mark.long
async def test_the_selection_stays_while_others_come_and_go_and_when_it_is_decided_elsewhere(project):
    async with open_app(project.root) as pilot:
        review = pilot.app.mesh.proposals
        for number in (1, 2, 3):
            await ask(pilot, f"await mock.bump(n={number})")
        first, second, third = review.pending_ids()
        tab = await pilot.app.show_tab("review")
        await pilot.press("down")
        await review.reject(first)
        await ask(pilot, "await mock.bump(n=4)")
        await review.reject(second, "not today")
        await see(pilot, "not today")
        await until(lambda: tab.is_armed)
        await pilot.press("a")
        assert tab.detail.proposal.id == second
        assert len(review.pending_ids()) == 2
        await pilot.press("down")
        await until(lambda: tab.detail.proposal.id == third and len(tab.waiting.rows.items) == 2)


async def test_a_key_does_not_decide_a_proposal_that_a_maximised_pane_hides(project, monkeypatch):
    async with open_app(project.root) as pilot:
        await ask(pilot, "await mock.bump(n=1)")
        tab = await pilot.app.show_tab("review")
        await until_armed(tab)
        await pilot.press("f2")
        await until(lambda: "asks for mock.bump ─" not in screen_text(pilot.app))
        await pilot.press("a")
        await pilot.pause()
        assert len(pilot.app.mesh.proposals.pending_ids()) == 1


async def test_an_edit_is_checked_and_sends_the_secret_that_the_screen_masks(project):
    async with open_app(project.root) as pilot:
        pilot.app.mesh.mask.add([SECRET])
        await ask(pilot, f'await mock.bump(n=900, tag="key {SECRET}\\nsecond line")')
        await pilot.app.show_tab("review")
        await see(pilot, "masks a secret")
        assert SECRET not in screen_text(pilot.app)
        await press_when_armed(pilot, "e")
        await see(pilot, "Other arguments")
        assert SECRET not in screen_text(pilot.app)
        text, rest = pilot.app.screen.query(TextEditor)
        whole = text.text
        for rest.text, text.text, complaint in [
            ('{"n": "wide"}', whole, "integer"),
            ('{"n": 300}', whole.replace("•••", "•••x"), "was changed"),
        ]:
            await pilot.press("ctrl+r")
            await see(pilot, complaint)
        text.text = f"{whole}!"
        await pilot.press("ctrl+r")
        assert await until(lambda: project.writes) == [{"n": 300, "tag": f"key {SECRET}\nsecond line!"}]


@pytest.mark.long
async def test_a_rejection_gives_the_agent_the_reason_and_the_history_can_be_filtered(project):
    async with open_app(project.root) as pilot:
        report = await ask(pilot, "await mock.bump(n=1)")
        tab = await pilot.app.show_tab("review")
        await press_when_armed(pilot, "r")
        await see(pilot, "Reject mock.bump")
        await pilot.press(*"nope", "enter")
        assert "nope" in (await pilot.app.mesh.get_run(report.run_id, 60)).error.message
        await see(pilot, "✗ mock.bump")
        tab.decided.enter()
        await pilot.press("slash", *"app")
        await see(pilot, "Nothing matches")
        assert project.writes == []


@pytest.mark.long
async def test_always_allow_asks_and_then_stops_queueing_the_tool(project):
    async with open_app(project.root) as pilot:
        await ask(pilot, "await mock.bump(n=1)")
        await pilot.app.show_tab("review")
        await press_when_armed(pilot, "A")
        await see(pilot, "Always allow this tool?")
        await pilot.press("y")
        await until(lambda: project.writes)
        assert (await ask(pilot, "await mock.bump(n=2)")).status == "completed"


async def test_a_runs_proposals_are_approved_together_only_once_all_were_on_screen(project):
    async with open_app(project.root, size=(80, 24)) as pilot:
        await ask(pilot, "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(12)])")
        await pilot.app.show_tab("review")
        await press_when_armed(pilot, "t")
        await see(pilot, "not seen yet")
        await pilot.press("a")
        assert len(pilot.app.mesh.proposals.pending_ids()) == 12
        async with asyncio.timeout(60):
            while len(pilot.app.screen_stack) > 1:
                await pilot.press("a")
        await until(lambda: len(project.writes) == 12)
        assert sorted(item["n"] for item in project.writes) == list(range(12))


@pytest.mark.long
async def test_a_takeover_is_told_before_and_after(project):
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("review")
        done = await asyncio.to_thread(project.cli, "run", "--as-agent", "robot", "-c", "await mock.bump(n=1)")
        assert done.returncode == 3, done.stderr
        await see(pilot, "The agent has left")
        await press_when_armed(pilot, "a")
        await see(pilot, "taken over")
        assert project.writes == [{"n": 1}]


async def test_a_note_is_shown_as_a_diff_and_a_long_argument_says_what_is_left_out(project):
    async with open_app(project.root) as pilot:
        mesh = pilot.app.mesh
        await mesh.add_note("mock.echo", "Gives text.")
        await mesh.as_agent("robot").add_note("mock.echo", "Gives JSON.")
        await ask(pilot, 'await mock.bump(tag="x" * 300_000)')
        tab = await pilot.app.show_tab("review")
        await see(pilot, "- Gives text.")
        await see(pilot, "+ Gives JSON.")
        await pilot.press("down")
        await see(pilot, "more lines")
        tab.detail.sheet.scroll_end(animate=False)
        await see(pilot, "200,002 more characters not shown")


@pytest.mark.long
async def test_tab_leads_from_the_queue_through_the_same_proposal(project):
    async with open_app(project.root, size=(80, 24)) as pilot:
        for number in (1, 2):
            await ask(pilot, f"await mock.echo(seen='earlier')\nawait mock.bump(n={number})")
        await pilot.app.mesh.proposals.reject(pilot.app.mesh.proposals.pending_ids()[0])
        tab = await pilot.app.show_tab("review")
        await see(pilot, "Done so far")
        await pilot.press("tab", "tab", "tab")
        await see(pilot, "R mock.echo")
        assert tab.detail.proposal.arguments == {"n": 2}


@pytest.mark.long
@pytest.mark.parametrize(("keys", "then"), [("raa", "Reject mock.bump"), ("/a/a", "a/a")])
async def test_letters_typed_ahead_of_a_dialog_or_the_filter_approve_nothing(project, keys, then):
    async with open_app(project.root) as pilot:
        await ask(pilot, "await mock.bump(n=1)")
        tab = await pilot.app.show_tab("review")
        await until_armed(tab)
        await until(lambda: pilot.app.focused)
        for key in keys:
            pilot.app.post_message(events.Key("slash" if key == "/" else key, key))
        await see(pilot, then)
        await pilot.pause()
        assert len(pilot.app.mesh.proposals.pending_ids()) == 1


async def test_a_queue_that_is_too_large_for_one_turn_is_listed_whole_in_the_end(project, monkeypatch):
    monkeypatch.setattr("meshtui.tui.review.lists.LOAD_SECONDS", 0)
    async with open_app(project.root) as pilot:
        await ask(pilot, "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(4)])")
        tab = await pilot.app.show_tab("review")
        await until(lambda: len(tab.steps.rows.items) == 4)


async def test_a_proposal_that_could_not_be_shown_is_not_decided(project, monkeypatch):
    async with open_app(project.root, may_fail=True) as pilot:
        await ask(pilot, "import asyncio\nawait asyncio.gather(mock.bump(n=1), mock.bump(n=2))")
        tab = await pilot.app.show_tab("review")
        await until_armed(tab)

        def fail(proposal, **details):
            tab.detail.proposal = proposal
            raise RuntimeError("it broke")

        tab.sight.start(0)
        monkeypatch.setattr(tab.detail, "show", fail)
        tab.steps.rows.action_go(1)
        await see(pilot, "it broke")
        tab.sight.look()
        assert not tab.is_armed


async def test_approving_on_a_full_disk_gives_a_notice_and_works_once_there_is_space(project, monkeypatch):
    monkeypatch.setattr("meshtui.workspace.state.PATIENCE_SECONDS", 0.05)
    async with open_app(project.root) as pilot:
        await ask(pilot, "await mock.bump(n=1)")
        await pilot.app.show_tab("review")
        storage = FailingStorage(pilot.app.mesh)
        storage.fill_disk()
        await press_when_armed(pilot, "a")
        await see(pilot, "Free some space")
        storage.mend()
        await press_when_armed(pilot, "a")
        await until(lambda: project.writes == [{"n": 1}])


async def test_a_secret_with_a_slash_is_masked_before_a_row_takes_the_end_of_its_path(project):
    project.configure({"files": {"inline": "filesystem", "paths": ["."]}})
    async with open_app(project.root) as pilot:
        pilot.app.mesh.mask.add(["wJalrXUtn/K7MDENG"])
        await ask(pilot, 'await files.write_file(path="hooks/wJalrXUtn/K7MDENG", content="")')
        await pilot.app.show_tab("review")
        await see(pilot, "● files.write_file")
        assert "K7MDENG" not in screen_text(pilot.app)


@pytest.mark.long
@pytest.mark.parametrize(("settings", "shown", "key"), [("", "^o", "ctrl+o"), ('keys.app.jump = "f7"', "f7", "f7")])
async def test_the_notice_of_a_proposal_names_keys_that_work_from_the_editor(project, settings, shown, key):
    settings_file().parent.mkdir(parents=True, exist_ok=True)
    settings_file().write_text(settings)
    async with open_app(project.root, size=(80, 24)) as pilot:
        await pilot.app.show_tab("code")
        await until(lambda: isinstance(pilot.app.focused, TextEditor))
        await ask(pilot, "await mock.bump(n=1)")
        await see(pilot, f"Waiting in Review: press {shown}, then 3")
        await pilot.press(key, "3")
        await until(lambda: pilot.app.current_tab == "review")
