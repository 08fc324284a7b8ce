import asyncio
import json
import time

import pytest

from meshtui import Mesh
from meshtui.errors import ArgumentError, ConflictError, RefusedError
from meshtui.trust import audit
from meshtui.workspace.paths import Workspace
from tests.support import core_of, first_id, hold, scripted, sql, until

CHANGING_SERVER = """
import json, pathlib, runpy, sys
sys.argv[1:] = [pathlib.Path("options.json").read_text()]
runpy.run_path({script!r})
"""


async def test_waiting_for_a_person_does_not_use_up_the_timeout(project, mesh):
    await mesh.run("await mock.echo()")
    report = await hold(mesh, "await mock.bump(n=1)\nawait mock.bump(n=2)", timeout=2)
    for _ in range(2):
        await asyncio.sleep(2.1)
        await mesh.proposals.approve((await until(mesh.proposals.pending_ids))[0])
    assert (await mesh.get_run(report.run_id, None)).result == {"n": 2}


async def test_an_unanswered_proposal_expires_and_the_report_says_what_was_done(project, mesh):
    report = await hold(mesh, "await mock.bump(n=1)\nawait mock.bump(n=2)")
    project.configure(policy={"expire_hours": 1e-7})
    await mesh.proposals.approve(first_id(report))
    await until(lambda: mesh.history.record(report.run_id).ended_at)
    final = await mesh.get_run(report.run_id)
    assert (final.error.type, "not rejected" in final.error.message) == ("TimeoutError", True)
    assert [proposal["state"] for proposal in final.proposals] == ["applied", "expired"]
    assert (final.writes[0]["line"], project.writes) == (1, [{"n": 1}])
    with pytest.raises(ConflictError, match="expired"):
        await mesh.proposals.approve(final.proposals[1]["id"])


async def test_cancelling_from_another_process_withdraws_the_proposal_and_deletes_the_snapshot(project, mesh):
    report = await hold(mesh)
    async with Mesh.open(project.root) as other:
        other.history.cancel(report.run_id)
    with pytest.raises(ConflictError, match=r"withdrawn.*cancelled"):
        await mesh.proposals.approve(first_id(report))
    assert (core_of(mesh).runs.suspension(report.run_id), project.writes) == (None, [])


async def test_a_changed_definition_makes_a_proposal_stale(project, mesh):
    def serve(kind):
        tool = {"name": "bump", "inputSchema": {"properties": {"n": {"type": kind}}}}
        (project.root / "options.json").write_text(json.dumps({"tools": [tool], "journal": str(project.journal)}))

    python, _, script, _ = project.mock["command"]
    project.configure({"mock": {"command": [python, "-S", "-c", CHANGING_SERVER.format(script=script)]}})
    serve("integer")
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway)
    serve("number")
    done = project.cli("approve", first_id(report))
    assert (done.returncode, "definition of mock.bump has changed" in done.stderr, project.writes) == (1, True, [])


async def test_a_definition_that_changed_without_notice_makes_a_proposal_stale(project):
    tools = project.root / "tools.json"
    tools.write_text('[{"name": "bump", "inputSchema": {}}]')
    project.configure({"mock": scripted(tools_file=str(tools), journal=str(project.journal))})
    async with Mesh.open(project.root) as mesh:
        report = await hold(mesh)
        tools.write_text('[{"name": "bump", "description": "Now it deletes.", "inputSchema": {}}]')
        assert (await mesh.proposals.approve(first_id(report))).proposal.state == "stale"
    assert project.writes == []


async def test_the_person_who_takes_a_run_over_is_told_how_it_ended(project):
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway, "await mock.bump(n=1)\n1 / 0")
    done = project.cli("approve", first_id(report), "--json")
    assert "line 2: ZeroDivisionError" in done.stderr
    assert json.loads(done.stdout)[0]["run"]["status"] == "failed"


async def test_approval_returns_when_the_sandbox_cannot_start(project, monkeypatch):
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway)
    monkeypatch.setenv("MONTY_BIN", str(project.root / "missing"))
    async with Mesh.open(project.root) as person:
        decision = await person.proposals.approve(first_id(report))
    assert (decision.proposal.state, decision.run.status, project.writes) == ("withdrawn", "failed", [])


