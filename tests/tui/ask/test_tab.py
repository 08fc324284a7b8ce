import tomllib

import pytest

from meshtui.assistant import settings
from tests.assistant.scripted_model import Reply, running
from tests.support import until
from tests.tui.driving import open_app, screen_text, see


async def ask(pilot, question):
    await pilot.press(*question, "enter")


@pytest.mark.long
async def test_a_model_is_set_up_asked_and_goes_on_after_an_approval(project, model):
    project.configure()
    model.replies += [running("await mock.bump(n=7)", thinking="Think [/x]"), Reply("It waits."), Reply("Done [b.")]
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("ask")
        await see(pilot, "Press ctrl+t")
        await ask(pilot, "Go")
        await see(pilot, "Set up the model")
        for name, value in {"model": "scripted", "url": model.url, "key": "sk-pasted-key"}.items():
            pilot.app.screen.query_one(f"#{name}").value = value
        await pilot.click("#save")
        await see(pilot, "Give the name of the variable")
        pilot.app.screen.query_one("#key").value = ""
        await pilot.press("shift+tab", "enter")
        for text in ("Think [/x]", "await mock.bump(n=7)", "1,234 tokens", "decide its writes in Review"):
            await see(pilot, text)
        await pilot.app.mesh.proposals.approve(pilot.app.mesh.proposals.pending_ids()[0])
        await see(pilot, "Done [b.")
    assert tomllib.loads(project.config_file.read_text())["assistant"] == model.settings("ollama")
    async with open_app(project.root, size=(80, 24)) as pilot:
        await pilot.app.show_tab("ask")
        await see(pilot, "Done [b.")
        sent = []

        async def send(request):
            sent.append(request.code)

        pilot.app.send = send
        await pilot.press("ctrl+g", "ctrl+n", "y")
        await see(pilot, "Type a question below")
        assert sent == ["await mock.bump(n=7)"]


@pytest.mark.long
async def test_settings_from_outside_are_confirmed_and_a_turn_can_be_stopped_and_retried(project, model):
    model.replies += [Reply("Half and more", stalls=True), Reply("Slow down.", status=429), Reply("Whole.")]
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("ask")
        await ask(pilot, "Go")
        await see(pilot, "Use this model?")
        await pilot.press("n")
        await see(pilot, "Nothing was sent")
        assert model.requests == []
        await pilot.press("enter")
        await see(pilot, "Use this model?")
        await pilot.press("y")
        await see(pilot, "Half a")
        await pilot.press("escape")
        await see(pilot, "enter goes on")
        await pilot.press("enter")
        await see(pilot, "rate limit")
        await until(lambda: "working" not in screen_text(pilot.app))
        await pilot.press("enter")
        await see(pilot, "Whole.")


async def test_without_the_extra_the_tab_says_how_to_get_it(project, monkeypatch):
    monkeypatch.setattr(settings, "has_extra", lambda name: False)
    async with open_app(project.root) as pilot:
        await pilot.app.show_tab("ask")
        await see(pilot, "needs the `assistant` extra")
