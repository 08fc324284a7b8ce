"""The user's `notify` command is told once of each burst of proposals, and can disturb nothing."""

import asyncio
import json
import os
import sys

import psutil
import pytest
import tomli_w

from meshtui import Mesh
from meshtui.approvals import notify_command
from meshtui.events import Notice
from meshtui.workspace.config.user import settings_file
from tests.gateway.clients import RawGateway
from tests.support import core_of, first_id, hold, sql, until

RECORD = "import sys; text = sys.stdin.read(); open(sys.argv[1], 'a').write(text)"
LOOP = "for n in range(3):\n    await mock.bump(n=n)"


def set_notify(command):
    settings_file().parent.mkdir(parents=True, exist_ok=True)
    settings_file().write_text(tomli_w.dumps({"notify": command}))


@pytest.fixture
def told(tmp_path):
    """Sets a command that runs `before`, and then records its input. Gives a function that reads the record."""
    record = tmp_path / "told.jsonl"

    def read():
        return [json.loads(line) for line in record.read_text().splitlines()] if record.exists() else []

    def install(before=""):
        set_notify([sys.executable, "-S", "-c", f"{before}\n{RECORD}", str(record)])
        return read

    return install


@pytest.fixture
def started(monkeypatch):
    """The messages that a command was started with. Once the notifier is closed, there will be no more."""
    messages = []
    monkeypatch.setattr(notify_command, "start_command", lambda message, on_failure: messages.append(message))
    return messages


async def settle(mesh):
    await core_of(mesh)._notifier.close()


def warnings_of(mesh):
    texts = []
    mesh.events.subscribe(Notice, lambda notice: texts.append(notice.text))
    return texts


async def test_the_command_gets_one_masked_object_whose_texts_cannot_steer_a_terminal(project, told, monkeypatch):
    monkeypatch.setenv("API_TOKEN", "hunter2hunter2")
    project.configure({"mock": project.mock | {"env": {"API_TOKEN": "${API_TOKEN}"}}})
    read = told()
    async with Mesh.open(project.root) as mesh:
        await hold(mesh, reason="use hunter2hunter2\n\x1b[2J")
        message = {"waiting": 1, "agent": "tester", "server": "mock", "tool": "bump", "reason": r"use ••• \x1b[2J"}
        assert await until(read) == [message]


async def test_a_burst_makes_one_notice_even_across_processes(project, mesh, started, monkeypatch):
    monkeypatch.setattr("meshtui.approvals.notices.BURST_SECONDS", 600)
    await hold(mesh, "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(5)])")
    await settle(mesh)
    async with Mesh.open(project.root) as other:
        await asyncio.gather(hold(mesh), hold(other))
        await settle(mesh)
    assert [message["waiting"] for message in started] == [5]


async def test_a_later_write_is_told_of_and_so_is_one_that_follows_a_decision(project, mesh, started):
    first = await hold(mesh, reason="first")
    await settle(mesh)
    await mesh.proposals.reject(first_id(first), "")
    await hold(mesh, reason="after a decision")
    await settle(mesh)
    sql(project, "UPDATE proposals SET created_at = created_at - 60")
    await hold(mesh, reason="a minute later")
    await settle(mesh)
    assert [(item["reason"], item["waiting"]) for item in started] == [
        ("first", 1),
        ("after a decision", 1),
        ("a minute later", 2),
    ]


async def test_a_rehearsal_and_the_steps_of_an_approved_plan_make_no_notice(project, mesh, started):
    held = await hold(mesh, LOOP)
    await settle(mesh)
    await mesh.plans.approve((await mesh.plans.make(held.run_id)).id)
    await settle(mesh)
    assert (len(project.writes), len(started)) == (3, 1)


async def test_calls_that_are_not_held_start_nothing(project, mesh, started):
    project.configure(rules={"bump": "allow"})
    await mesh.as_agent("tester").run("await mock.echo()\nawait mock.bump(n=1)")
    assert (project.writes, core_of(mesh)._notifier) == ([{"n": 1}], None)


def test_a_process_that_exits_at_once_neither_loses_its_notice_nor_waits_for_it(project, told, tmp_path):
    gate = tmp_path / "gate"
    read = told(f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.01)")
    try:
        done = project.cli("run", "--as-agent", "robot", "-", input="await mock.bump(n=1)")
        assert (done.returncode, read()) == (3, [])
    finally:
        gate.touch()
    assert [message["agent"] for message in asyncio.run(until(read))] == ["robot"]


async def test_closing_starts_the_command_that_was_put_off(project, started, monkeypatch):
    monkeypatch.setattr("meshtui.approvals.notices.GATHER_SECONDS", 600)
    async with Mesh.open(project.root) as mesh:
        await hold(mesh)
    assert len(started) == 1


async def test_a_noisy_command_writes_to_neither_stream_of_a_gateway(project, told):
    read = told("import os\nfor stream in (1, 2): os.write(stream, b'NOISE\\n')")
    with RawGateway(project.root) as gateway:
        assert "pending" in gateway.call("execute-code", code="await mock.bump(n=1)")
        await until(read)
        output, errors = gateway.process.communicate()
    assert "NOISE" not in output + errors


async def test_a_noisy_command_does_not_write_over_a_host_s_output(mesh, told, capfd):
    read = told("import os\nos.write(1, b'NOISE')")
    await hold(mesh)
    await until(read)
    assert "NOISE" not in capfd.readouterr().out


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        ([sys.executable, "-c", "raise SystemExit(7)"], "exited with status 7"),
        (["no-such-notifier"], "no-such-notifier could not be started"),
        (["nul\0"], "could not be started"),
        ("notify-send hello", "notify: should be a list of words"),
    ],
)
async def test_a_failing_command_is_a_warning_and_the_write_goes_on(project, mesh, command, warning):
    set_notify(command)
    warnings = warnings_of(mesh)
    held = await hold(mesh)
    assert warning in (await until(lambda: warnings))[0]
    await mesh.proposals.approve(first_id(held))
    assert project.writes == [{"n": 1}]


async def test_a_command_that_never_ends_is_stopped(mesh, monkeypatch):
    monkeypatch.setattr(notify_command, "COMMAND_SECONDS", 0.01)
    set_notify([sys.executable, "-c", "import time; time.sleep(100)", "stuck-notifier"])
    warnings = warnings_of(mesh)
    await hold(mesh)
    assert "was stopped" in (await until(lambda: warnings))[0]
    assert not [child for child in psutil.Process().children() if "stuck-notifier" in child.cmdline()]


async def test_a_workspace_can_supply_neither_the_command_nor_what_it_runs(project, monkeypatch):
    monkeypatch.chdir(project.root)
    set_notify([sys.executable, "-m", "my_notifier"])
    (project.root / "my_notifier.py").write_text("raise SystemExit(8)")
    (settings_file().parent / "my_notifier.py").write_text("raise SystemExit(9)")
    async with Mesh.open(project.root) as mesh:
        warnings = warnings_of(mesh)
        await hold(mesh)
        assert "status 9" in (await until(lambda: warnings))[0]
    project.configure(notify=["true"])
    refused = project.cli("servers")
    assert (refused.returncode != 0, "notify" in refused.stderr) == (True, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
async def test_the_command_is_outside_the_process_group_that_a_client_stops(mesh):
    set_notify([sys.executable, "-c", f"import os; raise SystemExit(5 if os.getpgrp() == {os.getpgrp()} else 6)"])
    warnings = warnings_of(mesh)
    await hold(mesh)
    assert "status 6" in (await until(lambda: warnings))[0]
