import base64
import io
import json
from importlib.util import find_spec

import pytest
from textual.events import Key

from meshtui.tui.explore.manual_call import call_for
from meshtui.tui.requests import TryTool
from tests.support import until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.explore.exploring import KITCHEN, bump, call, explore, find, go_to, open_try, paste, serve, type_ahead

BRACKETS = "see [/var/x] and [b \x1b[2J"


@pytest.mark.long
async def test_untouched_fields_are_not_sent_and_unset_empty_and_null_differ(project):
    properties = {
        "colour": {"type": ["string", "null"]},
        "n": {"type": "integer", "default": 5},
        "dry": {"type": "boolean"},
        "labels": {"type": "array"},
    }
    serve(project, bump(properties))
    async with open_app(project.root, size=(80, 24)) as pilot:
        await open_try(pilot, "bump")
        await see(pilot, "default 5")
        for keys in (
            [],
            ["a"],
            ["ctrl+n"],
            ["ctrl+n"],
            ["ctrl+n"],
            ["ctrl+l", "down", "0", "down", "f", "enter", "enter"],
        ):
            await pilot.press(*keys)
            await call(pilot)
    colours = [{"colour": value} for value in ("a", "", None, "a")]
    assert project.writes == [{}, *colours, {"n": 0, "dry": False}]


@pytest.mark.long
async def test_nested_objects_and_lists_grow_on_demand_and_go_through_json(project):
    node = {"properties": {"w": {"type": "integer"}, "parts": {"type": "array", "items": {"$ref": "#/$defs/Box"}}}}
    serve(project, bump({"box": {"$ref": "#/$defs/Box"}}, required=["box"], **{"$defs": {"Box": node}}))
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "bump")
        await see(pilot, "box.w")
        for width in "123":
            await go_to(pilot, "box.parts")
            await pilot.press("enter", width)
        await pilot.click((await go_to(pilot, "box.parts[1]")).sign)
        await call(pilot)
        await pilot.press("ctrl+t")
        await see(pilot, '"w": 3')
        pilot.app.focused.text = '{"box": {"w": 9007199254740993, "other": null}'
        await pilot.press("ctrl+t")
        await see(pilot, "not valid JSON")
        pilot.app.focused.text += "}"
        await pilot.press("ctrl+t")
        await until(lambda: not view.form.shows_json)
        await see(pilot, "box.other")
        await call(pilot)
    assert project.writes == [{"box": {"parts": [{"w": 1}, {"w": 3}]}}, {"box": {"w": 9007199254740993, "other": None}}]


@pytest.mark.long
async def test_typed_text_survives_another_tool_and_a_quit_and_a_paste_keeps_its_lines(project):
    async with open_app(project.root) as pilot:
        await open_try(pilot, "bump")
        await paste(pilot, "tag", "one\r\n\ttwo\n")
        await open_try(pilot, "echo")
        await open_try(pilot, "bump")
        await pilot.press("x")
    async with open_app(project.root) as pilot:
        await open_try(pilot, "bump")
        assert (await call(pilot)).text.startswith("n: 'x' is not")
        await pilot.press("backspace")
        await call(pilot)
    assert project.writes == [{"tag": "one\n\ttwo\n"}]


async def test_a_repeated_enter_does_not_send_a_write(project):
    serve(project, bump({}))
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "bump")
        await pilot.press("enter", "enter")
        assert view.trial is None
        await pilot.click("#send")
        await until(lambda: project.writes == [{}])


@pytest.mark.long
async def test_enter_in_the_last_field_calls_a_read_but_not_a_write(project):
    fields = {"a": {"type": "string"}, "b": {"type": "string"}}
    read = {"name": "echo", "inputSchema": {"properties": fields}, "annotations": {"readOnlyHint": True}}
    serve(project, bump(fields), read)
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "echo")
        await pilot.press("x", "enter")
        assert view.trial is None
        await pilot.press("y", "enter")
        await see(pilot, '"b": "y"')
        view = await open_try(pilot, "bump")
        await pilot.press("x", "enter", "y", "enter")
        await see(pilot, "Press ^r to call this tool")
        assert (view.trial, project.writes) == (None, [])


@pytest.mark.long
@pytest.mark.parametrize("move", ["enter", "tab", "down"])
async def test_keys_that_arrive_together_reach_the_fields_that_they_were_typed_for(project, move):
    serve(project, bump({"a": {"type": "string"}, "b": {"type": "string"}}))
    async with open_app(project.root) as pilot:
        await open_try(pilot, "bump")
        type_ahead(pilot, "x", move, "y", "ctrl+r")
        assert await until(lambda: project.writes) == [{"a": "x", "b": "y"}]


async def test_a_servers_text_stays_text_in_the_form_and_in_an_error(project):
    field = {"type": "string", "description": f"about {BRACKETS}", "default": BRACKETS}
    serve(project, {"name": "fail", "inputSchema": {"properties": {"message": field, "[/x]": {"enum": ["[/y]"]}}}})
    async with open_app(project.root) as pilot:
        await open_try(pilot, "fail")
        await see(pilot, "about see [/var/x] and [b \\x1b[2J")
        await see(pilot, 'default "see [/var/x]')
        await paste(pilot, "message", BRACKETS)
        await call(pilot)
        await see(pilot, "mock.fail: see [/var/x] and [b \\x1b[2J")
        assert "\x1b" not in screen_text(pilot.app)


