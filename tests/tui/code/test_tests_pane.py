import json

import pytest

from meshtui.tui.requests import ShowTraffic
from tests.support import until
from tests.testing.suites import add_test, expected_of, folder
from tests.tui.code.coding import answer, open_code, run
from tests.tui.driving import see

SAVE, RUN_ALL = "ctrl+right_square_bracket", "ctrl+backslash"


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_a_failure_is_shown_opened_at_its_line_and_accepted(project, size):
    add_test(project, "a", "1", 1)
    add_test(project, "b", "n = 2\nawait mock.echo(n=n, tag='[/x]')", {"n": 1})
    add_test(project, "c", "assert False")
    async with open_code(project, size=size) as (pilot, tab):
        await pilot.press(RUN_ALL)
        await see(pilot, "✗ 2 failed · ✓ 1 passed")
        await see(pilot, '+  "tag": "[/x]"')
        await pilot.press("enter")
        await until(lambda: (tab.editing.buffer.name, tab.editing.editor.cursor_location) == ("b.py", (1, 0)))
        await pilot.press("escape", "a")
        await see(pilot, "✗ 1 failed · ✓ 2 passed")
        assert expected_of(project, "b") == {"n": 2, "tag": "[/x]"}
        add_test(project, "c", "assert True")
        await pilot.press("n", "a", "r")
        await see(pilot, "✓ 3 passed")
        assert not (folder(project) / "c.json").exists()


@pytest.mark.long
async def test_a_reload_runs_the_tests_that_only_read_and_escape_cancels(project):
    project.save("server.txt", "one")
    project.configure({"mock": project.mock | {"watch": ["server.txt"]}})
    add_test(project, "reads", "await mock.echo(n=1)", {"n": 1})
    add_test(project, "writes", "await mock.bump(n=1)")
    async with open_code(project) as (pilot, tab):
        await pilot.press(RUN_ALL)
        await see(pilot, "✓ 2 passed")
        started = pilot.app.mesh.servers["mock"].starting_since
        await pilot.press("w", RUN_ALL)
        await until(lambda: len(project.writes) == 2 and not tab.tests.is_busy)
        assert pilot.app.mesh.servers["mock"].starting_since > started
        add_test(project, "reads", "await mock.echo(n=2)")
        project.save("server.txt", "two")
        await see(pilot, "✗ 1 failed · 1 not run")
        await see(pilot, "It may depend on a test that writes")
        assert len(project.writes) == 2
        add_test(project, "reads", "await mock.slow(seconds=100)")
        await until(lambda: not tab.tests.is_busy)
        await pilot.press(RUN_ALL)
        await see(pilot, "2 to go")
        await pilot.press("escape")
        await see(pilot, "2 not run")
        assert len(project.writes) == 2


@pytest.mark.long
async def test_a_run_and_a_call_in_traffic_are_saved_and_no_test_is_replaced_unasked(project):
    add_test(project, "taken", "1", 1)
    async with open_code(project) as (pilot, tab):
        await run(pilot, tab, "await mock.bump(n=1)")
        await pilot.press(SAVE)
        await answer(pilot, "taken")
        await see(pilot, "Replace the test?")
        await pilot.press("n")
        await answer(pilot, "from code")
        await see(pilot, "Saved the test from code")
        assert (expected_of(project, "taken"), expected_of(project, "from code")) == (1, {"n": 1})

        await pilot.app.send(ShowTraffic("mock"))
        traffic = await pilot.app.show_tab("traffic")
        await until(lambda: (row := traffic.frames.rows.selected) and row.tool == "bump" and row.answer_size)
        await pilot.press(SAVE)
        await answer(pilot, "from traffic")
        await see(pilot, "Saved the test from traffic")
    assert (folder(project) / "from traffic.py").read_text() == "await mock.bump(n=1)\n"
    assert json.loads((folder(project) / "from traffic.json").read_text()) == {"n": 1}
    assert project.writes == [{"n": 1}]
