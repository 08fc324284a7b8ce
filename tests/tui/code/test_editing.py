import pytest
from textual import events

from meshtui.tui.code.menu import Menu
from meshtui.tui.requests import InsertCode, OpenCode, OpenFile
from tests.editor.shop import SERVERS
from tests.support import until
from tests.tui.code.coding import answer, open_code, run
from tests.tui.driving import see


async def pick(pilot, typed, label, key="tab"):
    await pilot.press(*typed)
    menu = pilot.app.query_one(Menu)
    await until(lambda: menu.chosen and menu.chosen.label == label)
    await pilot.press(key)


@pytest.mark.long
async def test_a_three_server_snippet_is_written_with_completion(project):
    project.configure(SERVERS)
    async with open_code(project, size=(80, 24)) as (pilot, tab):
        for typed, label in (("a=tr", "tracker"), ("", "list_issues"), ("s", "state"), ("", "open")):
            await pick(pilot, typed, label)
        await see(pilot, 'state: Literal["open"')
        await pilot.press(")", "enter")
        for typed, label in (("ti", "time_server"), (".", "now"), ("z", "zone"), ("", "UTC")):
            await pick(pilot, typed, label, "enter")
        await pilot.press("end", "enter")
        await pick(pilot, "ech", "mock.echo")
        assert tab.editing.editor.text == (
            'a=await tracker.list_issues(state="open")\nawait time_server.now(zone="UTC")\nawait mock.echo()'
        )
        assert (await run(pilot, tab)).call_count == 3
        await pilot.press("enter")
        await pick(pilot, "a[", "issues")
        assert tab.editing.editor.text.endswith('\na["issues"]')


@pytest.mark.long
async def test_a_completion_shows_its_api_and_can_be_clicked(project):
    project.configure(SERVERS)
    async with open_code(project) as (pilot, tab):
        await pilot.press(*"tracker.")
        await see(pilot, "async def list_issues(")
        await see(pilot, "List the [/open] issues.")
        await pilot.click(Menu, offset=(2, 1))
        await until(lambda: tab.editing.editor.text == "await tracker.edit_issue()")
        assert tab.editing.editor.has_focus


@pytest.mark.long
async def test_typing_indents_comments_and_finds(project):
    async with open_code(project) as (pilot, tab):
        editor = tab.editing.editor
        await pilot.press(*"if 1:", "enter", *"mock.ecoh", "enter", "backspace", *"ab=1", "enter", *"ab", "enter")
        assert editor.text == "if 1:\n    mock.ecoh\nab=1\nab\n"
        await see(pilot, "Did you mean echo?")
        await pilot.press("ctrl+f", "a", "b", "enter")
        await see(pilot, "2 of 2")
        await pilot.press("escape", "ctrl+underscore")
        assert editor.text.endswith("ab=1\n# ab\n")


async def test_a_burst_of_keys_from_a_terminal_keeps_its_order(project):
    async with open_code(project, "12") as (pilot, tab):
        for key, character in (("end", None), ("3", "3"), ("backspace", None), ("4", "4"), ("alt+w", "w")):
            pilot.app.post_message(events.Key(key, character))
        await see(pilot, "not saved")
        assert tab.editing.editor.text == "124"


@pytest.mark.long
async def test_a_huge_line_stays_whole_and_one_past_the_limit_is_refused(project):
    async with open_code(project, "# first\n") as (pilot, tab):
        editor = tab.editing.editor
        pilot.app.post_message(events.Paste("x" * 3_000_000))
        await see(pilot, "Nothing was put in")
        pilot.app.post_message(events.Paste("x" * 900_000))
        await see(pilot, "900,008 characters")
        await pilot.press("y")
        assert editor.text == "x" * 900_000 + "y# first\n"
        await pilot.press("ctrl+z", "ctrl+z")
        await until(lambda: editor.text == "# first\n" and editor.language == "python")


@pytest.mark.long
async def test_buffers_come_back_after_a_quit(project):
    async with open_code(project, "one = 1") as (pilot, tab):
        await pilot.press("ctrl+n")
        await until(lambda: len(tab.editing.buffers.all) == 2 and tab.editing.editor.has_focus)
        await pilot.press("2")
    async with open_code(project, first=InsertCode("3")) as (pilot, tab):
        assert tab.editing.editor.text == "2\n3"
        await pilot.press("alt+w")
        await see(pilot, "not saved")
        await pilot.press("y")
        await until(lambda: tab.editing.editor.text == "one = 1")
        assert len(tab.editing.buffers.all) == 1


@pytest.mark.long
async def test_an_outside_change_is_followed_and_never_overwritten(project):
    path = project.root / "a.py"
    path.write_text("1")
    async with open_code(project, first=OpenFile(path)) as (pilot, tab):
        path.write_text("2")
        await until(lambda: tab.editing.editor.text == "2")
        await pilot.press("3")
        path.write_text("4")
        await pilot.press("ctrl+s")
        await see(pilot, "changed outside")
        await pilot.press("enter")
        await until(lambda: [buffer.text for buffer in tab.editing.buffers.all] == ["32", "4"])
        assert path.read_text() == "4"


@pytest.mark.long
async def test_a_snippet_is_saved_exported_and_found_again(project):
    code = "await mock.echo(a=1)"
    async with open_code(project, first=OpenCode(code, "[/x]", is_example=True)) as (pilot, tab):
        await see(pilot, "completed")
        await pilot.press("ctrl+s")
        await answer(pilot, "mine")
        await see(pilot, "meshtui run mine")
        assert (project.root / ".meshtui/snippets/mine.py").read_text() == code
        await pilot.press("alt+e")
        await answer(pilot, script := project.root / "script.py")
        await until(script.exists)
        assert "mesh.server(" in script.read_text()
        for key, typed in (("ctrl+l", "min"), ("f3", "echo")):
            await pilot.press("alt+w")
            await until(lambda: not tab.editing.editor.text)
            await pilot.press(key)
            await answer(pilot, typed)
            await until(lambda: tab.editing.editor.text == code)


@pytest.mark.long
async def test_a_letter_closes_the_buffer_only_where_no_text_is_typed(project):
    async with open_code(project, "1") as (pilot, tab):
        await pilot.press("X", "backspace", "escape")
        assert (tab.editing.buffer.name, tab.editing.buffer.text) == ("test", "1")
        await pilot.press("X")
        await until(lambda: tab.editing.buffer.name != "test")
