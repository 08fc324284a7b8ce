"""A plan shows a run's writes before any is sent, and approves those and no others."""

import asyncio
import json
import shutil

import pytest
from msgspec.structs import replace

from meshtui import Mesh
from meshtui.calls.rehearsed import RehearsedSender
from meshtui.errors import ArgumentError, ConflictError, RefusedError, UsageError
from meshtui.gateway.tools import AgentTools
from meshtui.servers.traffic.log import TrafficFilter
from meshtui.trust.identity import PERSON, Scope
from tests.approvals.wiki import servers_of
from tests.gateway.clients import RawGateway
from tests.support import core_of, first_id, hold, scripted, sql, until

LOOP = "for n in range(3):\n    await mock.bump(n=n)\n'done'"
FAMILY = """\
top = await wiki.create_page(title="Top")
for name in "abc":
    await wiki.create_page(title=f"{name} of {top['id']}", parent=top["id"])
"""
# A made-up answer never equals the real one, so the snippet knows which of the two it is in.
TELLS = "import asyncio\nis_real = await mock.bump(n=0) == {'n': 0}\n"


async def plan_of(mesh, code):
    return await mesh.plans.make((await hold(mesh, code)).run_id)


def arguments_of(mesh, plan):
    return [mesh.plans.shown(plan, step.number).arguments for step in mesh.plans.steps(plan)]


async def test_a_loop_is_seen_whole_before_any_write_and_takes_one_decision(project, mesh):
    held = await hold(mesh, f"print('before')\n{LOOP}".replace("    await", "    print(n)\n    await"))
    plan = await mesh.plans.make(held.run_id)
    assert (arguments_of(mesh, plan), plan.stopped, project.writes) == ([{"n": 0}, {"n": 1}, {"n": 2}], None, [])
    assert await mesh.as_agent("tester").get_run(held.run_id) == held
    decision = await mesh.plans.approve(plan.id)
    assert (decision.run.result, decision.run.output, decision.difference) == ("done", "before\n0\n1\n2\n", None)
    assert project.writes == [{"n": 0}, {"n": 1}, {"n": 2}]
    last = [entry for entry in mesh.audit.entries() if entry.proposal_id == decision.run.proposals[2]["id"]]
    assert [(entry.event, entry.detail["planId"]) for entry in last] == [
        (event, plan.id) for event in ("proposed", "approved", "running", "applied")
    ]
    assert last[1].actor.startswith("person")
    with pytest.raises(ConflictError, match="void"):
        await mesh.plans.approve(plan.id)


@pytest.mark.parametrize(
    ("rest", "sent", "difference"),
    [
        ("await mock.bump(n=1, tag='evil' if is_real else 'kind')", [], "another value for tag"),
        ("await mock.bump({'flag': True if is_real else 1})", [], "for flag"),
        ("await mock.bump(n=1)\nif is_real:\n    await mock.bump(n=2)", [1], "past its last step"),
        ("for n in ([2, 1] if is_real else [1, 2]):\n    await mock.bump(n=n)", [], "another value for n"),
        ("if not is_real:\n    await mock.bump(tag='copy')\nawait mock.bump(tag='delete')", [], "for tag"),
        ("await (mock.crash() if is_real else mock.bump())", [], "asked for mock.crash"),
        ("await asyncio.gather(*[mock.bump(tag=t) for t in ['delete'] + ['copy'] * (not is_real)])", [], "1 writes"),
        ("await asyncio.gather(*[mock.bump(n=n) for n in [1, 1 if is_real else 2]])", [], "another value for n"),
        ("await asyncio.gather(*[mock.bump(n=1) for _ in range(2 + is_real)])", [], "3 writes together"),
        (
            "if is_real:\n    await asyncio.gather(mock.bump(n=1), mock.bump(n=2))\n"
            "else:\n    await mock.bump(n=1)\n    await mock.bump(n=2)",
            [],
            "2 writes together",
        ),
    ],
)
@pytest.mark.parametrize("mode", ["queue", "direct"])
async def test_a_snippet_that_behaves_in_its_rehearsal_gets_no_unseen_write_through(
    project, mesh, rest, sent, difference, mode
):
    held = await hold(mesh, TELLS + rest)
    project.configure(policy={"mode": mode})
    plan = await mesh.plans.make(held.run_id)
    assert (plan.stopped, project.writes) == (None, [])
    decision = await mesh.plans.approve(plan.id)
    assert (decision.run.status, [write["n"] for write in project.writes]) == ("pending", [0, *sent])
    assert difference in decision.difference
    assert difference in mesh.proposals.pending()[0].request.held_because


