import json
from typing import get_args

from meshtui.tui.explore.importing import ImportDialog
from meshtui.tui.requests import ConnectAgent
from meshtui.tui.welcome import Welcome
from meshtui.workspace.config.settings import Mode
from meshtui.workspace.connecting import CLIENTS, plan_setup
from meshtui.workspace.importing import plan_import, read_found
from meshtui.workspace.paths import Workspace
from tests.support import scripted, until
from tests.tui.driving import open_app, running, screen_text, see


async def test_the_first_screen_offers_to_connect_an_agent(tmp_path):
    async with running(Welcome(tmp_path)) as pilot:
        await pilot.press("c")
    assert pilot.app.return_value == "connect"


async def test_the_change_is_shown_before_it_is_written_and_a_route_is_switched_off_only_if_chosen(project):
    commands = {name: scripted(name=name)["command"] for name in ("one", "two")}
    project.configure({name: {"command": words} for name, words in commands.items()})
    entries = {name: {"command": words[0], "args": words[1:]} for name, words in commands.items()}
    path = project.root / ".cursor/mcp.json"
    path.parent.mkdir()
    path.write_text(original := json.dumps({"mcpServers": entries | {"other": {"env": {"KEY": "not-for-the-screen"}}}}))
    async with open_app(project.root, first=ConnectAgent(), size=(80, 24)) as pilot:

        async def choose_cursor():
            await see(pilot, "Gemini CLI")
            await pilot.press("down", "down", "enter")
            await see(pilot, '"serve"')

        await choose_cursor()
        assert "not-for-the-screen" not in screen_text(pilot.app)
        await pilot.press("escape")
        await see(pilot, "press C")
        assert path.read_text() == original
        await pilot.press("C")
        await choose_cursor()
        await pilot.press("ctrl+s")
        await see(pilot, "pass no gate")
        await pilot.press("ctrl+s", "space", "y")
        await until(lambda: "two" not in json.loads(path.read_text())["mcpServers"])
    assert list(json.loads(path.read_text())["mcpServers"]) == ["one", "other", "meshtui"]


async def test_importing_and_changing_the_mode_warn_of_writes_that_nobody_is_asked_about(project, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / ".codex"))
    project.configure({}, policy={"mode": "queue"})
    path = plan_setup(CLIENTS["codex"], Workspace(project.root)).write().path
    path.write_text(path.read_text() + '\n[mcp_servers.shop]\ncommand = "shop"\n')
    async with open_app(project.root) as pilot:

        def has_said(text):
            return any(text in notice.message for notice in pilot.app._notifications)

        pilot.app.action_choose_mode()
        await see(pilot, "audit")
        pilot.app.screen.close(get_args(Mode).index("audit"))
        await until(lambda: has_said("Nothing asks before Codex writes"))
        pilot.app.push_screen(ImportDialog(plan_import(read_found(project.root), pilot.app.mesh.config.current)))
        await see(pilot, "Import 1")
        await pilot.press("enter")
        await until(lambda: has_said("Codex still reaches shop directly"))
