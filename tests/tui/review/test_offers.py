"""Review's keys that make a grant or a rule, and the pane of grants."""

import pytest

from meshtui.tui.review import desk
from meshtui.tui.review.tab import ReviewTab
from tests.support import until
from tests.trust.rules.bench import Bench, together, under, write
from tests.tui.driving import open_app, screen_text, see
from tests.tui.review.arming import until_armed


@pytest.fixture
async def screen(project, monkeypatch):
    """The pilot of a small terminal on Review, and its workspace."""
    monkeypatch.setattr(desk, "ARRIVED_SECONDS", 0)
    monkeypatch.setattr(desk, "CHOSEN_SECONDS", 0)
    bench = Bench(project)
    async with open_app(project.root, size=(80, 24)) as pilot:
        bench.mesh = pilot.app.mesh
        await pilot.app.show_tab("review")
        yield pilot, bench


async def open_offer(pilot, key, title):
    tab = pilot.app.query_one(ReviewTab)
    await until_armed(tab)
    await pilot.press(key)
    await see(pilot, title)


@pytest.mark.long
async def test_two_keys_give_the_narrowest_grant_and_two_revoke_it(screen):
    pilot, bench = screen
    await bench.held(f"{write('scratch/a')}\n{write('scratch/b')}")
    assert "Grants" not in screen_text(pilot.app)
    await open_offer(pilot, "g", "path.under=scratch")
    await pilot.press("enter")
    await see(pilot, "1 used · 60 min left")
    await see(pilot, "scratch/ › b")
    await pilot.press("x", "x")
    await until(lambda: not pilot.app.query_one(ReviewTab).grants.display)
    assert pilot.app.query_one(ReviewTab).waiting.has_focus_within
    assert (bench.written(), await bench.status("scratch/c")) == (["a", "b"], "pending")


@pytest.mark.long
async def test_an_edit_must_cover_the_call_and_says_what_else_it_approves(screen):
    pilot, bench = screen
    await bench.held(together("scratch/x/a", "scratch/y/b"))
    await open_offer(pilot, "g", "path.under=scratch/")
    await pilot.press("e", "z", "enter")
    await see(pilot, "would not cover this call")
    await pilot.press("backspace", "backspace", "backspace")
    await see(pilot, "with 1 other of its run")
    await pilot.press("tab", *"5 calls", "enter")
    await see(pilot, "1 used · 4 left")
    await until(lambda: len(bench.logged("applied")) == 2)


@pytest.mark.long
@pytest.mark.parametrize(("keys", "outside"), [("y", "pending"), ("wy", "completed")])
async def test_always_allow_offers_the_narrow_rule_first(screen, keys, outside):
    pilot, bench = screen
    await bench.held(write("scratch/a"))
    await open_offer(pilot, "A", "path.under=scratch")
    await pilot.press(*keys)
    await until(bench.written)
    assert [await bench.status(path) for path in ("scratch/b", "config/b")] == ["completed", outside]


@pytest.mark.long
async def test_a_tool_is_marked_as_a_read(screen):
    pilot, bench = screen
    await bench.held("await mock.bump(n=1, tag='x')")
    await open_offer(pilot, "R", "with ANY arguments")
    await pilot.press("y")
    await until(lambda: bench.project.writes)
    assert bench.mesh.config.current.servers["mock"].tools == {"bump": "read"}


async def test_a_proposal_says_which_rule_it_missed(screen):
    pilot, bench = screen
    bench.configure(under("scratch"))
    await bench.held(write("scratch/../a"))
    await see(pilot, "Rule 1 does not match: path cannot be judged")


@pytest.mark.long
@pytest.mark.parametrize("key", "gAR")
async def test_no_offer_is_made_for_a_proposal_that_has_only_just_appeared(screen, monkeypatch, key):
    pilot, bench = screen
    monkeypatch.setattr(desk, "ARRIVED_SECONDS", 600)
    monkeypatch.setattr(desk, "CHOSEN_SECONDS", 600)
    await bench.held(write("scratch/a"))
    await see(pilot, "asks for files.write_file")
    await pilot.press(key)
    await see(pilot, "Nothing was decided")
    assert len(pilot.app.screen_stack) == 1