@pytest.mark.long
async def test_a_huge_answer_is_shown_in_part_with_its_size(project):
    async with open_app(project.root) as pilot:
        await open_try(pilot, "reply")
        await paste(pilot, "result", json.dumps({"content": [{"type": "text", "text": "x" * 3_000_000}]}))
        await call(pilot)
        await see(pilot, "3,000,000 characters")


@pytest.mark.long
@pytest.mark.filterwarnings("ignore:Image.Image.getdata is deprecated")
async def test_an_image_is_drawn_and_saved(project):
    pytest.importorskip("textual_image")
    from PIL import Image

    Image.new("RGB", (40, 40), "red").save(png := io.BytesIO(), "PNG")
    block = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png.getvalue()).decode()}
    async with open_app(project.root) as pilot:
        view = await open_try(pilot, "reply")
        await paste(pilot, "result", json.dumps({"content": [block]}))
        assert block["data"] not in (await call(pilot)).text
        await until(lambda: any(image.region.area for image in view.query(".image")))
        await pilot.press("ctrl+s")
        await see(pilot, "Save in the folder")
        await pilot.press("enter")
        await until((project.root / "image.png").exists)
    assert (project.root / "image.png").read_bytes() == png.getvalue()


@pytest.mark.long
async def test_a_call_reports_progress_outlasts_browsing_and_can_be_cancelled(project):
    project.configure({"kitchen": KITCHEN})
    async with open_app(project.root) as pilot:
        mesh = pilot.app.mesh
        await open_try(pilot, "work")
        assert (await call(pilot)).progress.message == "step 2"
        await open_try(pilot, "wait_for_ever")
        await pilot.press("ctrl+r")
        while not await mesh.call("kitchen", "read_state", {"key": "waiting"}):
            await pilot.pause()
        await open_try(pilot, "photo")
        await call(pilot)
        await see(pilot, "This image/png cannot be shown" if find_spec("textual_image") else "`images` extra")
        assert (await open_try(pilot, "wait_for_ever")).is_busy
        await pilot.press("ctrl+g")
        await see(pilot, "cancelled")
        while not await mesh.call("kitchen", "read_state", {"key": "cancelled"}):
            await pilot.pause()


@pytest.mark.long
async def test_resources_templates_and_prompts_are_used_with_completion(project):
    project.configure({"kitchen": KITCHEN})
    async with open_app(project.root) as pilot:
        await find(pilot, "add")
        await pilot.press("o")
        await open_try(pilot, "menu://today")
        await see(pilot, "bread")
        await open_try(pilot, "recipe://")
        await pilot.press("s", "o")
        await until(lambda: pilot.app.focused.parent.options == ["soup", "souffle"])
        await pilot.press("enter", "down", "enter")
        assert (await call(pilot)).text == "How to make souffle"
        await pilot.press("escape", "o")
        await open_try(pilot, "review")
        assert (await call(pilot)).text == "Fill in dish. Nothing was sent."
        await paste(pilot, "dish", "soup")
        assert (await call(pilot)).text == "user:\nWrite a kind review of soup"
        code = call_for(explore(pilot).detail.subject, {"dish": "pie"})
        assert "review of pie" in str((await pilot.app.mesh.run(code)).result)


async def test_keys_in_one_burst_reach_the_fields_that_tab_moves_to(project):
    serve(project, bump({"a": {"type": "integer"}, "b": {"type": "integer"}}))
    async with open_app(project.root) as pilot:
        await open_try(pilot, "bump")
        for key in ("3", "tab", "4"):
            pilot.app.post_message(Key(key, key if len(key) == 1 else None))
        await pilot.pause()
        await pilot.press("ctrl+r")
        assert await until(lambda: project.writes) == [{"a": 3, "b": 4}]


async def test_a_result_that_breaks_its_schema_is_marked(project):
    serve(project, bump({}) | {"outputSchema": {"type": "object"}})
    async with open_app(project.root) as pilot:
        await open_try(pilot, "bump")
        await pilot.press("ctrl+r")
        await see(pilot, "⚠ wrong type")


@pytest.mark.long
async def test_another_tab_opens_a_tool_with_arguments_and_nothing_is_sent(project):
    others = [{"name": f"a{number}", "inputSchema": {"type": "object"}} for number in range(100)]
    serve(project, *others, bump({"n": {"type": "integer"}}))
    async with open_app(project.root) as pilot:
        await find(pilot, "a17")
        await pilot.app.show_tab("code")
        await pilot.app.send(TryTool("mock", "bump", {"n": 4711}))
        await see(pilot, "4711")
        assert project.writes == []
        await call(pilot)
    assert project.writes == [{"n": 4711}]


@pytest.mark.long
async def test_arguments_from_another_tab_do_not_stand_above_an_older_answer(project):
    async with open_app(project.root) as pilot:
        await open_try(pilot, "bump")
        await call(pilot)
        await see(pilot, "✓ done")
        await pilot.app.send(TryTool("mock", "bump", {"n": 4711}))
        await see(pilot, "4711")
        assert "✓ done" not in screen_text(pilot.app)


async def test_a_call_from_a_half_filled_form_has_a_placeholder_for_the_rest(project):
    serve(project, bump({"path": {"type": "string"}, "n": {"type": "integer"}}, required=["path", "n"]))
    async with open_app(project.root) as pilot:
        tool = await pilot.app.mesh.calls.live_tool("mock", "bump")
        assert call_for(tool, {"n": 7}) == 'await mock.bump(path="", n=7)'
