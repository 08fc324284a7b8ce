"""A full disk, a lock that is held, a deleted state folder, and damage."""

import asyncio
import json
import signal
import subprocess

import pytest

from meshtui import Mesh
from meshtui.errors import StorageError
from meshtui.events import Notice
from meshtui.workspace.store import Store
from tests.faults.failing_storage import FailingStorage
from tests.gateway.clients import RawGateway
from tests.support import MESHTUI, core_of, first_id, hold, scripted, sql, until, write_lock_held


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("meshtui.workspace.state.PATIENCE_SECONDS", 0.1)


def notices_of(mesh):
    texts = []
    mesh.events.subscribe(Notice, lambda notice: texts.append(notice.text))
    return texts


def states(project):
    return [state for (state,) in sql(project, "SELECT state FROM proposals")]


@pytest.mark.parametrize("is_resumed", [False, True], ids=["before its run resumes", "just before it is sent"])
async def test_an_approved_write_waits_for_space_and_is_then_sent_once(project, mesh, impatient, is_resumed):
    report, notices = await hold(mesh, timeout=2), notices_of(mesh)
    storage = FailingStorage(mesh)
    if is_resumed:
        storage.fill_disk_when_tools_are_listed(mesh)
    else:
        storage.fill_disk()
    async with Mesh.open(project.root) as person:
        approving = asyncio.create_task(person.proposals.approve(first_id(report)))
        await until(lambda: any("disk is full" in text for text in notices))
        # Longer than the run's own limit, which waiting for storage must not use up.
        await asyncio.sleep(2)
        assert (states(project), project.writes) == (["approved"], [])
        storage.mend()
        assert (await approving).proposal.state == "applied"
    assert ((await mesh.get_run(report.run_id, None)).status, project.writes) == ("completed", [{"n": 1}])


async def test_an_outcome_that_cannot_be_stored_is_reported_and_stored_later(project, mesh):
    report, storage = await hold(mesh, "await mock.bump(seconds=0.3)"), FailingStorage(mesh)
    approving = asyncio.create_task(mesh.proposals.approve(first_id(report)))
    await until(lambda: project.writes)
    storage.fill_disk()
    final = await mesh.as_agent("tester").get_run(report.run_id, None)
    assert (final.status, final.proposals[0]["state"], final.writes[0]["state"]) == ("completed", "applied", "applied")
    assert states(project) == ["running"]
    storage.mend()
    await approving
    await until(lambda: sql(project, "SELECT status FROM runs") == [("completed",)])
    assert states(project) == ["applied"]


async def test_an_agent_is_told_of_a_direct_write_that_cannot_be_recorded(project, mesh):
    project.configure(policy={"mode": "direct"})
    await mesh.run("await mock.echo()")
    storage = FailingStorage(mesh)
    storage.fill_disk()
    report = await mesh.as_agent("tester").run("await mock.bump(n=1)")
    assert (report.status, [write["tool"] for write in report.writes]) == ("completed", ["bump"])
    assert "disk is full" in report.warnings[0]
    storage.mend()


async def test_a_decision_that_cannot_be_stored_is_not_made(project, mesh, impatient):
    report = await hold(mesh)
    with write_lock_held(project), pytest.raises(StorageError, match="holds its lock"):
        await mesh.proposals.approve(first_id(report))
    assert (states(project), project.writes) == (["pending"], [])


@pytest.mark.parametrize(("rule", "why"), [("allow", "cannot be logged"), ("write", "cannot be stored for review")])
async def test_a_write_that_cannot_be_recorded_is_not_sent_and_reads_go_on(project, mesh, impatient, rule, why):
    project.configure(rules={"bump": rule})
    with write_lock_held(project):
        report = await mesh.as_agent("tester").run("print(await mock.echo(a=1))\nawait mock.bump(n=1)")
    assert (report.output, report.writes, project.writes) == ("{'a': 1}\n", [], [])
    assert (why in report.error.message, "holds its lock" in report.error.message) == (True, True)
    await until(lambda: sql(project, "SELECT status FROM runs") == [("failed",)])


async def test_a_note_that_cannot_be_logged_is_not_saved(project, mesh, impatient):
    project.configure(policy={"mode": "audit"})
    with write_lock_held(project), pytest.raises(StorageError):
        await mesh.as_agent("tester").add_note("mock.echo", "A note.")
    assert mesh.notes.of_server("mock") == []


