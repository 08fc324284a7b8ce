"""Recording real servers, and replaying them where they cannot be reached."""

import asyncio
import json
import shutil
import socket
import subprocess

import pytest

from meshtui import ToolError
from meshtui.cli.invocation import Invocation
from meshtui.errors import ConfigError, UsageError
from meshtui.servers.watch import watch_sources
from meshtui.tui.app import Workbench
from meshtui.workspace.paths import user_data_folder
from tests.inline import shop
from tests.mocks import sdk_server
from tests.recordings.recorded import SHOP, lines, opened, recording, replaying
from tests.support import MESHTUI, core_of, first_id, hold, until
from tests.tui.driving import running, see

TOKEN = "token-0123456789"
EVERY_KIND = """\
import asyncio

values = list(await asyncio.gather(mock.echo(n=1), web.add(a=1, b=2), old.work(), old.order(), web.order()))
values += [await web.grow(name="fresh"), await mesh.call("web", "fresh"), await api.get_item(id="7")]
for value in (1, 2):
    await memory.set(key="k", value=value)
    values.append(await memory.get(key="k"))
try:
    await mock.crash()
except ToolError:
    values.append(await mock.echo(n=1))
values
"""


async def test_every_kind_of_server_replays_with_no_program_variable_or_network(project, monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)
    with sdk_server.serve("http") as url, sdk_server.serve("sse") as old_url, shop.running() as shop_url:
        servers = {
            "mock": project.mock | {"env": {"KEY": "${TOKEN}"}},
            "web": {"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}},
            "old": {"url": old_url, "type": "sse"},
            "api": {"openapi": f"{shop_url}/openapi.json"},
            "memory": {"inline": "state"},
        }
        project.configure(servers)
        async with recording(project) as mesh:
            live = await mesh.run(EVERY_KIND)
            with pytest.raises(ToolError) as refusal:
                await mesh.calls.resources("web").read("menu://nothing")
    assert live.error is None, str(live.error)
    assert live.result[-3:] == [1, 2, {"n": 1}]
    monkeypatch.delenv("TOKEN")
    shutil.rmtree(project.state_folder)
    project.configure(servers | {"memory": {"inline": "absent:server"}})
    async with replaying(project) as mesh:
        replayed = await mesh.run(EVERY_KIND)
        assert (replayed.error, replayed.result) == (None, live.result)
        with pytest.raises(ToolError) as again:
            await mesh.calls.resources("web").read("menu://nothing")
        assert str(again.value) == str(refusal.value)
    assert (len(project.writes), project.state_folder.exists()) == (1, False)


async def test_no_secret_is_recorded_nor_what_follows_one_in_a_run(project, monkeypatch, capsys):
    monkeypatch.setenv("TOKEN", TOKEN)
    project.configure({"mock": project.mock | {"env": {"KEY": "${TOKEN}"}, "tools": {"reply": "secret"}}})
    passing_on = 'await mock.echo(given=await mock.env(name="KEY"))'
    secret = 'await mock.reply(result={"content": [{"type": "text", "text": "hunter2"}]})'
    async with recording(project) as mesh:
        assert (await mesh.run(passing_on)).result == {"given": TOKEN}
        assert (await mesh.run(f"await mock.echo(after=({secret}).upper())")).result == {"after": "HUNTER2"}
        await mesh.call("mock", "echo", {"large": "x" * 2**20})
        await mesh.call("mock", "echo", {"a": "ghp_" + "b" * 30, "password": "kept"})
    text = json.dumps(lines(project)).lower()
    assert (TOKEN in text, "hunter2" in text, "ghp_" in text) == (False, False, False)
    assert "left out 2 requests" in (said := capsys.readouterr().err)
    assert "a name such as password" in said
    monkeypatch.delenv("TOKEN")
    async with replaying(project) as mesh:
        assert (await mesh.run(passing_on)).result == {"given": "•••"}
        assert await mesh.call("mock", "echo", {"large": "x" * 2**20}) == {"large": "x" * 2**20}
        assert "no match" in (error := str((await mesh.run(secret)).error))
        assert "hunter2" not in error.partition("no match")[2]


async def test_a_replay_decides_and_accepts_nothing_in_the_real_workspace(project):
    async with recording(project) as mesh:
        await mesh.call("mock", "bump", {"n": 1})
        real = first_id(await hold(mesh))
    before = {path: path.read_bytes() for path in project.state_folder.rglob("*") if path.is_file()}
    async with opened(project, replay=project.root / "tapes", trust=True) as mesh:
        assert (mesh.workspace.config_file, mesh.proposals.pending()) == (project.config_file, [])
        with pytest.raises(UsageError):
            await mesh.proposals.approve(real)
        assert (await mesh.proposals.approve(first_id(await hold(mesh)))).proposal.state == "applied"
        mesh.servers["mock"].restart()
        scratch = mesh.workspace.state_folder
    assert {path: path.read_bytes() for path in project.state_folder.rglob("*") if path.is_file()} == before
    assert (len(project.writes), scratch.exists(), (user_data_folder() / "accepted").exists()) == (1, False, False)


async def test_the_tui_says_that_it_replays_and_nothing_reaches_a_real_address(project):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        settings = {"url": f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"}
        project.configure({"shop": settings, "absent": settings})
        async with opened(project, replay=SHOP.parent, interactive=True) as mesh:
            async with running(Workbench(mesh, None), size=(80, 24)) as pilot:
                await see(pilot, "replaying · queue")
                await until(lambda: [server.state for server in mesh.servers] == ["ready", "failed"])
            # A monitor of URLs would look at the ports in its first round.
            stop = asyncio.Event()
            asyncio.get_running_loop().call_soon(asyncio.get_running_loop().call_soon, stop.set)
            await watch_sources(core_of(mesh).servers, mesh.events, stop)
            assert "absent.jsonl with --record" in mesh.servers["absent"].error
            await mesh.servers.test("shop", mesh.servers["shop"].config)
            with pytest.raises(UsageError, match="is being replayed"):
                await mesh.servers["shop"].sign_in(None)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_a_damaged_recording_stops_a_recording_session_before_anything_is_sent(project):
    (project.root / "tapes").mkdir()
    (project.root / "tapes" / "mock.jsonl").write_text("nonsense\n")
    with pytest.raises(ConfigError, match=r"mock\.jsonl, line 1"):
        async with recording(project):
            pass


@pytest.mark.long
def test_processes_record_side_by_side_and_the_command_line_replays_them(project):
    def start(name):
        code = f"for n in range(150):\n    await mock.echo({name}=n)"
        return subprocess.Popen([*MESHTUI, "-C", str(project.root), "--record", "tapes", "run", "-c", code])

    assert [process.wait() for process in [start("a"), start("b")]] == [0, 0]
    assert sum(line.get("method") == "tools/call" for line in lines(project)) == 300
    project.configure({"mock": {"command": ["not-installed"]}})
    done = project.cli("--strict", "--replay", "tapes", "run", "-c", "[await mock.echo(a=149), await mock.echo(b=0)]")
    assert (json.loads(done.stdout), done.stderr) == ([{"a": 149}, {"b": 0}], "")


@pytest.mark.long
def test_a_command_fails_if_its_recording_could_not_be_finished(project):
    # A file in the place of the locks' folder passes the check at the start, and fails each write whenever it comes.
    user_data_folder().mkdir(parents=True, exist_ok=True)
    (user_data_folder() / "recording-locks").touch()
    project.configure({"files": {"inline": "filesystem", "paths": ["."]}})
    done = project.cli("--record", "tapes", "run", "-c", "await files.write_file(path='a.txt', content='sent')")
    assert (project.root / "a.txt").read_text() == "sent"
    assert (done.returncode, "The recording of files is incomplete." in done.stderr) == (1, True), done.stderr


def test_the_options_refuse_what_cannot_work(project):
    for options, message in [
        ({"record": project.root, "replay": project.root}, "not both"),
        ({"replay": project.root / "absent"}, "absent: is not a folder"),
        ({"record": project.config_file}, "is not a folder"),
    ]:
        with pytest.raises(UsageError, match=message):
            Invocation(project.root, **options)
