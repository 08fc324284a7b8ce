"""Seeded nonsense at the keyboard. `KEY_SEEDS=50` tries more of it."""

import os
import random
import socket
import webbrowser

import pytest

from meshtui.tui.app import Workbench
from meshtui.tui.keys import actions_of, tab_actions
from meshtui.tui.tab import TAB_NAMES
from tests.tui.driving import open_demo

SIZES = [(80, 24), (120, 36), (200, 50), (40, 12)]
MOVES = [
    "tab",
    "shift+tab",
    "up",
    "down",
    "left",
    "right",
    "enter",
    "escape",
    "space",
    "home",
    "end",
    "backspace",
    *"[/]x.(",
]


@pytest.fixture
def fenced(tmp_path, monkeypatch):
    """Whatever gets typed into a form can start no program by name and reach no address."""

    def refuse(*arguments, **options):
        raise ConnectionRefusedError("This test has no network.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("EDITOR", raising=False)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(webbrowser, "open", lambda *arguments, **options: False)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(int(os.environ.get("KEY_SEEDS", "2"))))
async def test_random_keys_clicks_and_resizes_crash_nothing(tmp_path, fenced, seed, caplog):
    chance = random.Random(seed)
    actions = [action for action in (*actions_of(Workbench), *tab_actions()) if action.binding.id != "app.quit"]
    async with open_demo(tmp_path / "demo") as pilot:
        app = pilot.app
        for name in chance.sample(TAB_NAMES, len(TAB_NAMES)):
            await pilot.press("escape", "escape", "escape", "ctrl+o", str(TAB_NAMES.index(name) + 1))
            for _ in range(18):
                keys = [action.binding.key.split(",")[0] for action in actions if action.tab == app.current_tab]
                roll = chance.random()
                if roll < 0.06:
                    await pilot.resize_terminal(*chance.choice(SIZES))
                elif roll < 0.14:
                    await pilot.click(
                        offset=(chance.randrange(app.size.width), chance.randrange(1, app.size.height - 1))
                    )
                elif roll < 0.2:
                    await pilot.press(chance.choice(actions).binding.key.split(",")[0])
                else:
                    await pilot.press(chance.choice(keys if keys and roll < 0.6 else MOVES))
        assert app.return_code is None
    assert [record.getMessage() for record in caplog.records if record.levelname == "ERROR"] == []
