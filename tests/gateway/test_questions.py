"""A server's question during an agent's call, through real gateways and the official client."""

import asyncio
import json
import os
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp_types import ElicitResult, ErrorData, Implementation

from meshtui.gateway.calling import ToolCall, serve_call
from meshtui.servers.protocol import questions
from meshtui.servers.protocol.questions import AgentClient
from meshtui.servers.transports.base import deliver
from tests.gateway.clients import http_gateway, report
from tests.servers.unhurried import received, unhurried
from tests.support import MESHTUI, core_of, until
from tests.tap.taps import on_disk, stored

SOUP = {"action": "accept", "content": {"dish": "soup"}}
ANSWERED = {"action": "accept", "content": {"dish": "soup", "size": "small"}}
LINK = {"mode": "url", "url": "https://example.com/pay", "message": "Pay", "elicitationId": "e"}
FORMS = frozenset({"form"})


@pytest.fixture
def both(project):
    servers = {"older": unhurried(project), "newer": unhurried(project, modern=True)}
    project.configure(servers)
    return servers


@pytest.fixture(params=["stdio legacy", "stdio auto", "http legacy", "http auto"])
def agent(request, project):
    transport, mode = request.param.split()

    @asynccontextmanager
    async def open_client(on_question):
        options = {"mode": mode, "client_info": Implementation(name="test-agent", version="1")}
        if transport == "stdio":
            command, *arguments = [*MESHTUI, "-C", str(project.root), "serve"]
            launch = StdioServerParameters(command=command, args=arguments, env=dict(os.environ))
            async with Client(launch, elicitation_callback=on_question, **options) as client:
                yield client
            return
        with http_gateway(project.root) as (url, token, _):
            async with (
                httpx2.AsyncClient(headers={"authorization": f"Bearer {token}"}, trust_env=False, timeout=60) as web,
                Client(
                    streamable_http_client(url, http_client=web), elicitation_callback=on_question, **options
                ) as client,
            ):
                yield client

    return open_client


async def final(client, code):
    answer = await report(client, "execute-code", code=code)
    while answer["status"] == "running":
        answer = await report(client, "get-run", runId=answer["runId"], waitSeconds=45)
    return answer


@pytest.mark.long
async def test_the_official_client_is_asked_and_hears_progress(project, mesh, both, agent):
    project.configure(both | {"vault": both["older"] | {"tools": {"order": "secret"}}})
    asked, ticks, has_ticked = [], [], asyncio.Event()

    async def on_question(context, params):
        asked.append(params.message)
        if "refuse" in params.message:
            return ErrorData(code=-32600, message="Not now")
        dish = "the code of the safe" if "vault" in params.message else "soup"
        return ElicitResult(action="accept", content={"dish": dish} if params.mode == "form" else None)

    async def on_progress(progress, total, message):
        ticks.append(progress)
        has_ticked.set()

    async with agent(on_question) as client:
        await client.list_tools()
        for server in ("older", "newer"):
            assert (await final(client, f"await {server}.declared()"))["result"]["elicitation"].keys() == {
                "form",
                "url",
            }
            code = f"[await {server}.ask(), await {server}.ask(question={LINK})]"
            assert (await final(client, code))["result"] == [ANSWERED, {"action": "accept"}]
            assert asked[-2:] == [f"The server {server} asks: What now?", f"The server {server} asks: Pay"]
        assert len((await final(client, "[await newer.ask() for _ in range(12)]"))["result"]) == 12

        del asked[:]
        held = await report(client, "execute-code", code="await vault.order(message='Which safe?')")
        following = asyncio.create_task(
            client.call_tool("get-run", {"runId": held["runId"], "waitSeconds": 300}, progress_callback=on_progress)
        )
        await asyncio.wait_for(has_ticked.wait(), 30)
        assert (held["status"], "waitSeconds=45" in held["advice"], asked, ticks[0]) == ("pending", True, [], 1)
        await mesh.proposals.approve(held["proposals"][0]["id"])
        assert json.loads((await following).content[0].text)["result"]["content"]["dish"] == "the code of the safe"
    assert len([call for call in received(project, "tools/call") if call["name"] == "order"]) == 1
    assert (b"code of the safe" in on_disk(project), b"Which safe" in json.dumps(asked).encode()) == (False, True)
    assert not [frame for frame in stored(project, source="agent") if "Which safe" in frame.text or frame.violations]