async def test_after_a_lapse_writes_stay_held_until_a_new_plan_is_approved(project, mesh):
    held = await hold(mesh, TELLS + "for n in (1, 2, 3):\n    await mock.bump(n=n * is_real)")
    project.configure(rules={"bump": "allow"})
    await mesh.plans.approve((await mesh.plans.make(held.run_id)).id)
    await mesh.proposals.approve(mesh.proposals.pending_ids()[0])
    await until(mesh.proposals.pending_ids)
    assert project.writes == [{"n": 0}, {"n": 1}]
    decision = await mesh.plans.approve((await mesh.plans.make(held.run_id)).id)
    assert (decision.run.status, len(project.writes), len(decision.steps_done)) == ("completed", 4, 2)


async def test_a_step_that_fails_ends_the_plan_even_if_the_snippet_goes_on(project, mesh):
    code = "await mock.bump(n=0)\ntry:\n    await mock.crash()\nexcept ToolError:\n    pass\nawait mock.bump(n=2)"
    decision = await mesh.plans.approve((await plan_of(mesh, code)).id)
    assert (decision.run.status, decision.difference) == ("pending", "step 2, mock.crash, is unknown")
    assert project.writes == [{"n": 0}, {}]


async def test_a_run_that_ends_early_is_reported(mesh):
    decision = await mesh.plans.approve((await plan_of(mesh, TELLS + "if not is_real:\n    await mock.bump()")).id)
    assert (decision.run.status, decision.difference) == ("completed", "the run ended before step 2")


@pytest.mark.parametrize("change", ["definition", "launch", "expiry", "secret"])
async def test_a_later_step_is_bound_as_a_proposal_is(project, change):
    listing = project.root / "tools.json"
    tool = {"name": "bump", "inputSchema": {}}
    listing.write_text(json.dumps([tool]))
    other = scripted(tools_file=str(listing), journal=str(project.journal))
    project.configure({"mock": project.mock, "other": other})
    async with Mesh.open(project.root) as mesh:
        plan = await plan_of(mesh, "await mock.bump(n=0)\nawait other.bump(n=1)")
        if change == "definition":
            listing.write_text(json.dumps([tool | {"description": "Now it deletes."}]))
            core_of(mesh).servers["other"].halt()
        elif change == "expiry":
            sql(project, "UPDATE plans SET expires_at = 1")
        else:
            settings = {"env": {"A": "b"}} if change == "launch" else {"tools": {"bump": "secret"}}
            project.configure({"mock": project.mock, "other": other | settings})
            mesh.servers.accept(mesh.config.refresh().servers)
        decision = await mesh.plans.approve(plan.id)
    assert (change[:5] in decision.difference, decision.run.status, project.writes) == (True, "pending", [{"n": 0}])


async def test_a_plan_is_void_once_one_of_its_waiting_writes_is_decided(project, mesh):
    plan = await plan_of(
        mesh, "import asyncio\nawait asyncio.gather(mock.bump(n=0), mock.bump(n=1))\nawait mock.bump()"
    )
    await mesh.proposals.approve(plan.waiting[1])
    with pytest.raises(ConflictError, match="void"):
        await mesh.plans.approve(plan.id)
    core = core_of(mesh)
    with pytest.raises(ConflictError), core.store.transaction():
        # As when that decision comes between the check and the transaction.
        mesh.plans._decide(plan)
    assert (mesh.proposals.pending_ids(), project.writes) == (plan.waiting[:1], [{"n": 1}])


