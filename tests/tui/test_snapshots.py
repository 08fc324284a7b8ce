"""The text of the main screens. `--snapshot-update` rewrites it after a change that was meant."""

import re

import pytest

from tests.tui.driving import open_demo, screen_text
from tests.tui.scenes import scenes

# Traffic's order and Activity's time bars differ from run to run; their own tests cover them.
STABLE = ("code", "explore", "try", "review", "notes")
_CHANGING = re.compile(r"\b[rp]_[0-9a-f]+|[\d.,]+ ?(?:ms|s|m|h)\b|\bnow\b")


def steady(app):
    """Ids and times become `#`, and the padding that follows from their length is dropped."""
    return re.sub(r"([ ─])\1+", r"\1", _CHANGING.sub("#", screen_text(app)))


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)], ids=["120x36", "80x24"])
async def test_the_main_screens_look_as_they_did(tmp_path, snapshot, size):
    async with open_demo(tmp_path / "shop", size=size) as pilot:
        async for name in scenes(pilot):
            if name in STABLE:
                await settled(pilot)
                assert steady(pilot.app) == snapshot(name=name)


async def settled(pilot):
    """Panes fill in after short delays, so the screen is read until it stays the same."""
    last, repeats = None, 0
    while repeats < 8:
        pilot.app.clear_notifications()
        await pilot.pause(0.1)
        text = steady(pilot.app)
        last, repeats = text, repeats + 1 if text == last else 0