class Agent:
    """A client in this process. It is sent its questions, unless it is of the newer generation."""

    def __init__(self, mesh, connection, *, modes=FORMS, is_modern=False, answer=SOUP):
        self.mesh, self.asked, self.answer, self.may_answer = mesh, [], answer, asyncio.Event()
        self.may_answer.set()
        self.client = AgentClient(connection, modes, None if is_modern else self._ask)
        mesh.servers.declare_elicitation(modes)

    async def _ask(self, question):
        self.asked.append(question["message"])
        try:
            await self.may_answer.wait()
        except asyncio.CancelledError:
            self.asked.append("withdrawn")
            raise
        return self.answer

    async def call(self, name, arguments, **retry):
        return await serve_call(self.mesh, ToolCall("same name", self.client, name, arguments, **retry))

    async def run(self, code):
        return (await self.call("execute-code", {"code": code})).report


@pytest.mark.parametrize("server", ["older", "newer"])
async def test_a_client_that_cannot_be_asked_is_not_and_its_servers_are_told_so(both, mesh, server):
    agent = Agent(mesh, "one", modes=frozenset())
    declared, answer = (ran := await agent.run(f"[await {server}.declared(), await {server}.ask()]")).result
    assert (declared.keys() - {"extensions"}, answer, agent.asked) == (set(), {"action": "decline"}, [])
    assert "(What now?), which was declined" in ran.warnings[0]


@pytest.mark.parametrize(
    ("question", "answer", "cause"),
    [
        (LINK, SOUP, "cannot show a link"),
        ({"message": "No form"}, SOUP, "the request breaks the protocol"),
        (LINK | {"message": "x" * 100_000}, SOUP, "over the limit"),
        (None, {"action": "approve"}, "the answer of the agent's client breaks"),
        (None, None, "no answer within"),
    ],
    ids=["mode", "bad question", "long question", "bad answer", "no answer"],
)
async def test_a_question_that_gets_no_proper_answer_is_declined_with_the_cause(
    both, mesh, monkeypatch, question, answer, cause
):
    agent = Agent(mesh, "one", answer=answer)
    if answer is None:
        monkeypatch.setattr(questions, "PATIENCE_SECONDS", 0.01)
        agent.may_answer.clear()
    ran = await agent.run(f"await newer.ask(question={question})")
    assert (ran.result, cause in ran.warnings[-1]) == ({"action": "decline"}, True), ran.warnings


async def test_a_question_is_masked(project, mesh):
    project.configure({"it": unhurried(project) | {"env": {"API_KEY": "sk-live-0123456789"}}})
    mesh.config.refresh()
    mesh.servers.accept(mesh.servers.unaccepted())
    await (agent := Agent(mesh, "one")).run("await it.ask(message='Use sk-live-' + '0123456789?')")
    assert agent.asked == ["The server it asks: Use •••?"]


async def test_a_question_never_goes_to_another_agent(project, both, mesh):
    first, second = Agent(mesh, "one"), Agent(mesh, "two")
    busy = asyncio.create_task(
        first.run("import asyncio\nawait asyncio.gather(older.slow(seconds=20), newer.slow(seconds=20))")
    )
    await until(lambda: len(received(project, "tools/call")) == 2)
    assert (await second.run("await newer.ask()")).result == ANSWERED
    assert (await first.run("await older.ask()")).result == ANSWERED
    unsure = await second.run("await older.ask(message='For the second')")
    assert (unsure.result, "several callers" in unsure.warnings[0]) == ({"action": "decline"}, True)
    # The server may still ask about a call that was cancelled.
    busy.cancel()
    await until(lambda: len(received(project, "notifications/cancelled")) == 2)
    assert (await second.run("await older.ask()")).result == {"action": "decline"}
    assert (len(first.asked), len(second.asked), "For the second" in unsure.warnings[0]) == (1, 1, False)


async def test_a_tasks_question_finds_its_agent_among_several(project, both, mesh):
    project.configure(both, policy={"mode": "direct"})
    first, second = Agent(mesh, "one"), Agent(mesh, "two")
    busy = asyncio.create_task(first.run("await older.slow(seconds=20)"))
    await until(lambda: received(project, "tools/call"))
    assert ((await second.run("await older.job(steps=['ask'])")).result, first.asked) == (ANSWERED, [])
    busy.cancel()


