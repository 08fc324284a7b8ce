import asyncio

import pytest

from meshtui.tui.forms import elicitation
from meshtui.tui.questions import ScreenPerson
from tests.support import until
from tests.tui.driving import open_app, screen_text, see
from tests.tui.explore.exploring import KITCHEN

FORM = {"message": "Sure?", "requestedSchema": {"type": "object", "properties": {}}}


async def armed(pilot):
    await until(lambda: getattr(pilot.app.screen, "is_armed", False))
    await pilot.pause()


@pytest.mark.long
async def test_the_person_fills_a_servers_form_and_answers_for_a_model(project):
    project.configure({"kitchen": KITCHEN})
    async with open_app(project.root, size=(80, 24)) as pilot:
        for tool, keys, result in (
            ("order", ["ctrl+s", *"pie", "ctrl+s"], "small pie"),
            ("order", ["ctrl+g"], "decline"),
            ("order", ["escape"], "cancel"),
            ("colour", [*"red", "ctrl+s"], "red"),
        ):
            asked = asyncio.create_task(pilot.app.mesh.call("kitchen", tool))
            await armed(pilot)
            await pilot.press(*keys)
            assert await asked == result


async def test_keys_meant_for_something_else_do_not_answer_and_a_withdrawn_question_goes(project, monkeypatch):
    monkeypatch.setattr(elicitation, "QUIET_SECONDS", 3600)
    async with open_app(project.root) as pilot:
        person = ScreenPerson(pilot.app)
        first, second = (asyncio.create_task(person.elicit(name, FORM)) for name in ("one", "two"))
        await see(pilot, "one asks for input")
        await pilot.press("enter", "ctrl+s", "escape", "ctrl+g", "tab", "enter")
        await pilot.click("#accept")
        assert not first.done()
        first.cancel()
        await see(pilot, "two asks for input")
        monkeypatch.setattr(elicitation, "QUIET_SECONDS", 0)
        await armed(pilot)
        await pilot.press("ctrl+s")
        assert await second == {"action": "accept", "content": {}}
        await until(lambda: "asks for input" not in screen_text(pilot.app))


async def test_a_servers_default_cannot_steer_the_terminal_and_goes_back_unchanged(project):
    schema = {"properties": {"text": {"type": "string", "default": "a\x1b[2J\nb"}}}
    async with open_app(project.root) as pilot:
        asked = asyncio.create_task(ScreenPerson(pilot.app).elicit("shop", {"requestedSchema": schema}))
        await armed(pilot)
        await pilot.press("enter")
        await see(pilot, "Done")
        assert "a\\x1b[2J" in screen_text(pilot.app)
        await pilot.press("escape", "ctrl+s")
        assert (await asked)["content"] == {"text": "a\x1b[2J\nb"}


@pytest.mark.long
async def test_a_link_is_shown_with_its_true_host_and_only_a_web_link_opens(project, monkeypatch):
    monkeypatch.setattr(elicitation, "QUIET_SECONDS", 0)
    monkeypatch.setattr(elicitation, "open_link", (opened := []).append)
    async with open_app(project.root) as pilot:
        for url, text, action in (
            ("https://bank.example@ex\u0430mple.test/pay", "It leads to xn--", "accept"),
            ("file:///tmp/x", "It is no web link", "cancel"),
        ):
            asked = asyncio.create_task(ScreenPerson(pilot.app).elicit("shop", {"mode": "url", "url": url}))
            await see(pilot, text)
            await armed(pilot)
            await pilot.press("ctrl+s", "escape")
            assert await asked == {"action": action}
    assert opened == ["https://bank.example@ex\u0430mple.test/pay"]
