"""Grants: what they cover, and how they end."""

import asyncio
import json
import shutil

import pytest

from meshtui import Mesh
from meshtui.errors import ConflictError, UsageError
from meshtui.trust.gate import Gate
from meshtui.trust.grant import Term, parse_term
from meshtui.workspace.scratch import accept_all
from tests.gateway.clients import stdio_client
from tests.support import sql, until
from tests.trust.rules.bench import together, under, write


async def test_a_grant_covers_its_count_of_calls_and_the_rest_wait(bench):
    grant = await bench.grant("path.under=scratch", calls=3)
    assert (await bench.status("config/a"), await bench.status("scratch/a")) == ("pending", "completed")
    assert [(item.calls_left, item.covered) for item in bench.mesh.grants.live()] == [(2, ["scratch/a"])]
    report = await bench.run(together(*(f"scratch/{name}" for name in "bcdef")))
    assert (len(bench.written()), len(report.proposals), bench.mesh.grants.live()) == (3, 3, [])
    assert [entry["grantId"] for entry in bench.logged("sent")] == [grant.id] * 3


async def test_a_last_call_that_another_process_takes_after_the_verdict_is_not_taken_twice(bench, monkeypatch):
    def judge_and_lose(*arguments, **options):
        verdict = judge(*arguments, **options)
        sql(bench.project, "UPDATE grants SET used = 1")
        return verdict

    await bench.grant(tool="mock.bump", calls=1)
    judge = Gate.judge
    monkeypatch.setattr(Gate, "judge", judge_and_lose)
    assert ((await bench.run("await mock.bump(n=1)")).status, bench.project.writes) == ("pending", [])


async def test_a_grant_ends_with_its_time_or_when_it_is_revoked_even_as_a_write_is_on_its_way(bench, monkeypatch):
    await bench.grant()
    sql(bench.project, "UPDATE grants SET expires_at = expires_at - 3600")
    assert await bench.status("scratch/a") == "pending"
    grant = await bench.grant()
    bench.before_previews(monkeypatch, lambda: bench.mesh.grants.revoke(grant.id))
    assert (await bench.status("scratch/a"), bench.mesh.grants.live()) == ("pending", [])
    with pytest.raises(ConflictError):
        await bench.mesh.grants.revoke(grant.id)
    assert [entry["grantId"] for entry in bench.logged("revoked")] == [grant.id]


async def test_a_grant_for_a_run_covers_no_other_and_ends_with_it(bench):
    proposal = await bench.held(f"{write('scratch/a')}\n{write('scratch/b')}")
    await bench.grant(run_id=proposal.run_id)
    assert await bench.status("scratch/other") == "pending"
    await bench.mesh.proposals.approve(proposal.id)
    await until(lambda: not bench.mesh.grants.live())
    assert bench.written() == ["a", "b"]
    with pytest.raises(UsageError, match="has ended"):
        await bench.grant(run_id=proposal.run_id)


@pytest.mark.parametrize(
    ("rules", "settings", "path", "status"),
    [
        ([under("scratch", "write")], {}, "scratch/a", "pending"),
        ([under("scratch", "secret")], {}, "scratch/a", "pending"),
        ([under("scratch", "deny")], {}, "scratch/a", "failed"),
        ([], {"tools": {"write_file": "secret"}}, "scratch/a", "pending"),
        ([], {"mode": "read-only"}, "scratch/a", "failed"),
        ([], {}, ".meshtui/a", "pending"),
        ([], {}, "scratch/link/a", "pending"),
        ([], {"paths": [".", "config"]}, "scratch/a", "pending"),
        ([under("scratch")], {}, "scratch/a", "completed"),
    ],
)
async def test_a_grant_is_not_used_for_what_is_closed_or_changed_or_allowed_anyway(
    bench, rules, settings, path, status
):
    (bench.root / "scratch/link").symlink_to("../.meshtui")
    await bench.grant("path.under=.")
    bench.configure(*rules, **settings)
    accept_all(bench.mesh.workspace)
    assert (await bench.status(path), bench.mesh.grants.live()[0].used) == (status, 0)


async def test_a_grant_is_bound_to_its_tools_definition_its_folder_and_its_workspace(bench, tmp_path):
    await bench.grant("path.under=later")
    (bench.root / "later").symlink_to("config")
    assert await bench.status("later/a") == "pending"
    await bench.grant()
    tool, arguments = await bench.mesh.calls.live_tool("files", "write_file"), {"path": "a", "content": ""}
    changed = type(tool)("files", "write_file", "files", "write_file", tool.definition | {"description": "Other."})
    assert [(await bench.mesh.grants.explain(item, arguments)).action for item in (tool, changed)] == ["log", "hold"]
    async with Mesh.open(shutil.copytree(bench.root, tmp_path / "copy", symlinks=True)) as copy:
        assert (await copy.as_agent("tester").run(write("a"))).status == "pending"
        assert [grant.is_outdated for grant in copy.grants.live()] == [True, True]


