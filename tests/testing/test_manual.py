"""Follows the walk-through in docs/testing.md: its commands in a shell, and its keys in the TUI."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.support import until
from tests.tui.driving import open_app, see
from tests.tui.explore.exploring import call, open_try

PAGE = (Path(__file__).parents[2] / "docs" / "testing.md").read_text(encoding="utf-8").partition("\n## ")[0]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def follow(commands, folder):
    for command in commands.splitlines():
        done = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == command.endswith("# fails"), done
    return done.stdout


def failures(folder):
    return ElementTree.parse(folder / "report.xml").getroot().get("failures")


@pytest.mark.long
async def test_a_call_in_try_becomes_a_red_and_then_a_green_run(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    server, snippet = blocks("python")
    set_up, add_contract, spoil, mend, record_and_replay = blocks("sh")
    (tmp_path / "shop.py").write_text(server)
    follow(set_up, tmp_path)

    test = tmp_path / ".meshtui" / "tests" / "quote.py"
    async with open_app(tmp_path) as pilot:
        await open_try(pilot, "quote")
        await pilot.press(*"250", "tab", "4")
        await call(pilot)
        for key, text in (("ctrl+right_square_bracket", "Save as a test"), ("enter", "Leave out what differed")):
            await pilot.press(key)
            await see(pilot, text)
        await pilot.press("enter")
        await until(test.exists)
    assert (test.read_text(), test.with_suffix(".json").read_text()) == (snippet, *blocks("json"))

    assert "2 passed, 0 failed" in follow(add_contract, tmp_path)
    assert '-  "total": 1000\n    +  "total": 254' in follow(spoil, tmp_path)
    assert failures(tmp_path) == "1"
    follow(mend, tmp_path)
    assert failures(tmp_path) == "0"
    record, replay = record_and_replay.splitlines()
    follow(record, tmp_path)
    (tmp_path / "shop.py").unlink()
    assert "2 passed, 0 failed" in follow(replay, tmp_path)
