"""The main screens of the demo, in order, for the snapshot test and for `make screenshots`."""

from meshtui.notes.note import Target
from meshtui.tui.requests import EditNote
from tests.tui.driving import see


async def scenes(pilot):
    """Yields each screen's name once it is showing."""
    app = pilot.app

    async def reach(text, *keys):
        await pilot.press(*keys)
        await see(pilot, text)
        app.clear_notifications()
        await pilot.pause()

    await reach("Checkout hangs", "ctrl+r")
    yield "code"
    await reach("list_issues", "ctrl+o", "1")
    await reach("async def close_issue", "slash", *"close an issue")
    yield "explore"
    await reach("Try", "enter", "t")
    yield "try"
    await reach("plans 4 writes", "ctrl+o", "3")
    yield "review"
    await app.send(EditNote(Target("logs", "error-summary")))
    await reach("Plain text: a banner")
    yield "notes"
    await reach("tools/call", "ctrl+o", "5")
    yield "traffic"
    await reach("demo-agent", "ctrl+o", "6")
    yield "activity"
    await reach("Ask", "ctrl+o", "7")
    yield "ask"
