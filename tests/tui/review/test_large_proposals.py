import threading

import pytest

from meshtui.trust.proposal import Proposal, Request
from meshtui.tui.review import describing, desk, details
from meshtui.workspace.masking import Masker
from tests.support import until
from tests.tui.driving import open_app, see


def described(arguments, mask=None):
    proposal = Proposal("p_1", "pending", None, "robot", Request("mock", "echo", arguments, "mock.echo"), 0, 0)
    return [line.margin.plain + line.body.plain for line in describing.describe(proposal, mask or Masker())]


def test_long_values_share_the_limit_and_leave_short_ones_whole():
    texts = described({"tall": ["a\n" * 2_000] * 50, "wide": ["b" * 90_000 + "\nc"] * 50, "last": "one\ntwo"})
    assert len(texts) < describing.TOTAL.lines * 1.1
    assert sum(map(len, texts)) < describing.TOTAL.characters * 1.1
    assert sum("more characters not shown" in text for text in texts) == 100
    assert texts[-2:] == ["│ one", "│ two"]


def test_values_past_the_limit_are_counted_and_a_long_list_keeps_every_item():
    assert described({f"key{number}": 1 for number in range(1_005)})[-1] == "⚠ 5 more values not shown."
    assert described({"n": [7] * 25_000})[0] == f"n  [{','.join('7' * 25_000)}]"


def test_a_very_long_key_is_cut_without_showing_a_part_of_a_secret():
    mask = Masker()
    mask.add(["sk-live-0123456789"])
    for padding in (190, 990, 50_000):
        texts = described({"k" * padding + "sk-live-0123456789": {"old": "a", "new": "b"}}, mask)
        assert "+ b" in texts
        assert not any("sk-live" in text or len(text) > 1_100 for text in texts)


async def test_keys_are_answered_while_a_proposal_is_prepared_and_none_decides_it(project, monkeypatch):
    release = threading.Event()

    def slow_describe(*given, **options):
        assert release.wait(30)
        return describing.describe(*given, **options)

    monkeypatch.setattr(details, "describe", slow_describe)
    monkeypatch.setattr(desk, "ARRIVED_SECONDS", 0)
    async with open_app(project.root) as pilot:
        await pilot.app.mesh.as_agent("robot").run("await mock.bump(tag='wai' + 'ted')")
        tab = await pilot.app.show_tab("review")
        try:
            await see(pilot, "Preparing")
            tab.sight.look()
            await pilot.press("a")
            await see(pilot, "Nothing was decided")
        finally:
            release.set()
        await see(pilot, "waited")
        assert len(pilot.app.mesh.proposals.pending_ids()) == 1


async def test_invisible_characters_are_spelled_out_in_the_reason_the_keys_and_the_values(project):
    project.configure(rules={"echo": "write"})
    async with open_app(project.root) as pilot:
        code = "await mock.echo(x={'k' + chr(0x3164): 'v' + chr(0xfe01) * 2, 'old': 'a', 'new': 'a' + chr(0xad)})"
        await pilot.app.mesh.as_agent("robot").run(code, reason="\u2003")
        await pilot.app.show_tab("review")
        for text in (r"Why  \u2003", r"k\u3164", r"v\ufe01\ufe01", r"+ a\xad"):
            await see(pilot, text)


@pytest.mark.long
async def test_a_long_runs_record_is_read_aside_and_its_calls_are_listed_on_request(project):
    code = "for n in range(80):\n    await mock.echo(n=n, text='x' * 900)\nawait mock.bump(tag='first' + ' run')"
    async with open_app(project.root) as pilot:
        agent = pilot.app.mesh.as_agent("robot")
        await agent.run(code)
        small = await agent.run("await mock.bump(tag='second' + ' run')")
        tab = await pilot.app.show_tab("review")
        await see(pilot, "Done so far: 80 reads")
        await see(pilot, "'first' + ' run'")
        await until(lambda: tab.done.sheet.lines and "30 more calls" in tab.done.sheet.lines[-1].body.plain)
        tab.done.enter()
        await until(lambda: len(tab.done.sheet.lines) == 160)
        for index in (1, 0):
            tab.waiting.rows.action_go(index)
            await until(lambda index=index: (tab.detail.proposal.run_id == small.run_id) == bool(index))
        # The other run's code is never shown beside this proposal, even while its own is being read.
        assert not any("second" in line.body.plain for line in tab.snippet.sheet.lines)
        await see(pilot, "'first' + ' run'")
