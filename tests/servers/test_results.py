"""Results that are not the last word, and tool lists that hold only for a while."""

import pytest

from meshtui.errors import OutcomeUnknownError
from meshtui.gateway.tools import AgentTools
from meshtui.servers.protocol import session, tool_list
from tests.servers.unhurried import received, unhurried
from tests.support import core_of, until


@pytest.mark.parametrize(
    ("modern", "result", "cause"),
    [
        (True, {"resultType": "deferred", "content": []}, 'resultType is "deferred"'),
        (True, {"resultType": ["complete"], "content": []}, "resultType is"),
        (True, {"resultType": "input_required"}, "inputRequests or requestState"),
        (True, {"resultType": "task", "status": "working"}, "no taskId"),
        (False, {"resultType": "input_required", "requestState": "1"}, "resultType is"),
        (False, {"task": {"status": "working"}}, "no taskId"),
    ],
)
async def test_a_result_of_an_unknown_kind_is_no_success(connect, project, modern, result, cause):
    mesh = await connect(unhurried(project, modern=modern))
    with pytest.raises(OutcomeUnknownError, match=cause):
        await mesh.call("it", "reply", {"result": result})


async def test_retries_with_only_a_state_go_on_until_the_timeout(connect, project, monkeypatch):
    monkeypatch.setattr(session, "_LONGEST_RETRY_SECONDS", 0.001)
    mesh = await connect(unhurried(project, modern=True), hasty=unhurried(project, modern=True) | {"timeout": 0.5})
    assert await mesh.call("it", "retry", {"times": 30}) == "done"
    with pytest.raises(OutcomeUnknownError, match=r"within its timeout of 0\.5 s"):
        await mesh.call("hasty", "retry", {"times": 10**9})


@pytest.fixture
def more_tools(project):
    (path := project.root / "tools.txt").touch()
    return path


@pytest.mark.parametrize("ttl", [100, 0])
async def test_an_expired_list_is_renewed_when_it_is_next_needed(connect, project, more_tools, monkeypatch, ttl):
    monkeypatch.setattr(tool_list, "ZERO_TTL_SECONDS", 0.1)
    mesh = await connect(unhurried(project, modern=True, ttl=ttl, tools_file=str(more_tools)))
    connection = core_of(mesh).servers["it"]
    first = await connection.ready()

    async def change(names):
        await until(lambda: not connection.is_settled)
        more_tools.write_text(names)

    await change("called")
    assert len(received(project, "tools/list")) == 1
    assert (await mesh.run("await it.called()")).result == "done"
    await change("found")
    assert "it.found" in (await AgentTools(mesh.as_agent("tester")).call("discover-tools", {})).text
    await change("broken")
    assert (await mesh.call("it", "found"), await connection.ready()) == ("done", first)


async def test_a_list_that_a_person_sees_is_renewed_by_itself(connect, project, more_tools, monkeypatch):
    monkeypatch.setattr(tool_list, "_ON_SCREEN_SECONDS", 0)
    mesh = await connect(unhurried(project, modern=True, ttl=100, tools_file=str(more_tools)))
    mesh.set_prompt_handler(object())
    await mesh.servers["it"].ready()
    more_tools.write_text("shown")
    await until(lambda: "shown" in [tool.wire_name for tool in mesh.tools.all()])


async def test_a_fresh_list_is_not_asked_for_again(connect, project):
    mesh = await connect(unhurried(project, modern=True, ttl=600_000))
    for _ in range(3):
        await mesh.call("it", "slow")
        await mesh.tools.settle()
    assert len(received(project, "tools/list")) == 1


@pytest.mark.parametrize("modern", [False, True])
async def test_with_nobody_to_ask_no_question_is_invited(connect, project, modern):
    declared = await (await connect(unhurried(project, modern=modern))).call("it", "declared")
    assert declared == ({"extensions": {"io.modelcontextprotocol/tasks": {}}} if modern else {})


async def test_a_server_that_asks_all_the_same_is_declined_clearly(connect, project):
    report = await (await connect(unhurried(project))).run("await it.ask()")
    assert report.result == {"action": "decline"}
    assert "(What now?), which was declined because no person is present" in report.warnings[0]
