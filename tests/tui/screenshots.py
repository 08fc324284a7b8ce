"""Writes pictures of the real app into a folder. With `--all`, of every screen in both themes and three sizes."""

import asyncio
import itertools
import os
import sys
import tempfile
from pathlib import Path

from tests.tui.driving import open_demo, picture
from tests.tui.scenes import scenes

KEPT = [("harbor", (120, 36)), ("paper", (80, 24))]
ALL = list(itertools.product(("harbor", "paper"), ((80, 24), (120, 36), (200, 50))))


async def main(folder, looks):
    folder.mkdir(exist_ok=True)
    for theme, (width, height) in looks:
        with tempfile.TemporaryDirectory() as home:
            os.environ.update(HOME=home, XDG_CONFIG_HOME=f"{home}/config", XDG_DATA_HOME=f"{home}/data")
            os.environ["HF_HUB_OFFLINE"] = "1"
            async with open_demo(Path(home, "shop"), size=(width, height)) as pilot:
                pilot.app.theme = theme
                async for name in scenes(pilot):
                    await pilot.pause(0.6)
                    picture(pilot.app, folder / f"{name}-{theme}-{width}x{height}.png")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), ALL if "--all" in sys.argv else KEPT))
