import asyncio
import subprocess
import sys

import pytest
from textual import events

from meshtui.events import IndexProgress
from meshtui.notes.note import Target
from meshtui.tui.requests import EditNote, InsertCode, ShowTraffic
from tests.support import core_of, scripted, until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.explore.exploring import bump, explore, find, on_server, open_try, serve, type_ahead


@pytest.mark.long
async def test_typing_narrows_the_tools_and_shows_the_api_with_its_note(project):
    async with open_app(project.root, size=(80, 24)) as pilot:
        await see(pilot, "R mock.echo")
        await pilot.press("slash", *"bum")
        await see(pilot, "async def bump(")
        assert "W mock.bump" in screen_text(pilot.app)
        assert "mock.echo" not in screen_text(pilot.app)
        await pilot.app.mesh.add_note("mock.bump", "Counts upward.")
        await see(pilot, "Counts upward.")
        await pilot.press("enter", "]", "]")
        await see(pilot, '"inputSchema"')
        pilot.app.mesh.events.emit(IndexProgress(3, 7))
        await see(pilot, "indexing 3 of 7")
        await pilot.press("escape")
        await see(pilot, "R mock.echo")


@pytest.mark.long
async def test_a_long_list_is_capped_says_so_and_follows_the_chosen_server(project):
    many = [{"name": f"t{number}", "inputSchema": {}} for number in range(250)]
    project.configure({"many": scripted(tools=many), "mock": scripted()})
    async with open_app(project.root) as pilot:
        await see(pilot, "Tools 60 of 257")
        await pilot.press("end", "enter", "end", "enter")
        await see(pilot, "Tools 257")
        await pilot.click(explore(pilot).servers.rows, offset=(5, 2))
        await see(pilot, "Tools 7")
        await pilot.click(explore(pilot).tools.rows, offset=(5, 1))
        await see(pilot, "async def reply(")


async def test_keys_hand_the_tool_and_the_server_to_other_tabs(project):
    serve(project, bump({"n": {"type": "integer"}}, required=["n"]))
    async with open_app(project.root) as pilot:
        pilot.app.send = (sent := []).append
        await find(pilot, "bump")
        await pilot.press("i", "n")
        await open_try(pilot, "bump")
        await pilot.press("7", "escape", "i")
        await on_server(pilot, "mock")
        await pilot.press("t")
        await until(lambda: len(sent) == 4)
    assert sent == [
        InsertCode("await mock.bump(n=0)"),
        EditNote(Target("mock", "bump")),
        InsertCode("await mock.bump(n=7)"),
        ShowTraffic("mock"),
    ]


@pytest.mark.long
async def test_a_changed_tool_is_marked_and_accepted_only_once_its_diff_is_shown(project):
    serve(project, bump({}))
    async with open_app(project.root) as pilot:
        await see(pilot, "W mock.bump")
    serve(project, bump({}) | {"annotations": {"readOnlyHint": True}, "inputSchema": {"required": ["n"]}})
    async with open_app(project.root) as pilot:
        await see(pilot, "ΔW mock.bump breaking")
        tool = (await find(pilot, "bump")).detail.subject
        await pilot.press("c")
        await see(pilot, '+    "readOnlyHint": true')
        assert "parameter n is new and required" in screen_text(pilot.app)
        assert pilot.app.mesh.tools.kind(tool) == "write"
        await pilot.press("c")
        await see(pilot, " R mock.bump")


async def test_a_learned_type_appears_in_the_api_and_can_be_forgotten(project):
    async with open_app(project.root) as pilot:
        await find(pilot, "echo")
        await see(pilot, "async def echo(")
        await pilot.app.mesh.call("mock", "echo", {"flavour": 1})
        await see(pilot, "flavour: ")
        await pilot.press("F")
        await until(lambda: "flavour" not in screen_text(pilot.app))


@pytest.mark.long
async def test_keys_that_arrive_in_one_burst_go_where_they_were_meant_to(project):
    async with open_app(project.root) as pilot:
        await see(pilot, "R mock.echo")
        await on_server(pilot, "mock")
        for key in ("slash", *"bump", "space", "enter", "enter", "4", "1", "backspace", "2"):
            pilot.app.post_message(
                events.Key(key, {"slash": "/", "space": " ", "enter": "\r", "backspace": "\x7f"}.get(key, key))
            )
        view = await until(lambda: explore(pilot).detail.trying)
        await until(lambda: view.form and view.form.value() == {"n": 42})
        await pilot.press("down", "slash", "ctrl+t")
        await see(pilot, '"tag": "/"')
        await pilot.press("slash")
        assert pilot.app.focused.text.startswith("/{")


def test_the_first_screen_loads_no_editor_form_or_sdk():
    late = "{'mcp', 'pygments.lexers.python', 'textual.widgets._text_area', 'meshtui.tui.forms.form', 'PIL'}"
    code = f"import sys, meshtui.tui.app, meshtui.tui.explore.tab; print(sorted({late} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


async def test_typed_letters_are_drawn_while_the_search_is_still_out(project, monkeypatch):
    async with open_app(project.root) as pilot:
        await see(pilot, "R mock.echo")
        monkeypatch.setattr(core_of(pilot.app.mesh).search, "find", lambda *_, **__: asyncio.Event().wait())
        await pilot.press("slash", *"zebra")
        await until(lambda: not pilot.app._batch_count)
        await see(pilot, "zebra")


@pytest.mark.long
@pytest.mark.parametrize(
    "keys",
    [
        ("down", "down", "down", "up", "enter"),
        ("slash", *"fruit", "enter", "down", "j", "enter"),
        ("slash", *"fruit", "down", "down", "enter", "enter"),
    ],
)
async def test_enter_opens_the_row_that_the_arrows_before_it_chose(project, keys):
    serve(project, *(bump({"first": {}, "second": {}}) | {"name": f"fruit_{letter}"} for letter in "abcde"))
    async with open_app(project.root) as pilot:
        await see(pilot, "mock.fruit_e")
        type_ahead(pilot, *keys, "7", "down", "8")
        view = await until(lambda: explore(pilot).detail.trying)
        assert view.subject is explore(pilot).tools.rows.items[2].subject
        await until(lambda: view.form.value() == {"first": 7, "second": 8})


async def test_a_command_acts_on_the_row_that_the_arrow_before_it_chose(project):
    serve(project, *(bump({}) | {"name": f"fruit_{letter}"} for letter in "abc"))
    async with open_app(project.root) as pilot:
        await see(pilot, "mock.fruit_c")
        type_ahead(pilot, "down", "i")
        await until(lambda: pilot.app.current_tab == "code")
        await see(pilot, "await mock.fruit_b()")