async def test_a_rehearsal_spends_no_grant_and_an_approved_plan_holds_what_a_grant_covers(bench):
    proposal = await bench.held("\n".join(map(write, ("config/a", "scratch/b", "scratch/c"))))
    await bench.grant()
    await bench.grant(run_id=proposal.run_id)
    plan = await bench.mesh.plans.make(proposal.run_id)
    assert (plan.step_count, bench.written()) == (3, [])
    await bench.mesh.plans.approve(plan.id)
    assert (bench.written(), bench.logged("sent"), len(bench.logged("applied"))) == (["b", "c"], [], 3)


async def test_after_a_plan_has_lapsed_only_a_grant_for_its_run_lets_writes_through(bench):
    steps = "for name in 'abcd':\n    await files.write_file(path='scratch/' + name, content=str(uuid.uuid4()))"
    first = await bench.held(f"import uuid\n{steps}")
    await bench.grant()
    bench.configure(under("scratch"))
    await bench.mesh.plans.approve((await bench.mesh.plans.make(first.run_id)).id)
    await bench.mesh.proposals.approve(bench.mesh.proposals.pending()[0].id)
    [third] = await until(bench.mesh.proposals.pending)
    offer = await bench.mesh.offers.make("grant", third)
    assert (bench.written(), offer.term) == (["a", "b"], Term(run_id=first.run_id))
    with pytest.raises(UsageError, match="only a grant for this run"):
        await bench.mesh.offers.amend(offer, [], "1h")
    await bench.mesh.offers.accept(offer)
    await until(lambda: len(bench.written()) == 4)


async def test_a_rehearsal_after_a_lapse_spends_no_grant_for_its_run(bench):
    steps = "for name in 'abcd':\n    await files.write_file(path='scratch/' + name, content=str(uuid.uuid4()))"
    first = await bench.held(f"import uuid\n{steps}")
    await bench.mesh.plans.approve((await bench.mesh.plans.make(first.run_id)).id)
    await bench.grant(run_id=first.run_id)
    plan = await bench.mesh.plans.make(first.run_id)
    assert (plan.step_count, bench.mesh.grants.live()[0].used, bench.written()) == (3, 0, ["a"])


@pytest.mark.long
async def test_the_commands_give_list_and_revoke(bench):
    cli = bench.project.cli
    given = cli("grant", "files.writeFile", "--when", "path.under=scratch", "--for", "1h30m", "--calls", "2", "--json")
    [listed] = json.loads(cli("grants", "--json").stdout)
    assert listed == json.loads(given.stdout) and "2 left · 90 min left" in cli("grants").stdout
    assert (listed["tool"], listed["when"], listed["callsLeft"]) == ("write_file", {"path": {"under": "scratch"}}, 2)
    assert [cli("revoke", listed["id"]).returncode for _ in range(2)] == [0, 1]
    for words, message in [
        ([], "must end"),
        (["--for", "soon"], "not a time"),
        (["--calls", "0"], "from 1"),
        (["--run", "r_none"], "No run has"),
        (["--calls", "1", "--when", "pth.under=a"], "Did you mean path?"),
        (["--calls", "1", "--when", "path.undr=a"], "Did you mean under?"),
    ]:
        command = cli("grant", "files.write_file", *words)
        assert command.returncode == 2 and message in command.stderr
    assert bench.mesh.grants.live() == []


@pytest.mark.parametrize("term", [Term(5400), Term(calls=1000), Term(86400, 1, "r_1"), Term(0.5)])
def test_a_term_is_read_as_it_is_shown(term):
    assert parse_term(str(term), "r_1") == term


@pytest.mark.long
async def test_two_gateways_that_race_for_a_grant_send_exactly_its_count(bench):
    await bench.grant(tool="mock.bump", calls=40)
    code = "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(30)])"
    async with stdio_client(bench.project) as one, stdio_client(bench.project) as other:
        for agent in (one, other):
            await agent.call_tool("execute-code", {"code": "await mock.echo()"})
        await asyncio.gather(*(agent.call_tool("execute-code", {"code": code}) for agent in (one, other)))
    assert (len(bench.project.writes), len(bench.logged("sent")), len(bench.logged("proposed"))) == (40, 40, 20)
