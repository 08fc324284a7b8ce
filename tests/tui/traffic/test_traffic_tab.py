import asyncio
import json
import re

import pytest

from meshtui.errors import ToolError
from meshtui.servers.traffic.log import TrafficFilter
from meshtui.tui.requests import ShowTraffic
from meshtui.tui.traffic.filtering import parse_filter, with_term
from meshtui.tui.widgets.text_editor import TextEditor
from tests.gateway.clients import RawGateway
from tests.support import scripted, until
from tests.tap.taps import call, converse, hello, python, tapped
from tests.tui.driving import open_app, screen_text, see

MOCK = scripted()["command"]


def test_the_filter_reads_fields_and_leaves_other_text():
    text = with_term("server:old timed out is:error", "server", "my shop")
    assert parse_filter(text) == TrafficFilter(server="my shop", text="timed out", errors=True)
    assert parse_filter("http://host method:call") == TrafficFilter(method="call", text="http://host")


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_frames_are_followed_filtered_and_exported(project, size, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project.configure({"mock": scripted(banner=["warming [/up]"]), "other": scripted()})
    async with open_app(project.root, size=size) as pilot:
        await pilot.app.send(ShowTraffic("mock"))
        tab = await pilot.app.show_tab("traffic")
        await see(pilot, "not protocol warming [/up]")
        with pytest.raises(ToolError):
            await pilot.app.mesh.call("mock", "fail", {"message": "no luck"})
        await until(lambda: "no luck" in tab.answer.view.text)
        assert {row.server for row in tab.frames.rows.items} == {"mock"}
        await pilot.press("x", "m")
        await until(lambda: len(tab.frames.rows.items) == 1)
        await pilot.press("E")
        await see(pilot, "Save as")
        await pilot.press("enter")
        await until((tmp_path / "traffic.jsonl").exists)
        lines = [json.loads(line) for line in (tmp_path / "traffic.jsonl").read_text().splitlines()]
        assert [(line["kind"], line["method"]) for line in lines] == [
            ("sent", "tools/call"),
            ("received", "tools/call"),
        ]


@pytest.mark.long
async def test_a_paused_list_stands_still_and_then_shows_what_another_process_sent(project):
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("traffic")
        await see(pilot, "tools/list")
        await pilot.press("p")
        assert (await asyncio.to_thread(project.cli, "call", "mock", "bump", "n=5")).returncode == 0
        await see(pilot, "newer frames")
        assert "tools/call" not in screen_text(pilot.app)
        await pilot.press("p")
        await see(pilot, 'cli     mock  → tools/call bump {"n":5}')


async def test_a_request_is_edited_and_sent_again_but_never_with_a_mask(project):
    async with open_app(project.root) as pilot:
        pilot.app.mesh.mask.add(["sk-live-0123456789"])
        await pilot.app.mesh.call("mock", "bump", {"n": 1, "tag": "sk-live-0123456789"})
        await pilot.app.show_tab("traffic")
        await see(pilot, "tools/call bump")
        await pilot.press("e")
        await see(pilot, "Nothing has been sent")
        await pilot.press("ctrl+r")
        await see(pilot, "stands for a secret")
        editor = pilot.app.screen.query_one(TextEditor)
        editor.text = editor.text.replace("•••", "plain").replace('"n": 1', '"n": "one"')
        await pilot.press("ctrl+r")
        await see(pilot, "✓ Answer")
        assert (await until(lambda: project.writes[1:])) == [{"n": "one", "tag": "plain"}]


async def test_two_answers_are_compared_field_by_field(project):
    async with open_app(project.root) as pilot:
        for colour in ("red", "blue"):
            await pilot.app.mesh.call("mock", "echo", {"size": 1, "colour": colour})
        tab = await pilot.app.show_tab("traffic")
        await until(lambda: "blue" in tab.answer.view.text)
        await pilot.press("c")
        await see(pilot, "◆")
        await pilot.press("up", "c")
        await see(pilot, "Two answers")
        lines = pilot.app.screen.query_one("Sheet").lines
        changed = [line.margin.plain + line.body.plain.strip() for line in lines if line.margin.plain.strip()]
        assert changed == ['- "colour": "blue"', '+ "colour": "red"']


async def open_traffic(pilot, text):
    tab = await pilot.app.show_tab("traffic")
    tab.frames.filter.value = text
    return tab


@pytest.mark.long
async def test_a_tapped_call_shows_its_client_and_its_breach_and_opens_in_try(project):
    broken = {"content": [{"type": "[/red]\x1b[2J"}]}
    await asyncio.to_thread(converse, tapped(project, *MOCK), hello("[b]ide"), call(1, "reply", result=broken))
    async with open_app(project.root) as pilot:
        await open_traffic(pilot, "source:tap tool:reply")
        for text in ("tap [b]ide mock", "⚠ Breaks the protocol", "⚠ result.content[0].type"):
            await see(pilot, text)
        assert "\x1b" not in screen_text(pilot.app)
        await pilot.press("t")
        await until(lambda: "Frames" not in screen_text(pilot.app))
        await see(pilot, "[/red]")


@pytest.mark.long
async def test_a_call_tapped_under_another_name_asks_for_the_server(project):
    await asyncio.to_thread(converse, tapped(project, *MOCK, name="theirs"), call(1, "unknown"), call(2, "bump", n=731))
    async with open_app(project.root) as pilot:
        await pilot.app.mesh.servers["mock"].ready()
        tab = await open_traffic(pilot, "source:tap tool:unknown")
        await see(pilot, "tools/call unknown")
        await pilot.press("t")
        await see(pilot, "theirs is not a server")
        tab.frames.filter.value = "tool:bump"
        await see(pilot, "tools/call bump")
        await pilot.press("t")
        await see(pilot, "Which server is theirs?")
        await pilot.press("enter")
        await until(lambda: "Frames" not in screen_text(pilot.app) and "731" in screen_text(pilot.app))
    assert project.writes == []


@pytest.mark.long
async def test_an_agents_frames_show_only_on_request(project):
    def use_gateway():
        with RawGateway(project.root) as gateway:
            gateway.call("execute-code", code="await mock.echo()")

    await asyncio.to_thread(use_gateway)
    async with open_app(project.root) as pilot:
        await open_traffic(pilot, "method:tools/call")
        await see(pilot, "tools/call echo")
        assert "execute-code" not in screen_text(pilot.app)
        await pilot.press("a")
        await see(pilot, "agent raw meshtui  → tools/call execute-code")


@pytest.mark.long
async def test_the_summary_leads_to_a_tools_calls(project):
    async with open_app(project.root, size=(80, 24)) as pilot:
        for tool in ("fail", "fail", "echo"):
            await pilot.app.mesh.raw("mock", tool)
        tab = await open_traffic(pilot, "")
        await pilot.press("S")
        await see(pilot, "mock echo")
        assert re.search(r"mock fail +2 +✗ 2 +[\d.]+ m?s +[\d.]+ m?s +\d+ B +\d+ B", screen_text(pilot.app))
        await pilot.press("enter")
        await until(lambda: [row.tool for row in tab.frames.rows.items] == ["fail", "fail"])


@pytest.mark.long
async def test_a_traceback_gets_the_whole_width_and_is_not_wrapped(project):
    wide = f'  File "/{"folder/" * 6}server.py", line 3, in {"long_" * 20}name_end'
    await asyncio.to_thread(
        converse, tapped(project, *python(f"import os; os.write(2, b'Traceback\\n{wide}\\nKeyError\\n')"))
    )
    async with open_app(project.root, size=(80, 24)) as pilot:
        await open_traffic(pilot, "method:stderr")
        await see(pilot, wide[:74])
        assert "name_end" not in screen_text(pilot.app)
        await pilot.press("enter", *["right"] * 5)
        await see(pilot, "name_end")


@pytest.mark.long
async def test_a_long_stderr_frame_opens_at_its_end(project):
    log = "import os; os.write(2, b'a frame\\n' * 100 + b'NameError: PRICE\\n')"
    await asyncio.to_thread(converse, tapped(project, *python(log)))
    project.configure({})
    async with open_app(project.root) as pilot:
        tab = await pilot.app.show_tab("traffic")
        rows = tab.frames.rows
        await until(lambda: any(row.kind == "stderr" for row in rows.items))
        rows.action_go([row.kind for row in rows.items].index("stderr"))
        await until(lambda: "NameError" in tab.request.view.text and tab.request.view.scroll_y > 50)
