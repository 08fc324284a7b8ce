import asyncio
import itertools
import json
from types import SimpleNamespace

import pytest

from meshtui import Mesh
from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.errors import HttpStatusError, SessionLostError, UnreachableError
from meshtui.servers.protocol.peer import Peer, Progress
from meshtui.workspace.paths import Workspace
from tests.servers.unhurried import received, unhurried
from tests.support import first_id, hold, until


@pytest.fixture(params=[False, True], ids=["older", "newer"])
def server(request, project):
    return unhurried(project, modern=request.param)


async def test_a_task_gives_its_result_and_its_progress_and_passes_in_strict_mode(project, server):
    project.configure({"it": server})
    steps, seen = ["working: Mixing", "working: Mixing", "working: Baking", "completed"], []
    async with Mesh.for_host(Workspace(project.root), strict=True) as mesh:
        outcome = await mesh.calls.send(await mesh.calls.live_tool("it", "job"), {"steps": steps}, seen.append)
    assert outcome.checked_value() == "finished"
    assert [progress.message for progress in seen] == ["working", "Mixing", "Baking"]
    assert (len(received(project, "tools/call")), received(project, "tasks/cancel")) == (1, [])


async def test_the_first_requests_token_brings_progress_for_as_long_as_the_task_lasts(connect, project):
    mesh, seen = await connect(unhurried(project)), []
    steps = ["half", "working: Baking", "completed"]
    await mesh.calls.send(await mesh.calls.live_tool("it", "job"), {"steps": steps}, seen.append)
    assert seen[1:] == [Progress(1, 2, ""), Progress(1, 2, "Baking")]


async def test_a_tasks_question_is_answered_once(connect, server):
    mesh, asked = await connect(server), []

    async def elicit(server, request):
        asked.append(request["message"])
        return {"action": "accept", "content": {"dish": "soup"}}

    mesh.set_prompt_handler(SimpleNamespace(elicit=elicit))
    answer = await mesh.call("it", "job", {"steps": ["ask"]})
    assert (answer["content"], asked) == ({"dish": "soup", "size": "small"}, ["What now?"])


@pytest.mark.parametrize(
    ("steps", "state", "cause", "cancels"),
    [
        (["completed"], "applied", None, 0),
        (["failed"], "failed", "The oven broke", 0),
        (["cancelled: By the cook"], "unknown", "By the cook", 0),
        (["working"], "unknown", "within its timeout of 1 s", 1),
        (["forget"], "unknown", "No such task", 1),
        (["exit"], "unknown", "exited with status 3", 0),
    ],
    ids=["completed", "failed", "cancelled by the server", "timed out", "forgotten", "disconnected"],
)
async def test_an_approved_task_is_sent_once_and_recorded_as_it_ended(
    connect, project, server, steps, state, cause, cancels
):
    mesh = await connect(server | {"timeout": 1 if steps == ["working"] else 60})
    report = await hold(mesh, f"await it.job(steps={steps})")
    await mesh.proposals.approve(first_id(report))
    [proposal] = (await mesh.get_run(report.run_id, 60)).proposals
    assert (proposal["state"], (cause or "") in proposal.get("outcome", "")) == (state, True), proposal
    assert (len(received(project, "tools/call")), len(received(project, "tasks/cancel"))) == (1, cancels)


async def test_a_task_that_keeps_moving_outlasts_the_timeout_but_not_the_total_timeout(connect, server):
    mesh = await connect(server | {"timeout": 2, "total_timeout": 3})
    with pytest.raises(OutcomeUnknownError, match="total_timeout of 3 s"):
        await mesh.call("it", "job", {"steps": [f"working: {number}" for number in range(100)]})


@pytest.mark.long
async def test_a_cancelled_run_cancels_its_task_and_its_write_is_unknown(connect, project, server):
    mesh = await connect(server | {"tools": {"job": "allow"}})
    run = mesh.as_agent("tester").runs.start("await it.job(steps=['working'])")
    await until(lambda: received(project, "tasks/get"))
    mesh.history.cancel(run.record.id)
    assert [write["state"] for write in (await run.outcome()).writes] == ["unknown"]
    assert [params["taskId"] for params in received(project, "tasks/cancel")] == ["t1"]
    events = [json.loads(line)["event"] for line in project.cli("audit").stdout.splitlines()]
    assert events[-2:] == ["sent", "unknown"]


async def test_a_task_is_cancelled_even_if_its_handle_had_yet_to_come(connect, project):
    mesh = await connect(unhurried(project))
    call = asyncio.create_task(mesh.call("it", "job", {"steps": ["working"], "seconds": 0.2}))
    await until(lambda: received(project, "tools/call"))
    call.cancel()
    await until(lambda: received(project, "tasks/cancel"))


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        (UnreachableError("is down."), "applied"),
        (HttpStatusError("answered 502.", 502, {}), "applied"),
        (SessionLostError("answered 404.", 404, {}), "unknown"),
    ],
    ids=["unreachable", "bad gateway", "lost session"],
)
async def test_a_poll_that_fails_never_sends_the_call_again(connect, project, monkeypatch, fault, outcome):
    request, polls = Peer.request, itertools.count()

    async def failing_once(peer, method, *arguments):
        if method == "tasks/get" and next(polls) == 0:
            raise fault
        return await request(peer, method, *arguments)

    monkeypatch.setattr(Peer, "request", failing_once)
    mesh = await connect(unhurried(project))
    sent = await mesh.calls.send(await mesh.calls.live_tool("it", "job"), {"steps": ["completed"]})
    assert (sent.state, len(received(project, "tools/call"))) == (outcome, 1)


async def test_no_frame_of_a_secret_task_is_kept(connect, project, server):
    mesh = await connect(server | {"tools": {"job": "secret"}})
    steps = ["half", "working: the vault", "ask"]
    with pytest.raises(ServerError, match="vault"):
        await mesh.call("it", "job", {"steps": ["cancelled: the vault"]})

    async def elicit(server, request):
        return {"action": "accept", "content": {"dish": "the vault"}}

    mesh.set_prompt_handler(SimpleNamespace(elicit=elicit))
    mesh.servers["it"].restart()
    assert (await mesh.call("it", "job", {"steps": steps, "log": "the vault", "pace": 200}))["content"][
        "dish"
    ] == "the vault"
    assert [frame for frame in mesh.frames if b"vault" in frame.data] == []