async def test_a_rule_that_is_tightened_while_a_write_waits_to_be_logged_stops_it(project, mesh):
    project.configure(rules={"bump": "allow"})
    with write_lock_held(project):
        run = mesh.as_agent("tester").runs.start("await mock.bump(n=1)")
        await until(lambda: run.record.calls and run.record.calls[0].is_write)
        project.configure(rules={"bump": "deny"})
    assert ((await run.outcome()).error.type, project.writes) == ("PermissionError", [])


async def test_runs_can_be_cancelled_while_the_lock_is_held(project, mesh):
    project.configure(rules={"bump": "allow"})
    held = await hold(mesh, "await mock.crash()")
    with write_lock_held(project):
        run = mesh.as_agent("tester").runs.start("await mock.bump(n=1)")
        await until(lambda: run.record.calls and run.record.calls[0].is_write)
        for run_id in (run.record.id, held.run_id):
            mesh.history.cancel(run_id)
        stopped, withdrawn = await run.outcome(), await mesh.get_run(held.run_id)
        assert (stopped.status, stopped.writes) == ("cancelled", [])
        assert (withdrawn.status, withdrawn.proposals[0]["state"]) == ("cancelled", "withdrawn")
    await until(lambda: sql(project, "SELECT status FROM runs") == [("cancelled",)] * 2)
    assert (states(project), project.writes) == (["withdrawn"], [])


async def test_a_tool_seen_as_a_write_under_the_lock_cannot_pass_as_a_read(project, mesh, impatient):
    def serve(read_only):
        tools.write_text(json.dumps([{"name": "bump", "inputSchema": {}, "annotations": {"readOnlyHint": read_only}}]))

    tools = project.root / "tools.json"
    serve(False)
    project.configure({"mock": scripted(tools_file=str(tools), journal=str(project.journal))})
    mesh.servers.accept(mesh.config.refresh().servers)
    with write_lock_held(project):
        await mesh.servers["mock"].ready()
        serve(True)
        mesh.servers["mock"].restart()
        report = await mesh.as_agent("tester").run("await mock.bump()")
    assert (report.status, project.writes) == ("failed", [])


async def test_a_held_file_lock_does_not_block_the_loop(mesh, impatient):
    with mesh.workspace.lock("notes"), pytest.raises(StorageError, match="holds this lock"):
        await mesh.add_note("mock.echo", "A note.")


@pytest.mark.long
@pytest.mark.parametrize("deleted", ["", "state.db"], ids=["folder", "database"])
async def test_deleted_state_is_opened_anew_and_lost_runs_are_reported(project, mesh, deleted):
    project.configure({"mock": project.mock, "logged": project.mock | {"tools": {"bump": "allow"}}})
    mesh.servers.accept(mesh.servers.unaccepted() or mesh.config.refresh().servers)
    agent, lost = mesh.as_agent("tester"), await hold(mesh, "await logged.bump(n=0)\nawait mock.bump(n=1)")
    (project.state_folder / deleted).unlink() if deleted else project.delete_state()
    later = await hold(mesh, "await logged.bump(n=2)\nawait mock.bump(n=3)")
    final = await agent.get_run(lost.run_id, None)
    assert (final.error.type, final.proposals[0]["state"], len(final.writes)) == ("StateLost", "withdrawn", 1)
    assert [item["id"] for item in json.loads(project.cli("proposals", "--json").stdout)] == [first_id(later)]
    assert '"arguments": {"n": 2}' in project.cli("audit").stdout
    async with Mesh.open(project.root) as person:
        decision = await person.proposals.approve(first_id(later))
    assert (decision.proposal.state, decision.took_over) == ("applied", False)
    assert project.writes == [{"n": 0}, {"n": 2}, {"n": 3}]
    assert (project.state_folder / ".gitignore").exists()
    await until(lambda: '"n": 3' in project.cli("traffic").stdout)


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_database_that_is_deleted_while_it_opens_counts_as_replaced(tmp_path, is_made_again):
    class Interrupted(Store):
        def _migrate(self):
            super()._migrate()
            for path in tmp_path.iterdir():
                path.unlink()
            if is_made_again:
                self.path.touch()

    store = Interrupted(tmp_path / "state.db")
    assert store.is_replaced()
    store.close()


async def test_a_deleted_write_ahead_log_loses_nothing_and_hides_nothing(project, mesh):
    earlier = first_id(await hold(mesh))
    (project.state_folder / "state.db-wal").unlink()
    later = first_id(await hold(mesh))
    assert [item["id"] for item in json.loads(project.cli("proposals", "--json").stdout)] == [earlier, later]