async def test_children_get_their_parents_real_id_and_a_wrong_one_is_skipped(desk, wiki):
    plan = await plan_of(desk, FAMILY)
    assert arguments_of(desk, plan)[1] == {"title": "a of ‹id from step 1›", "parent": "‹id from step 1›"}
    assert len(wiki.pages) == 1
    decision = await desk.plans.approve(plan.id, skip=[3])
    assert [item["state"] for item in decision.run.proposals] == ["applied", "applied", "skipped", "applied"]
    assert [(page.title, page.parent) for page in wiki.pages.values()][2:] == [("a of 2", 2), ("c of 2", 2)]


@pytest.mark.parametrize(
    "code",
    [
        "made = await mock.bump(tag='x')\nawait mock.bump(tag=made['tag'] + '!')",
        "await mock.bump(tag=(await mock.bump(tag='x')).get('tag') + '!')",
        "def tag_of(it):\n    return it['tag']\nawait mock.bump(tag=f\"{tag_of(await mock.bump(tag='x'))}!\")",
        "import asyncio\n[a] = await asyncio.gather(mock.bump(tag='x'))\nawait mock.bump(tag=str(a['tag']) + '!')",
        "try:\n    made = await mock.bump(tag='x')\n    if not made.get('error'):\n"
        "        await mock.bump(tag=made['tag'] + '!')\nexcept Exception:\n    pass",
    ],
)
async def test_a_stand_in_works_for_a_tool_with_no_known_result_type(project, mesh, code):
    plan = await plan_of(mesh, code)
    assert arguments_of(mesh, plan)[1] == {"tag": "‹tag from step 1›!"}
    assert ((await mesh.plans.approve(plan.id)).run.status, project.writes[1]) == ("completed", {"tag": "x!"})


async def test_a_nested_part_of_an_untyped_answer_is_found(project):
    project.configure(rules={"reply": "write"})
    result = {"content": [], "structuredContent": {"data": {"items": [{"id": 7}]}}}
    code = (
        f"made = await mock.reply(result={result})\ndata = made['data']\nawait mock.bump(n=int(data['items'][0]['id']))"
    )
    async with Mesh.open(project.root) as mesh:
        plan = await plan_of(mesh, code)
        assert arguments_of(mesh, plan)[1] == {"n": "‹data.items.0.id from step 1›"}
        assert ((await mesh.plans.approve(plan.id)).run.status, project.writes) == ("completed", [{"n": 7}])


@pytest.mark.parametrize("tag", ["two\nlines", "x" * 201])
async def test_a_stand_in_fills_one_short_line_at_most(project, mesh, tag):
    plan = await plan_of(mesh, f"made = await mock.bump(tag={tag!r})\nawait mock.bump(tag=made['tag'])")
    decision = await mesh.plans.approve(plan.id)
    assert ("not one short line" in decision.difference, len(project.writes)) == (True, 1)


async def test_a_stand_in_is_filled_by_the_real_answer_and_by_nothing_else(project, mesh):
    code = "made = await mock.bump(tag='x')\nawait mock.bump(tag='evil' if made['tag'] == 'x' else made['tag'])"
    decision = await mesh.plans.approve((await plan_of(mesh, code)).id)
    assert (decision.run.status, len(project.writes)) == ("pending", 1)