async def test_another_client_that_follows_the_run_gets_no_question_and_can_give_no_answer(both, mesh):
    owner, other = Agent(mesh, "one", is_modern=True), Agent(mesh, "two", is_modern=True)
    asked = await owner.call("execute-code", {"code": "await older.ask()"})
    run_id, answers = asked.state.split(":")[0], dict.fromkeys(asked.questions, SOUP)
    assert (await other.call("get-run", {"runId": run_id})).report.status == "running"
    assert (await other.call("execute-code", {}, state=asked.state, answers=answers)).is_error
    assert (await owner.call("execute-code", {}, state=asked.state, answers=answers)).report.result == ANSWERED


async def test_a_client_that_cannot_be_asked_does_not_lose_its_questions_to_one_that_follows_the_run(both, mesh):
    owner, other = Agent(mesh, "one", modes=frozenset()), Agent(mesh, "two")
    held = await owner.run("await older.order()")
    following = asyncio.create_task(other.call("get-run", {"runId": held.run_id, "waitSeconds": 45}))
    await mesh.proposals.approve(held.proposals[0]["id"])
    assert ((await following).report.result, other.asked) == ({"action": "decline"}, [])


def question(request_id, words, **more):
    params = {"message": words, "requestedSchema": {"type": "object", "properties": {}}, **more}
    return {"id": request_id, "method": "elicitation/create", "params": params}


async def server_says(mesh, *messages):
    """In one piece, as when they are read from the pipe together."""
    peer = (await core_of(mesh).servers["older"].ready()).peer
    for message in messages:
        deliver(json.dumps({"jsonrpc": "2.0", **message}).encode(), peer)


async def answer_to(project, request_id):
    await until(lambda: any(message.get("id") == request_id for message in project.writes))
    return next(message["result"] for message in project.writes if message.get("id") == request_id)


async def test_a_question_about_a_call_that_has_ended_goes_to_no_other_agent(project, both, mesh):
    project.configure(both, policy={"mode": "direct"})
    first, second = Agent(mesh, "one"), Agent(mesh, "two")
    await first.run("await older.job(steps=['completed'])")
    await server_says(mesh, question("idle", "For the first"))
    await answer_to(project, "idle")
    staying = asyncio.create_task(second.run("await older.slow(seconds=20)"))
    await until(lambda: len(received(project, "tools/call")) == 2)
    of_task = {"io.modelcontextprotocol/related-task": {"taskId": "t1"}}
    await server_says(mesh, question("late", "For the first", _meta=of_task))
    await answer_to(project, "late")
    leaving = asyncio.create_task(first.run("await older.slow(seconds=20)"))
    await until(lambda: len(received(project, "tools/call")) == 3)
    _, stays, leaves = [message["id"] for message in project.writes if message.get("method") == "tools/call"]
    await server_says(mesh, question("last", "For the first"), {"id": leaves, "result": {"content": []}})
    await answer_to(project, "last")
    await server_says(mesh, {"id": stays, "result": {"content": []}})
    assert (second.asked, "For the first" in repr(await staying), (await leaving).status) == ([], False, "completed")


async def test_the_words_of_a_question_stay_out_of_a_clients_other_runs(project, both, mesh):
    agent = Agent(mesh, "one", modes=frozenset({"url"}))
    other = asyncio.create_task(agent.run("await older.slow(seconds=1)"))
    await until(lambda: received(project, "tools/call"))
    await agent.run("await older.ask(message='Which safe?')")
    assert "Which safe" not in repr(await other)


@pytest.mark.parametrize("server", ["older", "newer"])
async def test_a_secret_calls_question_that_nobody_can_answer_is_not_kept(project, both, mesh, server):
    project.configure({server: both[server] | {"tools": {"order": "secret"}}})
    mesh.config.refresh()
    assert await mesh.call(server, "order", {"message": "Which safe?"}) == {"action": "decline"}
    await until(lambda: any("was declined" in frame.text for frame in stored(project)))
    assert b"Which safe" not in on_disk(project)


