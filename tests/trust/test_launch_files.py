"""An agent with a file tool must not be able to change what a server's launch does."""

import pytest

from meshtui import Mesh
from meshtui.workspace.paths import Workspace
from tests.support import core_of


@pytest.mark.parametrize(
    ("text", "is_held"),
    [
        ("conf/.env", True),
        ("/home/someone/.config/meshtui/settings.toml", True),
        ("app/settings.toml", False),
        ("./CONF/.ENV", True),
        ("ls\necho NODE_OPTIONS=x >>.env", True),
        ("conf%2F.env", True),
        ("real.vars", True),
        ("api.yaml", True),
        ("src/server.js", True),
        ("tools.py", True),
        ("node.vars", True),
        ("run-server", True),
        ("go.ps1", True),
        ("pkg/not_yet_written.py", True),
        ("pkg/not_yet_written/__main__.py", True),
        ("process.env.HOME, .env.example and .envrc", False),
        ("the old_server.js, in python, under src", False),
    ],
)
async def test_a_write_that_names_a_file_of_a_launch_waits(project, text, is_held):
    for name in ("conf/real.vars", "src/server.js", "bin/python", "run-server"):
        (project.root / name).parent.mkdir(exist_ok=True)
        (project.root / name).touch()
    (project.root / "conf/.env").symlink_to("real.vars")
    servers = {
        "mock": project.mock | {"tools": {"bump": "allow"}},
        "script": {"command": ["bin/python", "src/server.js"], "env_file": "conf/.env"},
        "bare": {"command": ["./run-server", "--env-file=node.vars", "go.ps1", "-m", "pkg.not_yet_written", "src"]},
        "api": {"openapi": "api.yaml"},
        "own": {"inline": "tools:server"},
    }
    project.configure(servers, policy={"mode": "direct"})
    async with Mesh.open(project.root) as mesh:
        report = await mesh.as_agent("tester").run(f"await mock.bump(tag={text!r})")
    assert (report.status, len(project.writes)) == (("pending", 0) if is_held else ("completed", 1))


async def account(mesh):
    core_of(mesh).servers["mock"].halt()
    return await mesh.call("mock", "env", {"name": "ACCOUNT"})


@pytest.mark.long
@pytest.mark.parametrize("accepted_in", ["shell", "tui"])
@pytest.mark.parametrize("file", ["vars", ".meshtui/state/secrets.env"])
async def test_a_running_gateway_keeps_its_values_until_new_ones_are_accepted(project, file, accepted_in):
    settings = {"env_file": file} if file == "vars" else {"env": {"ACCOUNT": "${ACCOUNT}"}}
    project.configure({"mock": project.mock | settings})
    project.cli("--trust", "servers", "--no-connect")
    (project.root / file).write_text("ACCOUNT=first")
    async with Mesh.open(project.root) as gateway:
        (project.root / file).write_text("ACCOUNT=second")
        assert await account(gateway) == "first"
        assert "keeps the old ones" in gateway.servers["mock"].warnings[0]
        project.configure({"mock": project.mock | settings | {"log_level": "info"}})
        gateway.config.refresh()
        assert await account(gateway) == "first"
        for servers in ({}, {"mock": project.mock | settings}):
            project.configure(servers)
            gateway.config.refresh()
        assert await account(gateway) == "first"
        if accepted_in == "shell":
            project.cli("--trust", "servers", "--no-connect")
        else:
            async with Mesh.for_host(Workspace(project.root), interactive=True) as tui:
                tui.servers["mock"].restart()
        assert await account(gateway) == "second"