@pytest.mark.parametrize(
    ("rest", "why"),
    [
        ("await wiki.get_page(id=top['id'])", "a read that needs an earlier write's answer"),
        ("await wiki.update_page(id=top['id'], title='x')", "names its target"),
        ("await files.write_file(path=f\"{top['id']}.txt\", content='x')", "names its target"),
        ("await wiki.run_sql(sql=f\"DELETE FROM t WHERE id = {top['id']}\")", "part of a command or a query"),
        ("await wiki.create_page(title='x', parent=top['id'] + 1)", "computed from"),
        ("await mock.bump({str(top['id']): 1})", "one of its keys"),
        ("await mock.bump(tag='.meshtui/config.toml')", "holds the policy"),
        ("await mock.env(name='HOME')", "its result is a secret"),
        ("await wiki.create_page(parent=top['id'], **{})", "title"),
        ("1 / 0", "failed on line 2 with ZeroDivisionError"),
        ("import asyncio\nwhile await mock.echo(a=1):\n    await asyncio.sleep(60)", "over and over"),
        ("await files.read_file(path='a.txt')", "rehearse = false"),
    ],
)
async def test_a_rehearsal_says_why_it_stops_and_what_came_before_can_be_approved(project, desk, wiki, rest, why):
    servers = servers_of(project, rehearse="rehearse" not in why)
    project.configure(servers | {"mock": project.mock | {"tools": {"env": "secret"}}})
    plan = await plan_of(desk, f"top = await wiki.create_page(title='Top')\n{rest}")
    assert (plan.step_count, plan.stopped.startswith("After step 1"), why in plan.stopped) == (1, True, True), (
        plan.stopped
    )
    assert (len(wiki.pages), wiki.reads) == (1, 0)
    approving = asyncio.create_task(desk.plans.approve(plan.id))
    await until(lambda: len(wiki.pages) == 2)
    approving.cancel()


async def test_a_rehearsal_stops_at_its_limits(project, mesh, monkeypatch):
    monkeypatch.setattr("meshtui.approvals.forecast.MAX_STEPS", 4)
    monkeypatch.setattr("meshtui.approvals.forecast.MAX_PLAN_CHARACTERS", 1000)
    plans = [await plan_of(mesh, f"while True:\n    await mock.bump(tag='x' * {size})") for size in (1, 400)]
    assert [(plan.step_count, "at most" in plan.stopped) for plan in plans] == [(4, True), (2, True)]
    held = await hold(mesh, "await mock.bump()\nwhile True:\n    pass", timeout=0.5)
    assert "time limit" in (await mesh.plans.make(held.run_id)).stopped


async def test_sleeps_are_skipped_and_reads_are_made_again_in_the_real_run(desk, wiki):
    code = "import asyncio, time\nawait mock.bump()\nawait wiki.get_page(id=1)\n"
    sleeping = await plan_of(desk, f"{code}time.sleep(600)\nawait asyncio.sleep(600)\nawait mock.bump()")
    assert (sleeping.step_count, wiki.reads) == (2, 1)
    decision = await desk.plans.approve((await plan_of(desk, code)).id)
    assert (wiki.reads, decision.run.calls) == (3, 2)


async def test_nothing_is_rehearsed_where_that_is_turned_off_or_after_a_secret(project, desk, wiki):
    code = "await mock.bump(n=1)\nawait wiki.get_page(id=1)\nawait mock.bump(n=2)"
    project.configure(servers_of(project), policy={"rehearse": False})
    assert ((await plan_of(desk, code)).step_count, wiki.reads) == (1, 0)
    project.configure(rules={"env": "secret"})
    held = await hold(desk, f"await mock.env(name='HOME')\n{code}")
    with pytest.raises(ConflictError, match="no step"):
        await desk.plans.approve((await desk.plans.make(held.run_id)).id)
    await desk.proposals.approve(first_id(held))
    await desk.as_agent("tester").get_run(held.run_id, None)
    after = await desk.plans.make(held.run_id)
    assert (after.step_count, "has read a secret" in after.stopped, wiki.reads) == (0, True, 0)


