"""Helpers that many tests share."""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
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
        self.state_folder = root / ".meshtui" / "state"
        self.config_file.parent.mkdir(parents=True)
        self.mock = scripted(journal=str(self.journal))
        self.configure()

    def configure(self, servers=None, *, rules=None, **sections):
        servers = {"mock": self.mock | {"tools": rules or {}}} if servers is None else servers
        self.save(self.config_file, tomli_w.dumps({**sections, "servers": servers}))

    def save(self, path, text):
        """In one step and from outside the project, so that a watcher sees exactly one change."""
        temporary = self.root.with_suffix(".new")
        temporary.write_text(text, encoding="utf-8")
        temporary.replace(self.root / path)

    def delete_state(self):
        """In one step, because a live Mesh's threads may add a file to a folder that is being emptied."""
        shutil.rmtree(self.state_folder.rename(self.root / "deleted"), ignore_errors=True)

    @property
    def writes(self):
        """The arguments of each write that reached the server."""
        return [json.loads(line) for line in self.journal.read_text().splitlines()] if self.journal.exists() else []

    def cli(self, *arguments, **options):
        command = [*MESHTUI, "-C", str(self.root), *arguments]
        options = options if "input" in options else {"stdin": subprocess.DEVNULL, **options}
        return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False, **options)


def sql(project, statement, *parameters):
    """Read or change the state database from outside."""
    with closing(sqlite3.connect(project.state_folder / "state.db", timeout=60)) as database, database:
        return database.execute(statement, parameters).fetchall()


@contextmanager
def write_lock_held(project):
    """As by another process that was stopped inside a transaction."""
    with closing(sqlite3.connect(project.state_folder / "state.db", timeout=60, isolation_level=None)) as database:
        database.execute("BEGIN IMMEDIATE")
        yield


async def hold(mesh, code="await mock.bump(n=1)", **options):
    """An agent's run that waits for approval."""
    report = await mesh.as_agent("tester").run(code, **options)
    assert report.status == "pending", report
    return report


def first_id(report):
    return report.proposals[0]["id"]


def core_of(mesh):
    """The parts behind the door, for a test of one of them."""
    return mesh._core


async def until(condition):
    """Wait for something that another task or process does, and give its value."""
    async with asyncio.timeout(60):
        while not (value := condition()):
            await asyncio.sleep(0.01)
    return value