@pytest.mark.long
def test_a_write_ahead_log_deleted_under_two_gateways_loses_no_held_run(project):
    def hold_in(gateway):
        return json.loads(gateway.call("execute-code", code="await mock.bump(n=1)"))["proposals"][0]["id"]

    with RawGateway(project.root) as first, RawGateway(project.root) as second:
        held = [hold_in(first), hold_in(second)]
        for suffix in ("wal", "shm"):
            (project.state_folder / f"state.db-{suffix}").unlink()
        held += [hold_in(first), hold_in(second)]
        assert [item["id"] for item in json.loads(project.cli("proposals", "--json").stdout)] == held


@pytest.mark.parametrize("may_pass", [True, False])
async def test_one_record_that_cannot_be_stored_holds_up_no_approval(project, mesh, impatient, may_pass):
    def too_large():
        raise StorageError("It does not fit.", may_pass=may_pass)

    dropped = core_of(mesh).store.defer(too_large)
    decision = await mesh.proposals.approve(first_id(await hold(mesh)))
    assert (decision.proposal.state, dropped.done()) == ("applied", not may_pass)


async def test_deleting_the_state_does_not_let_a_write_pass_as_a_read(project):
    listing = project.root / "tools.json"
    project.configure({"mock": scripted(tools_file=str(listing), journal=str(project.journal))})
    async with Mesh.open(project.root) as mesh:
        for is_read, is_deleted in ((False, False), (True, False), (True, True), (True, False)):
            listing.write_text(
                json.dumps([{"name": "bump", "inputSchema": {}, "annotations": {"readOnlyHint": is_read}}])
            )
            if is_deleted:
                project.delete_state()
                await mesh.run("1")
            else:
                core_of(mesh).servers["mock"].halt()
            await hold(mesh, "await mock.bump()")


async def test_an_agent_that_is_waiting_hears_that_its_run_is_lost(project, mesh):
    report = await hold(mesh)
    waiting = asyncio.create_task(mesh.as_agent("tester").get_run(report.run_id, None))
    project.delete_state()
    assert (await waiting).error.type == "StateLost"


async def test_an_idle_process_does_not_bring_a_deleted_folder_back(project):
    async with Mesh.open(project.root) as mesh:
        notices = notices_of(mesh)
        project.delete_state()
        await until(lambda: notices)
        await core_of(mesh).housekeeping._sweep()
    assert not project.state_folder.exists()


@pytest.mark.long
def test_approving_says_that_the_owner_is_stopped_and_goes_on_when_it_is_resumed(project):
    with RawGateway(project.root) as gateway:
        proposal_id = json.loads(gateway.call("execute-code", code="await mock.bump(n=1)"))["proposals"][0]["id"]
        with write_lock_held(project):
            # Under the lock, so that it cannot be stopped while it holds that lock itself.
            gateway.process.send_signal(signal.SIGSTOP)
        command = [*MESHTUI, "-C", str(project.root), "approve", proposal_id]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8") as approver:
            try:
                said = approver.stderr.readline()
            finally:
                gateway.process.send_signal(signal.SIGCONT)
            assert approver.wait() == 0
    assert f"process {gateway.process.pid}, which is stopped" in said
    assert project.writes == [{"n": 1}]


@pytest.mark.long
async def test_damage_anywhere_gives_advice_and_no_traceback(project):
    async with Mesh.open(project.root) as mesh:
        report = await hold(mesh, "await mock.bump(tag='x' * 9000)")
    file = project.state_folder / "state.db"
    whole, advised = file.read_bytes(), 0
    for start in range(4096, len(whole), 4096):
        # A page of text keeps the pointer to its successor, so that SQLite itself notices nothing.
        kept = 4 if b"x" * 1000 in whole[start : start + 4096] else 0
        file.write_bytes(whole[: start + kept] + b"\x01" * (4096 - kept) + whole[start + 4096 :])
        try:
            async with Mesh.open(project.root) as mesh:
                mesh.proposals.pending(), list(mesh.audit.entries()), mesh.history.recent(5), mesh.tools.all()
                core_of(mesh).takeover.obstacle(report.run_id), await mesh.get_run(report.run_id)
        except StorageError as error:
            assert "move it away" in str(error)
            advised += 1
    assert advised > 5
    file.write_bytes(whole[:4096] + b"\x01" * (len(whole) - 4096))
    done = project.cli("proposals")
    assert (done.returncode, "move it away" in done.stderr, "Traceback" in done.stderr) == (1, True, False)