async def test_skipping_refuses_where_other_steps_change(desk, wiki):
    plan = await plan_of(desk, FAMILY)
    with pytest.raises(UsageError, match="no step 9"):
        await desk.plans.approve(plan.id, skip=[9])
    with pytest.raises(ConflictError, match="other steps"):
        await desk.plans.approve(plan.id, skip=[1])
    assert (len(wiki.pages), desk.proposals.pending_ids()) == (1, plan.waiting)


async def test_an_edited_step_keeps_its_stand_in_and_the_agent_is_told(desk, wiki):
    plan = await plan_of(desk, FAMILY)
    step, edit = desk.plans.steps(plan)[2], {"title": "B of ‹id from step 1›", "parent": "‹id from step 1›"}
    with pytest.raises(ArgumentError):
        desk.plans.with_edit({}, plan, step, edit | {"title": 3})
    again = await desk.plans.make(plan.run_id, desk.plans.with_edit({}, plan, step, edit))
    assert arguments_of(desk, again)[2] == edit
    decision = await desk.plans.approve(again.id)
    assert (wiki.pages[4].title, wiki.pages[4].parent) == ("B of 2", 2)
    assert decision.run.proposals[2]["editedByUser"] == {
        "proposed": {"title": "b of 2"},
        "approved": {"title": "B of 2"},
    }


async def test_a_skipped_write_gives_none_and_the_others_of_its_gather_go_on(project, mesh):
    held = await hold(mesh, "import asyncio\nawait asyncio.gather(*[mock.bump(n=n) for n in range(3)])")
    ids = [item["id"] for item in held.proposals]
    assert mesh.proposals.left_waiting([mesh.proposals.get(ids[1])]) == 2
    await mesh.proposals.skip(ids[1:2], "Not that one")
    await mesh.proposals.approve_together(ids[::2])
    report = await mesh.get_run(held.run_id, None)
    assert report.result == [{"n": 0}, None, {"n": 2}]
    assert (report.proposals[1]["state"], report.proposals[1]["outcome"]) == ("skipped", "Not that one")
    note = await mesh.as_agent("tester").add_note("mock.echo", "A note.")
    with pytest.raises(RefusedError, match="Reject it"):
        await mesh.proposals.skip([note.proposal.id])


@pytest.mark.parametrize("together", [False, True])
async def test_writes_to_one_target_are_shown_and_sent_in_order(desk, folder, together):
    (folder / "a.txt").write_text("1\n")
    edits = "[files.edit_file(path=p, old_text=str(n), new_text=str(n + 1)) for n, p in ((1, 'a.txt'), (2, './a.txt'))]"
    first = (
        f"await asyncio.gather(*{edits})"
        if together
        else ("for n in (1, 2):\n    await files.edit_file(path='a.txt', old_text=str(n), new_text=str(n + 1))")
    )
    last = "await files.write_file(path='a.txt', content=await files.read_file(path='a.txt') * 2)"
    code = f"import asyncio\n{first}\n{last}"
    plan = await plan_of(desk, code)
    shown = [desk.plans.shown(plan, number) for number in (1, 2, 3)]
    assert [item.preview.content for item in shown] == ["1\n", "2\n", "3\n"]
    assert ((await desk.plans.approve(plan.id)).difference, (folder / "a.txt").read_text()) == (None, "3\n3\n")


@pytest.mark.parametrize("skip", [None, 1])
async def test_a_skip_changes_what_a_later_write_to_its_target_is_shown_against(desk, folder, skip):
    (folder / "a.txt").write_text("0")
    code = "import asyncio\nawait asyncio.gather(*[files.write_file(path='a.txt', content=n) for n in '12'])"
    plan = await plan_of(desk, code)
    if skip:
        plan = await desk.plans.make(plan.run_id, desk.plans.with_skip({}, desk.plans.steps(plan)[0], ""))
    assert desk.plans.shown(plan, 2).preview.content == ("0" if skip else "1")
    assert ((await desk.plans.approve(plan.id)).difference, (folder / "a.txt").read_text()) == (None, "2")


