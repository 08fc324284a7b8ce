"""Opening the Code tab in tests."""

from contextlib import asynccontextmanager

from meshtui.tui.code.tab import CodeTab
from meshtui.tui.requests import OpenCode
from tests.support import until
from tests.tui.driving import open_app


@asynccontextmanager
async def open_code(project, code="", *, first=None, size=(120, 36)):
    """Gives the pilot and the tab, once the servers are up."""
    async with open_app(project.root, size=size, first=first or OpenCode(code, "test")) as pilot:
        await pilot.app.mesh.tools.settle(None, patience=None)
        yield pilot, pilot.app.query_one(CodeTab)


async def run(pilot, tab, code=None, key="ctrl+r"):
    if code is not None:
        tab.editing.editor.set_text(code)
    before = tab.outcome.record
    await pilot.press(key)
    await until(lambda: tab.outcome.record is not before and not tab.check_action("cancel", ()))
    return tab.outcome.record


async def answer(pilot, text):
    """Fill in the prompt that is about to show."""
    field = await until(lambda: pilot.app.screen.is_modal and pilot.app.screen.query("Input"))
    await pilot.pause()
    field.first().value = str(text)
    await pilot.press("enter")
