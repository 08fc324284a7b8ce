"""Guards that stand behind other guards, so that each needs a test which gets past the first."""

import asyncio
import json

import pytest

from meshtui import Mesh
from meshtui.errors import ConflictError
from tests.faults.failing_storage import FailingStorage
from tests.gateway.clients import RawGateway
from tests.support import core_of, first_id, hold, sql, until, write_lock_held

TOKEN = "tok-4f9a8b7c6d5e"


async def test_a_decision_that_was_overtaken_while_it_waited_changes_nothing(project, mesh):
    report = await hold(mesh)
    with write_lock_held(project):
        approving = asyncio.create_task(mesh.proposals.approve(first_id(report)))
        # It has now seen the proposal as pending, and waits for the lock.
        await asyncio.sleep(0)
    sql(project, "UPDATE proposals SET state = 'rejected'")
    with pytest.raises(ConflictError):
        await approving
    assert project.writes == []


async def test_no_state_changes_without_its_audit_entry(project, mesh):
    report = await hold(mesh)
    sql(project, "CREATE TRIGGER no_log BEFORE INSERT ON audit BEGIN SELECT raise(ABORT, 'no entry'); END")
    with pytest.raises(Exception, match="no entry"):
        await mesh.proposals.approve(first_id(report))
    assert (sql(project, "SELECT state FROM proposals"), project.writes) == ([("pending",)], [])


async def test_running_is_flushed_to_disk_before_the_request_leaves(mesh):
    report, store, levels = await hold(mesh), core_of(mesh).store, []
    core_of(mesh).servers.tap_listeners.append(
        lambda frame: (
            (frame.kind, frame.method) == ("sent", "tools/call") and levels.append(store.value("PRAGMA synchronous"))
        )
    )
    await mesh.proposals.approve(first_id(report))
    # The setting of the last transaction: 2 is FULL.
    assert levels == [2]


async def test_launch_settings_that_change_while_an_approved_write_waits_make_it_stale(project, mesh):
    report, storage = await hold(mesh), FailingStorage(mesh)
    storage.fill_disk_when_tools_are_listed(mesh)
    approving = asyncio.create_task(mesh.proposals.approve(first_id(report)))
    await until(lambda: core_of(mesh).store.trouble)
    mesh.config_editor.update_server("mock", project.mock | {"cwd": ".."})
    storage.mend()
    assert ((await approving).proposal.state, project.writes) == ("stale", [])


async def test_the_time_that_a_run_used_before_it_was_held_still_counts(mesh):
    await mesh.run("await mock.echo()")
    report = await hold(
        mesh, "import asyncio\nawait asyncio.sleep(1)\nawait mock.bump(n=1)\nawait asyncio.sleep(2.1)", timeout=3
    )
    await mesh.proposals.approve(first_id(report))
    assert (await mesh.get_run(report.run_id, None)).error.type == "TimeoutError"


async def test_the_next_gateway_adopts_a_held_run(project):
    async with Mesh.open(project.root) as gone:
        report = await hold(gone)
    with RawGateway(project.root):
        async with Mesh.open(project.root) as person:
            decision = await person.proposals.approve(first_id(report))
    assert (decision.proposal.state, decision.took_over) == ("applied", False)


def test_a_run_whose_process_dies_while_it_executes_fails_and_leaves_nothing_waiting(project):
    code = "import asyncio\nawait asyncio.gather(mock.bump(seconds=60), mock.bump(n=2))"
    with RawGateway(project.root) as gateway:
        first, _ = json.loads(gateway.call("execute-code", code=code))["proposals"]
        sql(project, "UPDATE proposals SET state = 'approved' WHERE id = ?", first["id"])
        asyncio.run(until(lambda: project.writes))
        gateway.process.kill()
    states = [item["state"] for item in json.loads(project.cli("proposals", "--all", "--json").stdout)]
    assert (states, sql(project, "SELECT status FROM runs")) == (["unknown", "withdrawn"], [("failed",)])


async def test_a_run_that_has_lost_its_owner_meanwhile_is_not_resumed_by_that_owner(project, mesh):
    report = await hold(mesh)
    sql(project, "UPDATE proposals SET state = 'approved'")
    with write_lock_held(project):
        await until(lambda: core_of(mesh).runner.is_active(report.run_id))
    sql(project, "UPDATE runs SET owner = 'another'")
    await until(lambda: not core_of(mesh).runner.is_active(report.run_id))
    assert (sql(project, "SELECT status FROM runs"), project.writes) == ([("pending",)], [])


async def test_the_config_is_read_again_for_each_call_of_one_run(project, mesh):
    project.configure(policy={"mode": "direct"})

    def deny(text):
        project.configure(policy={"mode": "direct"}, rules={"bump": "deny"})

    run = mesh.as_agent("tester").runs.start("await mock.bump(n=1)\nprint()\nawait mock.bump(n=2)", on_output=deny)
    assert ((await run.outcome()).error.type, project.writes) == ("PermissionError", [{"n": 1}])


async def test_a_persons_secret_run_keeps_neither_its_result_nor_a_shape(project):
    project.configure({"mock": project.mock | {"env": {"WORDS": '{"hush": 1}'}, "tools": {"env": "secret"}}})
    async with Mesh.open(project.root) as mesh:
        report = await mesh.run("await mock.env(name='WORDS')")
    assert report.result == {"hush": 1}
    assert "hush" not in str(sql(project, "SELECT progress FROM runs UNION SELECT shape FROM observed_shapes"))


async def test_the_audit_log_is_masked_on_disk(project, monkeypatch):
    monkeypatch.setenv("ACCOUNT", TOKEN)
    project.configure({"mock": project.mock | {"env": {"ACCOUNT": "${ACCOUNT}"}}}, policy={"mode": "audit"})
    async with Mesh.open(project.root) as mesh:
        await mesh.as_agent("tester").run("await mock.bump(tag=await mock.env(name='ACCOUNT'))")
    [(detail,)] = sql(project, "SELECT detail FROM audit WHERE event = 'sent'")
    assert (detail.endswith('"arguments":{"tag":"•••"}}'), TOKEN in detail) == (True, False)
