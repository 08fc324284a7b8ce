import base64
import json

import pytest
from textual.widgets.text_area import Selection

from tests.support import scripted, until
from tests.tui.code.coding import answer, open_code, run
from tests.tui.driving import screen_text, see

BRACKETS = "see [/var/x] and [k=v,w=1] then [b"


@pytest.mark.long
async def test_variables_last_until_they_are_reset(project):
    async with open_code(project, "total = 40") as (pilot, tab):
        await run(pilot, tab)
        for key in ("f5", "ctrl+j", "ctrl+enter"):
            assert (await run(pilot, tab, "total + 2", key)).result == 42
        assert not tab.editing.editor.problems
        await pilot.press("f12")
        assert (await run(pilot, tab)).error.type == "NameError"


@pytest.mark.long
async def test_an_error_in_a_selection_leads_to_its_line_in_the_buffer(project):
    async with open_code(project, "await mock.bump(n=1)\nif True:\n    a = 0\n    1 / a\n") as (pilot, tab):
        editor = tab.editing.editor
        editor.selection = Selection((2, 4), (4, 0))
        assert (await run(pilot, tab)).error.line == 4
        await see(pilot, "▶ 4  1 / a")
        await pilot.press("ctrl+n", "ctrl+g")
        await until(lambda: editor.has_focus and editor.cursor_location == (3, 4))
        assert project.writes == []


async def test_output_streams_and_escape_cancels(project):
    code = "await mock.bump(n=1)\nprint('so', 'far')\nawait mock.slow(seconds=100)"
    async with open_code(project, code, size=(80, 24)) as (pilot, _):
        await pilot.press("ctrl+r")
        await see(pilot, "so far")
        await pilot.press("escape")
        await see(pilot, "Cancelled")
        await see(pilot, "1 write was done")


@pytest.mark.long
async def test_the_timeline_shows_which_calls_overlapped(project):
    code = "import asyncio\nawait asyncio.gather(*(mock.slow(seconds=0.5) for _ in 'ab'))\nawait mock.bump(seconds=0.5)"
    async with open_code(project, code) as (pilot, tab):
        await run(pilot, tab)
        await pilot.press("escape", "c")
        await see(pilot, "W mock.bump")
        rows = [line for line in screen_text(pilot.app).split("\n") if "━" in line]
        first, second, third = ({place for place, sign in enumerate(row) if sign == "━"} for row in rows)
        assert first & second
        assert not third & (first | second)
        await pilot.press("down", "down", "enter")
        await until(lambda: tab.editing.editor.cursor_location == (2, 0))


async def test_data_is_shown_literally_and_secrets_are_masked(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2hunter2")
    project.configure({"mock": scripted() | {"env": {"TOKEN": "${TOKEN}"}}})
    async with open_code(project) as (pilot, tab):
        await run(pilot, tab, f"t = {BRACKETS!r}[:]\nu = '\\x1b[2J' + await mock.env(name='TOKEN')")
        await run(pilot, tab, "print(t, u)\n[{t: u}]")
        await pilot.press("escape")
        for key in ("r", "v", "v", "o"):
            await pilot.press(key)
            await see(pilot, BRACKETS)
            await see(pilot, "[2J")
            assert "\x1b" not in screen_text(pilot.app)
            assert "hunter2" not in screen_text(pilot.app)
        await run(pilot, tab, "await mock.fail(message=t)  # \x1b[2J")
        await see(pilot, f"ToolError: mock.fail: {BRACKETS}")
        assert "\x1b" not in screen_text(pilot.app)


@pytest.mark.long
async def test_a_table_is_saved_in_the_order_shown(project):
    async with open_code(project, "[{'n': n, 'text': '=A1'} for n in (2, 10, 1)]") as (pilot, tab):
        await run(pilot, tab)
        await pilot.press("escape", "s")
        await see(pilot, "n ▲")
        await pilot.click("RecordTable", offset=(2, 0))
        await see(pilot, "n ▼")
        await pilot.press("w")
        await see(pilot, "CSV")
        await pilot.press("down", "enter")
        await answer(pilot, path := project.root / "out.csv")
        await until(path.exists)
        assert path.read_text("utf-8-sig").split() == ['"n","text"', '10,"\'=A1"', '2,"\'=A1"', '1,"\'=A1"']


@pytest.mark.long
async def test_large_results_are_shown_in_part_and_copied_whole(project):
    async with open_code(project, "'x' * 3_000_000") as (pilot, tab):
        await run(pilot, tab)
        await see(pilot, "of 3,000,000 characters")
        await run(pilot, tab, "[{'n': n} for n in range(50_000)]")
        await pilot.press("escape", "end")
        await see(pilot, "49999")
        await pilot.press("v", "end")
        await see(pilot, "49,900 more")
        await pilot.press("enter", "y")
        await until(lambda: pilot.app.clipboard)
        assert len(json.loads(pilot.app.clipboard)) == 50_000
        await pilot.press("end")
        await see(pilot, "49,800 more")


@pytest.mark.long
async def test_an_image_is_described_and_saved(project):
    data = b"\x89PNG" * 100
    block = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(data).decode()}
    async with open_code(project) as (pilot, tab):
        await run(pilot, tab, f"reply = {{'content': [{block}]}}")
        await run(pilot, tab, "await mock.reply(result=reply)")
        await see(pilot, "<image, image/png, 400 bytes>")
        assert block["data"][:12] not in screen_text(pilot.app)
        await pilot.press("escape", "m")
        await answer(pilot, project.root)
        await see(pilot, "Saved image.png")
        assert (project.root / "image.png").read_bytes() == data


@pytest.mark.long
async def test_a_chosen_section_gives_way_when_a_run_has_nothing_for_it(project):
    async with open_code(project, "await mock.echo()") as (pilot, tab):
        for section in ("calls", "output"):
            tab.outcome.action_section(section)
            await run(pilot, tab, "4000 + 711")
            await see(pilot, "4711")


@pytest.mark.long
async def test_an_image_beside_a_structured_result_can_be_saved(project):
    image = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
    async with open_code(project) as (pilot, tab):
        await run(pilot, tab, f"await mock.reply(result={ {'structuredContent': {}, 'content': [image]} })")
        await see(pilot, "image, image/png, 8 bytes. Press m")