async def test_policy_is_checked_at_approval_and_again_before_sending(project, mesh):
    report = await hold(mesh)
    project.configure(policy={"mode": "read-only"})
    with pytest.raises(RefusedError, match="read-only"):
        await mesh.proposals.approve(first_id(report))
    core_of(mesh).proposals.move(mesh.proposals.get(first_id(report)), "approved", "person")
    assert (await mesh.get_run(report.run_id, None)).proposals[0]["state"] == "stale"
    assert project.writes == []


async def test_the_owner_carries_out_an_approval_on_its_own_connection(project, mesh):
    report = await hold(mesh)
    async with Mesh.open(project.root) as person:
        decision = await person.proposals.approve(first_id(report))
        assert (decision.proposal.state, person.servers["mock"].state) == ("applied", "stopped")


async def test_proposals_decided_together_are_all_decided_or_none(project, mesh):
    report = await hold(mesh, "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(3)])")
    ids, other = [proposal["id"] for proposal in report.proposals], first_id(await hold(mesh))
    await mesh.proposals.reject(other)
    with pytest.raises(ConflictError, match="already decided"):
        await mesh.proposals.approve_together([*ids, other])
    assert mesh.proposals.pending_ids() == ids
    await mesh.proposals.approve_together(ids)
    assert sorted(write["n"] for write in project.writes) == [0, 1, 2]


async def test_a_full_queue_refuses_further_writes(project, mesh):
    project.configure(policy={"max_pending": 1})
    await hold(mesh)
    refused = await mesh.as_agent("tester").run("await mock.bump(n=2)")
    assert (refused.error.type, "queue is full" in refused.error.message) == ("PermissionError", True)
    with pytest.raises(RefusedError, match="queue is full"):
        await mesh.as_agent("tester").add_note("mock.echo", "A note.")


async def test_always_allow_writes_a_rule_for_that_tool_alone(project, mesh):
    offer = await mesh.offers.make("allow", mesh.proposals.get(first_id(await hold(mesh))))
    await mesh.offers.accept(offer)
    assert (await mesh.as_agent("tester").run("await mock.bump(n=2)")).status == "completed"
    await hold(mesh, "await mock.crash()")
    assert project.writes == [{"n": 1}, {"n": 2}]


async def test_always_allowing_a_tool_named_like_a_glob_allows_no_other(project):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("*", "bump")]
    project.configure({"mock": scripted(tools=tools)})
    async with Mesh.open(project.root) as mesh:
        held = await hold(mesh, "await mesh.call('mock', '*')")
        await mesh.offers.accept(await mesh.offers.make("allow", mesh.proposals.get(first_id(held))))
        assert [mesh.tools.access(tool) for tool in mesh.tools.all()] == ["allow", "write"]


async def test_an_edit_from_one_to_true_is_an_edit_and_what_json_lacks_is_refused(project, mesh):
    project.configure(rules={"echo": "write"})
    report = await hold(mesh, "await mock.echo(flag=1)")
    for value in (float("nan"), "\ud800"):
        with pytest.raises(ArgumentError, match="cannot be sent as JSON"):
            await mesh.proposals.approve(first_id(report), {"flag": value})
    await mesh.proposals.approve(first_id(report), {"flag": True})
    final = await mesh.get_run(report.run_id, None)
    assert final.result["flag"] is True
    assert final.proposals[0]["editedByUser"]["approved"] == {"flag": True}


@pytest.mark.parametrize("agent_has_it", [True, False])
async def test_a_passed_variable_that_only_one_side_has_stops_a_takeover(project, monkeypatch, agent_has_it):
    project.configure({"mock": project.mock | {"pass_env": ["PROFILE_*"]}})
    steps = [lambda: monkeypatch.setenv("PROFILE_NAME", "a"), lambda: monkeypatch.delenv("PROFILE_NAME", False)]
    steps[not agent_has_it]()
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway)
    steps[agent_has_it]()
    async with Mesh.open(project.root) as person:
        core_of(person).takeover.adopt_ownerless()
        with pytest.raises(RefusedError, match="PROFILE_NAME"):
            await person.proposals.approve(first_id(report))


