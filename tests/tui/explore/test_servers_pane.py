import json
import shlex
import sys

import httpx2
import pytest

from meshtui.tui.requests import AddServer, ImportServers
from meshtui.tui.welcome import Welcome
from tests.mocks.issuer import Issuer
from tests.support import scripted, until
from tests.tui.driving import open_app, running, screen_text, see
from tests.tui.explore.exploring import go_to, on_server, paste, saved

TOKEN = "correct-horse-battery"


def write_cursor_config(home):
    servers = {"one": {"command": "one", "env": {"API_TOKEN": TOKEN}, "oddity": 1}, "two": {"command": "two"}}
    (home / ".cursor").mkdir()
    (home / ".cursor" / "mcp.json").write_text(json.dumps({"mcpServers": servers}))


async def test_each_server_tells_its_state_and_a_dead_one_why(project):
    dead = {"command": [sys.executable, "-c", "raise SystemExit('no [/key]')"]}
    project.configure({"mock": scripted() | {"env": {"API_TOKEN": TOKEN}}, "slow": scripted(delay=600), "dead": dead})
    async with open_app(project.root) as pilot:
        for text in ("● mock", "◌ slow", "starting ", "✗ dead", "no [/key]"):
            await see(pilot, text)
        await on_server(pilot, "mock")
        await see(pilot, "scripted 1")
        assert "API_TOKEN" in screen_text(pilot.app)
        assert TOKEN not in screen_text(pilot.app)
        await on_server(pilot, "dead")
        await pilot.press("d")
        await see(pilot, "✗ start: exited with status 1")


@pytest.mark.long
async def test_a_server_is_accepted_restarted_disabled_and_removed(project):
    async with open_app(project.root, trust=False, size=(80, 24)) as pilot:
        connection = pilot.app.mesh.servers["mock"]
        await see(pilot, "Start 1 server?")
        await pilot.press("escape")
        await on_server(pilot, "mock")
        await see(pilot, "unaccepted")
        await pilot.press("s", "ctrl+s")
        await see(pilot, "● mock")
        started = connection.starting_since
        await pilot.press("r")
        await until(lambda: connection.state == "ready" and connection.starting_since > started)
        await pilot.press("space")
        await see(pilot, "disabled")
        assert saved(project)["mock"]["enabled"] is False
        await pilot.press("x")
        await see(pilot, "Remove mock?")
        await pilot.press("y")
        await see(pilot, "No servers yet")
    assert saved(project) == {}


async def test_a_pasted_command_line_is_tested_and_added(project):
    project.configure({})
    command = scripted()["command"]
    async with open_app(project.root, first=AddServer(), size=(80, 24)) as pilot:
        await paste(pilot, "command", "LEVEL='a b' \\\n  " + shlex.join(command) + "\n")
        await see(pilot, "command   LEVEL='a b'")
        await paste(pilot, "id", "mine")
        await pilot.press("ctrl+r")
        await see(pilot, "7 tools")
        assert saved(project) == {}
        await pilot.press("ctrl+s")
        await see(pilot, "● mine")
    assert saved(project) == {"mine": {"command": command, "env": {"LEVEL": "a b"}}}


@pytest.mark.long
async def test_a_readmes_json_fills_the_form_and_its_secret_can_leave_the_config(project):
    project.configure({})
    program, *arguments = scripted()["command"]
    entry = {"command": program, "args": arguments, "env": {"API_TOKEN": TOKEN}}
    async with open_app(project.root, first=AddServer()) as pilot:
        await paste(pilot, "command", json.dumps({"mcpServers": {"readme": entry}}, indent=2))
        await see(pilot, "Filled in")
        await pilot.press("ctrl+s")
        await see(pilot, "looks like a secret")
        await pilot.press("enter")
        await see(pilot, "● readme")
        assert await pilot.app.mesh.call("readme", "env", {"name": "API_TOKEN"}) == TOKEN
    assert TOKEN not in project.config_file.read_text()


@pytest.mark.long
async def test_an_edit_hides_secrets_and_keeps_them_with_all_that_it_does_not_show(project):
    settings = scripted() | {"env": {"API_TOKEN": TOKEN}, "pass_env": ["TZ"], "tools": {"bump": "deny"}}
    project.configure({"mock": settings})
    async with open_app(project.root) as pilot:
        await on_server(pilot, "mock")
        await pilot.press("e")
        await see(pilot, 'pass_env = ["TZ"]')
        assert "API_TOKEN=•••" in screen_text(pilot.app)
        await go_to(pilot, "env")
        await pilot.press("enter", "A", "ctrl+s")
        await see(pilot, "as NAME=value")
        await pilot.press("escape", "e")
        await go_to(pilot, "env[1]")
        await pilot.press(*"_PAT=new", "ctrl+s")
        await see(pilot, "env.A_PAT looks like a secret")
        await pilot.press("enter")
        await until(lambda: "A_PAT" in saved(project)["mock"]["env"])
    assert saved(project) == {"mock": settings | {"env": {"API_TOKEN": TOKEN, "A_PAT": "${MOCK_A_PAT}"}}}


@pytest.mark.long
async def test_a_folder_is_added_to_an_inline_filesystem_server(project):
    for name in ("a", "b"):
        (project.root / name).mkdir()
    project.configure({"files": {"inline": "filesystem", "paths": ["a"]}})
    async with open_app(project.root) as pilot:
        await on_server(pilot, "files")
        for name in "cb":
            await pilot.press("p")
            await see(pilot, "Add a folder")
            await pilot.press(name, "enter")
        await until(lambda: pilot.app.mesh.servers["files"].config.paths != ["a"])
    assert saved(project)["files"] == {"inline": "filesystem", "paths": ["a", "b"]}


async def test_import_previews_takes_only_the_chosen_and_starts_nothing(project, home):
    write_cursor_config(home)
    project.configure({})
    async with open_app(project.root, first=ImportServers(), size=(80, 24)) as pilot:
        for text in ("[x] two", "oddity", "Move secrets"):
            await see(pilot, text)
        await pilot.press("down", "space", "enter")
        await see(pilot, "Start 1 server?")
        assert pilot.app.mesh.servers["one"].state == "unaccepted"
    assert list(saved(project)) == ["one"]
    assert TOKEN not in project.config_file.read_text()


async def test_the_first_screen_lists_what_it_found_and_gives_the_choice(tmp_path, home):
    write_cursor_config(home)
    for key, choice in (("enter", "import"), ("a", "add"), ("d", "demo"), ("q", None)):
        async with running(Welcome(tmp_path)) as pilot:
            await see(pilot, "2 servers")
            await pilot.press(key)
        assert pilot.app.return_value == choice
    assert list(tmp_path.iterdir()) == []


@pytest.mark.long
async def test_signing_in_shows_a_link_and_signing_out_ends_it(project, monkeypatch):
    monkeypatch.setattr("meshtui.tui.explore.signing_in.open_link", lambda url: False)
    issuer = Issuer()
    project.configure({"docs": {"url": issuer.url}})
    try:
        async with open_app(project.root) as pilot:
            await on_server(pilot, "docs")
            await see(pilot, "l signs in")
            await pilot.press("l")
            await see(pilot, "Open this link")
            async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
                await browser.get(pilot.app.screen.url)
            await see(pilot, "● docs")
            await pilot.press("L")
            await see(pilot, "l signs in")
    finally:
        issuer.server.stop()
