"""Steps that the tests of Explore share."""

import sys
import tomllib

from textual import events

from meshtui.tui.explore.tab import ExploreTab
from meshtui.tui.forms.row import Row
from tests.support import MOCKS, scripted, until

KITCHEN = {"command": [sys.executable, str(MOCKS / "sdk_server.py")]}


def serve(project, *tools):
    project.configure({"mock": scripted(tools=list(tools), journal=str(project.journal))})


def bump(properties, **schema):
    """A tool whose arguments land in the project's journal."""
    return {"name": "bump", "inputSchema": {"type": "object", "properties": properties, **schema}}


def saved(project):
    return tomllib.loads(project.config_file.read_text()).get("servers", {})


def explore(pilot):
    return pilot.app.screen_stack[0].query_one(ExploreTab)


async def find(pilot, name):
    """Search for something, and leave the focus on it in the list."""
    tab = explore(pilot)
    await until(lambda: all(server.state == "ready" for server in pilot.app.mesh.servers))
    tab.tools.search.value = name
    tab.tools.enter()
    await until(lambda: name in repr(tab.detail.subject) and tab.detail.subject is tab.tools.subject)
    await pilot.pause()
    return tab


async def open_try(pilot, name):
    tab = await find(pilot, name)
    await pilot.press("enter")
    await until(lambda: tab.detail.trying and tab.detail.trying.has_focus_within)
    await pilot.pause()
    return tab.detail.trying


async def go_to(pilot, path):
    row = await until(lambda: next((row for row in pilot.app.screen.query(Row) if row.field.path == path), None))
    row.input.focus()
    await pilot.pause()
    return row


async def paste(pilot, path, text):
    await go_to(pilot, path)
    pilot.app.post_message(events.Paste(text))
    await pilot.pause()
    await pilot.pause()


async def call(pilot):
    view = explore(pilot).detail.trying
    before = view.trial
    await pilot.press("ctrl+r")
    await until(lambda: view.trial is not before and not view.is_busy)
    return view.trial


async def on_server(pilot, server_id):
    pane = explore(pilot).servers
    pane.select(server_id)
    pane.enter()
    await pilot.pause()


def type_ahead(pilot, *keys):
    for key in keys:
        pilot.app.post_message(events.Key(key, "/" if key == "slash" else key if len(key) == 1 else None))