async def test_a_takeover_on_a_server_that_is_not_accepted_leaves_the_proposal_pending(project):
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway)
    async with Mesh.for_host(Workspace(project.root), interactive=True) as person:
        with pytest.raises(RefusedError, match="stays pending"):
            await person.proposals.approve(first_id(report))
        person.servers.accept(person.servers.unaccepted())
        assert (await person.proposals.approve(first_id(report))).proposal.state == "applied"


async def test_closing_lets_an_approved_write_finish_and_withdraws_nothing(project, monkeypatch):
    monkeypatch.setattr("meshtui.runs.runner.CLOSING_SECONDS", 60)
    async with Mesh.open(project.root) as gateway:
        await hold(gateway, "import asyncio\nawait asyncio.gather(mock.bump(seconds=0.5), mock.bump(n=2))")
        core_of(gateway).proposals.move(gateway.proposals.pending()[0], "approved", "person")
        await until(lambda: project.writes)
    async with Mesh.open(project.root) as person:
        assert [proposal.state for proposal in person.proposals.everything()] == ["applied", "pending"]


async def test_a_note_is_stale_once_the_text_that_it_replaces_has_changed(mesh):
    proposed = await mesh.as_agent("tester").add_note("mock.echo", "The agent's.")
    await mesh.add_note("mock.echo", "The person's.")
    assert (await mesh.proposals.approve(proposed.proposal.id)).proposal.state == "stale"
    assert mesh.notes.text(proposed.target) == "The person's."


async def test_the_audit_log_forgets_only_what_is_past_its_retention(mesh):
    core = core_of(mesh)
    for event in ("old", "new"):
        core.audit.record("person", event, outcome="odd \ud800 text")
    core.store.execute("UPDATE audit SET at = ? WHERE event = 'old'", time.time() - audit.RETENTION_DAYS * 86401)
    core.audit.prune()
    assert [entry.event for entry in mesh.audit.entries()] == ["new"]


async def test_an_approval_that_expires_before_it_is_sent_is_not_sent(project, mesh, monkeypatch):
    # The sweep would otherwise get there first.
    monkeypatch.setattr("meshtui.runs.takeover.Takeover.sweep", lambda self: None)
    report = await hold(mesh)
    sql(project, "UPDATE proposals SET state = 'approved', expires_at = strftime('%s') - 1")
    final = await mesh.get_run(report.run_id, None)
    assert (final.proposals[0]["state"], final.error.type, project.writes) == ("expired", "TimeoutError", [])


async def test_after_a_takeover_no_later_call_goes_to_a_server_with_other_variables(project, monkeypatch):
    project.configure({"mock": project.mock, "later": project.mock | {"env": {"ACCOUNT": "${ACCOUNT}"}}})
    monkeypatch.setenv("ACCOUNT", "staging")
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway, "await mock.bump(n=1)\nawait later.env(name='ACCOUNT')")
    monkeypatch.setenv("ACCOUNT", "production")
    async with Mesh.open(project.root) as person:
        run = (await person.proposals.approve(first_id(report))).run
    assert (run.status, "ACCOUNT is not the same" in run.error.message) == ("failed", True)


async def test_a_write_is_stale_once_its_own_gateway_uses_other_values(project):
    (project.root / "vars").write_text("ACCOUNT=staging")
    project.configure({"mock": project.mock | {"env_file": "vars"}})
    async with Mesh.open(project.root) as mesh:
        report = await hold(mesh)
        (project.root / "vars").write_text("ACCOUNT=production")
        mesh.servers["mock"].restart()
        assert ((await mesh.proposals.approve(first_id(report))).proposal.state, project.writes) == ("stale", [])


async def test_while_a_write_is_under_way_it_is_on_disk_as_running_and_its_snapshot_is_gone(project, mesh):
    report = await hold(mesh, "await mock.bump(seconds=60)")
    assert sql(project, "SELECT count(*) FROM snapshots") == [(1,)]
    approving = asyncio.create_task(mesh.proposals.approve(first_id(report)))
    await until(lambda: project.writes)
    assert sql(project, "SELECT state, (SELECT count(*) FROM snapshots) FROM proposals") == [("running", 0)]
    mesh.history.cancel(report.run_id)
    assert (await approving).proposal.state == "unknown"