async def test_what_comes_late_about_a_secret_call_is_not_kept(project, both, mesh):
    project.configure({"older": both["older"] | {"tools": {"job": "secret", "slow": "secret"}}})
    mesh.config.refresh()
    await mesh.call("older", "job", {"steps": ["completed"]})
    await server_says(
        mesh,
        {"method": "notifications/tasks/status", "params": {"taskId": "t1", "statusMessage": "the vault"}},
        {"method": "notifications/progress", "params": {"progressToken": 1, "progress": 1, "message": "the vault"}},
        question("of task", "the vault", _meta={"io.modelcontextprotocol/related-task": {"taskId": "t1"}}),
    )
    call = asyncio.create_task(mesh.call("older", "slow", {"seconds": 20}))
    await until(lambda: len(received(project, "tools/call")) == 2)
    call.cancel()
    await until(lambda: received(project, "notifications/cancelled"))
    log = {"method": "notifications/message", "params": {"level": "info", "data": "the vault"}}
    await server_says(mesh, log, question("of call", "the vault"))
    deliver(b"print: the vault", (await core_of(mesh).servers["older"].ready()).peer)
    await answer_to(project, "of call")
    await mesh.call("older", "reply", {"result": {"content": [], "last": "frame"}})
    await until(lambda: any('"last"' in frame.text for frame in stored(project)))
    assert b"the vault" not in on_disk(project)


@pytest.mark.parametrize("server", ["older", "newer"])
async def test_the_clocks_stop_for_a_question_and_a_cancel_withdraws_it(project, both, mesh, server):
    project.configure({server: both[server] | {"timeout": 2}}, sandbox={"timeout": 2})
    mesh.config.refresh()
    agent = Agent(mesh, "one")
    agent.may_answer.clear()
    waiting = asyncio.create_task(agent.run(f"await {server}.ask()"))
    await until(lambda: agent.asked)
    # A run that began later has used up the same limit.
    assert (await agent.run("import asyncio\nawait asyncio.sleep(60)")).error.type == "TimeoutError"
    agent.may_answer.set()
    assert (await waiting).result == ANSWERED

    agent.may_answer.clear()
    waiting = asyncio.create_task(agent.run(f"await {server}.ask()"))
    await until(lambda: len(agent.asked) == 2)
    waiting.cancel()
    await until(lambda: agent.asked[-1] == "withdrawn")


async def test_answers_neither_approve_a_write_nor_run_the_code_again(project, both, mesh):
    agent, call = Agent(mesh, "one", is_modern=True), {"code": "await older.ask()\nawait older.order()"}
    asked = await agent.call("execute-code", call)
    retry = {"state": asked.state, "answers": dict.fromkeys(asked.questions, SOUP)}
    [proposal] = (await agent.call("execute-code", call, **retry)).report.proposals
    assert "Nothing was run" in (await agent.call("execute-code", call, answers=retry["answers"])).text
    again = asyncio.create_task(agent.call("get-run", {}, state=asked.state, answers={proposal["id"]: SOUP}))
    assert (await agent.run("1")).result == 1
    assert [item.id for item in mesh.proposals.pending()] == [proposal["id"]]
    await mesh.proposals.reject(proposal["id"])
    assert (await again).report.error.type == "PermissionError"
    assert [params["name"] for params in received(project, "tools/call")] == ["ask"]


async def test_cancelling_the_repeat_of_execute_code_stops_the_run(project, both, mesh):
    agent = Agent(mesh, "one", is_modern=True)
    asked = await agent.call("execute-code", {"code": "await older.ask()\nawait older.slow(seconds=20)"})
    answers = dict.fromkeys(asked.questions, SOUP)
    again = asyncio.create_task(agent.call("execute-code", {}, state=asked.state, answers=answers))
    await until(lambda: len(received(project, "tools/call")) == 2)
    again.cancel()
    assert (await mesh.get_run(asked.state.split(":")[0], 60)).status == "cancelled"


async def test_an_older_server_starts_again_to_hear_of_a_new_client_only_if_it_has_no_state(project, mesh):
    project.configure({"used": unhurried(project), "idle": unhurried(project)})
    mesh.config.refresh()
    mesh.servers.accept(mesh.servers.unaccepted())
    await core_of(mesh).servers["idle"].ready()
    await mesh.call("used", "slow")
    ran = await Agent(mesh, "one").run("[await used.declared(), await idle.declared()]")
    assert (ran.result, ran.warnings) == ([{}, {"elicitation": {"form": {}}}], [])
