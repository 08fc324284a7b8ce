import asyncio

import pytest

from meshtui import Mesh
from meshtui.errors import ArgumentError, ConflictError, RefusedError
from tests.support import hold


async def test_an_agents_write_waits_and_runs_once_when_approved(mesh, project):
    report = await hold(mesh, "a = await mock.echo(x=1)\nb = await mock.bump(n=2)\n[a, b]")
    assert project.writes == []
    decision = await mesh.proposals.approve(report.proposals[0]["id"])
    assert (decision.proposal.state, decision.took_over) == ("applied", False)
    final = await mesh.get_run(report.run_id, None)
    assert (final.status, final.result, final.calls) == ("completed", [{"x": 1}, {"n": 2}], 2)
    assert project.writes == [{"n": 2}]


async def test_two_approvers_run_the_write_once(mesh, project):
    first, _ = await hold(mesh), await hold(mesh)
    async with Mesh.open(project.root) as other:
        proposal_id = first.proposals[0]["id"]
        outcomes = await asyncio.gather(
            *(who.proposals.approve(proposal_id) for who in (other, mesh)), return_exceptions=True
        )
    assert sorted(isinstance(outcome, ConflictError) for outcome in outcomes) == [False, True]
    assert project.writes == [{"n": 1}]


async def test_a_rejection_raises_its_reason_in_the_snippet(mesh, project):
    report = await hold(mesh, "try:\n    await mock.bump(n=1)\nexcept PermissionError as error:\n    return str(error)")
    await mesh.proposals.reject(report.proposals[0]["id"], "not today")
    assert (await mesh.get_run(report.run_id, None)).result == "The user rejected mock.bump: not today"
    assert project.writes == []


async def test_held_calls_in_one_gather_are_decided_singly(mesh, project):
    report = await hold(mesh, "import asyncio\nawait asyncio.gather(mock.bump(n=1), mock.echo(a=1), mock.bump(n=2))")
    first, second = (proposal["id"] for proposal in report.proposals)
    await mesh.proposals.approve(second)
    assert project.writes == [{"n": 2}]
    await mesh.proposals.approve(first)
    assert (await mesh.get_run(report.run_id, None)).result == [{"n": 1}, {"a": 1}, {"n": 2}]


async def test_no_write_waits_on_a_run_that_has_ended(mesh):
    report = await hold(mesh, "import asyncio\nawait asyncio.gather(mock.bump(n=1), mock.bump(n=2))")
    await mesh.proposals.reject(report.proposals[0]["id"])
    final = await mesh.get_run(report.run_id, None)
    assert (final.status, [proposal["state"] for proposal in final.proposals]) == ("failed", ["rejected", "withdrawn"])
    assert mesh.proposals.pending() == []


async def test_the_approver_takes_over_a_run_whose_owner_has_left(project):
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway, "print('a')\nawait mock.bump(n=1)\nprint('b')\nawait mock.bump(n=2)\n'done'")
    async with Mesh.open(project.root) as person:
        decision = await person.proposals.approve(report.proposals[0]["id"])
    assert (decision.took_over, decision.run.status) == (True, "pending")
    async with Mesh.open(project.root) as person:
        decision = await person.proposals.approve(decision.run.proposals[1]["id"])
    assert (decision.run.result, decision.run.output) == ("done", "a\nb\n")
    assert project.writes == [{"n": 1}, {"n": 2}]


async def test_a_takeover_with_other_variables_is_refused(project, monkeypatch):
    project.configure({"mock": project.mock | {"env": {"ACCOUNT": "${ACCOUNT}"}}})
    monkeypatch.setenv("ACCOUNT", "staging")
    async with Mesh.open(project.root) as gateway:
        report = await hold(gateway)
    monkeypatch.setenv("ACCOUNT", "production")
    async with Mesh.open(project.root) as person:
        with pytest.raises(RefusedError, match="ACCOUNT"):
            await person.proposals.approve(report.proposals[0]["id"])
        assert len(person.proposals.pending()) == 1


async def test_an_edit_is_checked_and_the_agent_is_told_both_values(mesh, project):
    report = await hold(mesh, "await mock.bump(n=900)")
    with pytest.raises(ArgumentError, match="not of type 'integer'"):
        await mesh.proposals.approve(report.proposals[0]["id"], {"n": "wide"})
    await mesh.proposals.approve(report.proposals[0]["id"], {"n": 300})
    final = await mesh.get_run(report.run_id, None)
    assert final.proposals[0]["editedByUser"] == {"proposed": {"n": 900}, "approved": {"n": 300}}
    assert project.writes == [{"n": 300}]


async def test_a_changed_launch_makes_a_proposal_stale(mesh, project):
    report = await hold(mesh)
    project.configure({"mock": project.mock | {"env": {"OTHER": "1"}}})
    with pytest.raises(ConflictError, match="stale"):
        await mesh.proposals.approve(report.proposals[0]["id"])
    assert (await mesh.get_run(report.run_id, None)).status == "failed"
    assert project.writes == []


async def test_a_write_whose_answer_is_lost_is_unknown_and_not_repeated(mesh, project):
    report = await hold(mesh, "await mock.crash()")
    assert (await mesh.proposals.approve(report.proposals[0]["id"])).proposal.state == "unknown"
    final = await mesh.get_run(report.run_id, None)
    assert (final.error.type, final.writes[0]["state"]) == ("ToolError", "unknown")
    assert "it went wrong" in final.error.message
    assert project.writes == [{}]


async def test_an_agents_note_waits_for_approval(mesh):
    outcome = await mesh.as_agent("tester").add_note("mock.echo", "# Returns\nIts arguments.")
    assert mesh.notes.text(outcome.target) == ""
    await mesh.proposals.approve(outcome.proposal.id)
    assert "## Returns\n    Its arguments." in mesh.tools.api(await mesh.tools.look_up("echo"))