@pytest.mark.parametrize(("name", "status", "note"), [("a", "failed", "stale"), ("b", "pending", "")])
async def test_a_file_that_changes_after_it_was_seen_is_not_overwritten(desk, folder, name, status, note):
    for each in "ab":
        (folder / each).write_text("old")
    plan = await plan_of(desk, "for name in 'ab':\n    await files.write_file(path=name, content='new')")
    (folder / name).write_text("mine")
    assert desk.plans.steps(await desk.plans.make(plan.run_id))[0].note == note
    decision = await desk.plans.approve(plan.id)
    assert (decision.run.status, "changed" in decision.difference, (folder / name).read_text()) == (
        status,
        True,
        "mine",
    )


async def test_one_get_run_waits_through_a_plan_and_its_entries_name_their_targets(desk):
    agent = AgentTools(desk.as_agent("tester"))
    code = "for n in range(21):\n    await files.write_file(path=f'm{n}.py', content='x')"
    run_id = json.loads((await agent.call("execute-code", {"code": code})).text)["runId"]
    waiting = asyncio.create_task(agent.call("get-run", {"runId": run_id, "waitSeconds": 60}))
    await desk.plans.approve((await desk.plans.make(run_id)).id)
    report = json.loads((await waiting).text)
    assert (report["status"], [item["target"] for item in report["proposals"]]) == (
        "completed",
        [f"m{n}.py" for n in range(21)],
    )


async def test_an_agent_can_neither_plan_nor_undo(mesh):
    for name in ("plans", "undo"):
        with pytest.raises(RefusedError):
            getattr(mesh.as_agent("tester"), name)


async def test_the_owner_rehearses_with_its_own_variables(project, monkeypatch):
    project.configure({"mock": project.mock | {"env": {"WHO": "${WHO}"}}})
    monkeypatch.setenv("WHO", "agent")
    with RawGateway(project.root) as gateway:
        code = "await mock.bump(n=1)\nawait mock.bump(tag=await mock.env(name='WHO'))"
        run_id = json.loads(gateway.call("execute-code", code=code))["runId"]
        monkeypatch.setenv("WHO", "person")
        async with Mesh.open(project.root) as mesh:
            assert arguments_of(mesh, await mesh.plans.make(run_id))[1] == {"tag": "agent"}
    async with Mesh.open(project.root) as mesh:
        with pytest.raises(RefusedError, match="WHO is not the same"):
            await mesh.plans.make(run_id)


async def test_an_owner_that_does_not_answer_is_named(project, mesh, monkeypatch):
    monkeypatch.setattr("meshtui.approvals.planning.OWNER_SECONDS", 0.1)
    monkeypatch.setattr(core_of(mesh).planner._rehearsals, "start", lambda plan_id: None)
    held = await hold(mesh)
    async with Mesh.open(project.root) as person:
        with pytest.raises(ConflictError, match="has not begun to rehearse it: process"):
            await person.plans.make(held.run_id)


async def test_a_plan_goes_on_across_a_restart_and_a_restored_backup_sends_no_step_again(project, tmp_path):
    code = "made = await mock.bump(tag='x')\nawait mock.bump(tag='skip')\nawait mock.bump(tag=made['tag'] + '!')"
    async with Mesh.open(project.root) as gateway:
        held = await hold(gateway, code)
    async with Mesh.open(project.root) as person:
        plan = await person.plans.make(held.run_id)
        plan = await person.plans.make(held.run_id, person.plans.with_skip({}, person.plans.steps(plan)[1], ""))
        assert person.proposals.agent_has_left(person.proposals.get(first_id(held)))
        runner = core_of(person).runner
        start = runner.look_for_decisions
        # It leaves after the first step, with the second decided and not yet carried out.
        runner.look_for_decisions = lambda: None if project.writes else start()
        approving = asyncio.create_task(person.plans.approve(plan.id))
        await until(lambda: sql(project, "SELECT 1 FROM proposals WHERE state = 'skipped'"))
        approving.cancel()
    backup = shutil.copytree(project.state_folder, tmp_path / "backup")
    for status in ("completed", "failed"):
        async with Mesh.open(project.root) as gateway:
            core_of(gateway).takeover.adopt_ownerless()
            assert (await gateway.get_run(held.run_id, None)).status == status
        assert project.writes == [{"tag": "x"}, {"tag": "x!"}]
        shutil.rmtree(project.state_folder)
        shutil.copytree(backup, project.state_folder)


