"""Helpers that many tests share."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import tomli_w

MOCKS = Path(__file__).parent / "mocks"
MESHTUI = [sys.executable, "-m", "meshtui"]


def scripted(**options):
    """Settings for the scripted server; its docstring lists the options."""
    return {"command": [sys.executable, "-S", str(MOCKS / "scripted.py"), json.dumps(options)]}


class Project:
    """A workspace in a temporary folder, with the scripted server as `mock`."""

    def __init__(self, root):
        self.root = root
        self.journal = root / "journal.jsonl"
        self.config_file = root / ".meshtui" / "config.toml"
        self.config_file.parent.mkdir(parents=True)
        self.mock = scripted(journal=str(self.journal))
        self.configure()

    def configure(self, servers=None, *, rules=None, **sections):
        servers = {"mock": self.mock | {"tools": rules or {}}} if servers is None else servers
        temporary = self.root / "config.new"
        temporary.write_text(tomli_w.dumps({**sections, "servers": servers}), encoding="utf-8")
        temporary.replace(self.config_file)

    @property
    def writes(self):
        """The arguments of each write that reached the server."""
        return [json.loads(line) for line in self.journal.read_text().splitlines()] if self.journal.exists() else []

    def cli(self, *arguments, **options):
        command = [*MESHTUI, "-C", str(self.root), *arguments]
        options = options if "input" in options else {"stdin": subprocess.DEVNULL, **options}
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False, **options)


async def until(condition):
    """Wait for something that another task or process does, and give its value."""
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value