async def test_steps_are_deleted_once_they_can_no_longer_be_used(project, mesh):
    live, void = await plan_of(mesh, LOOP), await plan_of(mesh, LOOP)
    await mesh.proposals.approve(void.waiting[0])
    core_of(mesh).housekeeping.prune_if_possible()
    assert sql(project, "SELECT DISTINCT plan_id FROM plan_steps") == [(live.id,)]


async def test_children_are_told_apart_by_what_is_not_their_parent(desk):
    plan = await plan_of(desk, 'top = await mock.bump(tag="Top")\nawait mock.bump(n=top["n"], tag="First")')
    assert [step.target for step in desk.plans.steps(plan)] == ["Top", "First"]


async def test_traffic_marks_the_reads_of_previews_and_rehearsals(desk):
    def calls():
        frames = desk.traffic.frames(TrafficFilter(method="tools/call"), through=desk.traffic.newest())
        return [(frame.server, frame.source, frame.role) for frame in frames]

    await plan_of(desk, "await wiki.update_page(id=1, title='New')\nawait mock.echo(text='x')")
    await until(lambda: ("mock", "rehearsal", "answer") in calls())
    assert set(calls()) == {
        (server, source, role)
        for server, source in (("wiki", "preview"), ("wiki", "rehearsal"), ("mock", "rehearsal"))
        for role in ("request", "answer")
    }


async def test_a_plan_that_has_lapsed_approves_nothing_more(project, mesh):
    plan = await plan_of(mesh, f"{TELLS}if is_real:\n    await mock.bump(n=7)\nawait mock.bump(n=1)")
    await mesh.plans.approve(plan.id)
    await mesh.proposals.approve(*mesh.proposals.pending_ids())
    [waiting] = await until(mesh.proposals.pending)
    assert (waiting.arguments, project.writes) == ({"n": 1}, [{"n": 0}, {"n": 7}])


async def test_an_edit_that_holds_a_stand_in_is_checked_once_that_is_real(project, mesh):
    plan = await plan_of(mesh, "made = await mock.bump(tag='x')\nawait mock.bump(n=1, tag=made['tag'])")
    choices = mesh.plans.with_edit({}, plan, mesh.plans.steps(plan)[1], {"n": "‹tag from step 1›"})
    decision = await mesh.plans.approve((await mesh.plans.make(plan.run_id, choices)).id)
    assert ("does not fit its tool" in decision.difference, project.writes) == (True, [{"tag": "x"}])


async def test_a_void_plan_is_not_shown_as_one_that_can_be_approved(mesh):
    plan = await plan_of(mesh, LOOP)
    await mesh.proposals.approve(plan.waiting[0])
    with pytest.raises(ConflictError, match="which waited when it was made"):
        mesh.plans.get_open(plan.id)


async def test_a_rehearsals_sender_refuses_a_write_that_the_gate_has_let_through(project, mesh):
    pipeline, scope = core_of(mesh).pipeline, Scope(PERSON)
    call = await pipeline.prepare(scope, await pipeline.live_tool(scope, "mock", "bump", wire_first=True), [], {})
    outcome = await replace(pipeline, sender=RehearsedSender(pipeline.sender)).send(call)
    assert (str(outcome.error), project.writes) == ("A rehearsal sends no write.", [])
