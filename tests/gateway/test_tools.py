import asyncio
import json
import sys

import pytest

from meshtui import Mesh
from meshtui.gateway import discovery, tools
from meshtui.gateway.answers import answer_of
from meshtui.gateway.tools import AgentTools
from meshtui.runs.records import RunError, RunReport
from tests.support import core_of, scripted, until

PIXEL = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}


async def ask(mesh, tool, **arguments):
    return await AgentTools(mesh.as_agent("tester")).call(tool, arguments)


async def execute(mesh, code, **arguments):
    return json.loads((await ask(mesh, "execute-code", code=code, **arguments)).text)


async def test_the_overview_names_tools_and_the_cause_of_a_failed_server(project, mesh):
    dying = [sys.executable, "-S", "-c", "import sys; print('need KEY', file=sys.stderr); sys.exit(3)"]
    project.configure({"mock": project.mock | {"tools": {"crash": "deny"}}, "broken": {"command": dying}})
    async with Mesh.open(project.root) as opened:
        text = (await ask(opened, "discover-tools")).text
    assert "mock.echo (read): The echo tool." in text
    assert "mock.bump (write)" in text
    assert ("status 3" in text, text.count("need KEY"), "crash" in text) == (True, 1, False)


async def test_answers_stay_bounded_with_many_large_tools(project):
    many = [{"name": f"tool_{n}", "description": "word " * 150, "inputSchema": {}} for n in range(120)]
    project.configure({name: scripted(tools=many) for name in ("one", "two")})
    async with Mesh.open(project.root) as mesh:
        overview = (await ask(mesh, "discover-tools")).text
        found = (await ask(mesh, "discover-tools", query="word", limit=10**9)).text
        apis = (await ask(mesh, "get-tool-apis", toolNames=["one", "two"])).text
    assert (len(overview) < 6_500, "240 tools on 2 servers" in overview, "two (120 tools)" in overview) == (True,) * 3
    assert 1_000 < len(found) < 17_000
    assert (len(apis) < 42_000, "did not fit. Ask again for: one.tool_" in apis) == (True, True)


async def test_a_server_that_hangs_does_not_hide_the_others(project, monkeypatch):
    monkeypatch.setattr(discovery, "GRACE_SECONDS", 0)
    project.configure({"mock": project.mock, "late": scripted(delay=600) | {"startup_timeout": 600}})
    async with Mesh.open(project.root) as mesh:
        core_of(mesh).servers.start_all()
        await mesh.servers["mock"].ready()
        text = (await ask(mesh, "discover-tools", query="echo")).text
    assert ("mock.echo" in text, "late: still starting" in text) == (True, True)


async def test_one_unknown_name_does_not_cost_the_other_apis(mesh):
    answer = await ask(mesh, "get-tool-apis", toolNames=["mock.ecko", "bump"])
    assert (answer.is_error, "def bump" in answer.text, "Did you mean mock.echo?" in answer.text) == (False, True, True)
    assert (await ask(mesh, "get-tool-apis", toolNames="mock.ecko", serverId=None)).is_error


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("execute-code", {}, "'code' is a required"),
        ("execute-code", {"code": 5}, "not of type 'string'"),
        ("execute-code", {"code": "1", "serverID": "mock"}, "serverID"),
        ("execute-code", {"code": "1" * 1_000_001}, "1,000,000 characters"),
        ("discover-tools", {"serverId": "x" * 100_000}, "No server is named"),
        ("get-run", {"runId": "r_0"}, "No run has the id"),
        ("add-augmentation", {"toolName": "mock.echo", "markdown": " "}, "empty"),
        ("execute_code", {}, "Did you mean execute-code?"),
        ("discover-tools", {"limit": "five"}, "'five' is not of type 'integer'"),
        ("discover-tools", {"limit": "true"}, "not of type 'integer'"),
        ("discover-tools", {"limit": "0"}, "minimum"),
        ("get-run", {"runId": "r_0", "waitSeconds": "NaN"}, "not of type 'number'"),
        ("get-tool-apis", {"toolNames": "[1]"}, "not of type 'string'"),
    ],
    ids=range(13),
)
async def test_a_wrong_request_is_answered_with_its_cause(mesh, tool, arguments, cause):
    answer = await ask(mesh, tool, **arguments)
    assert (answer.is_error, cause in answer.text, len(answer.text) < 7_000) == (True, True, True)


@pytest.mark.parametrize(
    ("tool", "as_text", "as_typed"),
    [
        ("discover-tools", {"limit": "2"}, {"limit": 2}),
        ("discover-tools", {"limit": " 2.0 "}, {"limit": 2}),
        ("discover-tools", {"limit": "null", "serverId": None}, {}),
        ("discover-tools", {"limit": ""}, {}),
        ("get-tool-apis", {"toolNames": '["mock.echo", "bump"]'}, {"toolNames": ["mock.echo", "bump"]}),
        ("get-tool-apis", {"toolNames": '"mock.echo"'}, {"toolNames": ["mock.echo"]}),
    ],
)
async def test_an_argument_may_come_as_json_text(mesh, tool, as_text, as_typed):
    answer = await ask(mesh, tool, **as_text)
    assert (answer.is_error, answer.text) == (False, (await ask(mesh, tool, **as_typed)).text)


async def test_text_stays_text_and_a_list_in_text_still_narrows_a_run(mesh):
    done = await execute(mesh, "[1, 2]", reason="null", toolNames="null")
    assert (done["result"], mesh.history.record(done["runId"]).request.reason) == ([1, 2], "null")
    assert json.loads((await ask(mesh, "get-run", runId=done["runId"], waitSeconds="1e3")).text) == done
    assert (await execute(mesh, "await mock.slow()", toolNames='["mock.echo"]'))["error"]["type"] == "PermissionError"


async def test_a_slow_start_is_answered_before_a_client_would_give_up(project, monkeypatch):
    monkeypatch.setattr(tools, "ADVISED_WAIT_SECONDS", 0.05)
    project.configure({"late": scripted(delay=600) | {"startup_timeout": 600}})
    async with Mesh.open(project.root) as mesh:
        for tool, arguments in {
            "discover-tools": {"serverId": "late"},
            "get-tool-apis": {"toolNames": ["late.echo"]},
            "execute-code": {"code": "1", "toolNames": ["late.echo"]},
            "add-augmentation": {"toolName": "late.echo", "markdown": "It echoes."},
        }.items():
            assert "still starting" in (await ask(mesh, tool, **arguments)).text


def test_every_part_of_a_report_is_cut_with_its_true_size():
    edit = {"proposed": {"text": "a" * 10**6}, "approved": {"text": "b"}}
    proposals = [{"id": f"p_{n}", "state": "applied"} for n in range(5000)]
    proposals.append({"id": "last", "state": "pending", "editedByUser": edit})
    report = RunReport("failed", "r", ["x" * 10**6], "y" * 10**6 + "end", RunError("E", "z" * 10**6), 1, proposals)
    answer = answer_of(report)
    fields = json.loads(answer.text)
    assert len(answer.text) < 64_000
    assert fields["cut"] == {"result": "1000004 characters", "output": "1000003 characters", "proposals": "5001 items"}
    assert (fields["output"][-3:], "Filter" in fields["advice"]) == ("end", True)
    assert fields["proposals"][-1]["editedByUser"]["approved"] == {"text": "b"}


def test_only_well_formed_images_within_the_limit_are_attached():
    broken, huge = PIXEL | {"data": "not base64"}, PIXEL | {"data": "AAAA" * 2_000_000}
    answer = answer_of(RunReport("completed", "r", {"shots": [PIXEL, broken, huge]}))
    first, second, third = json.loads(answer.text)["result"]["shots"]
    assert [image.data for image in answer.images] == [PIXEL["data"]]
    assert (first["attached"], second, "8000000 characters" in third["leftOut"]) == (1, broken, True)


async def test_a_long_run_answers_running_and_is_fetched_later(mesh, monkeypatch):
    monkeypatch.setattr(tools, "ANSWER_SECONDS", 0)
    first = await execute(mesh, "await mock.slow(seconds=0.3)")
    later = await ask(mesh, "get-run", runId=first["runId"], waitSeconds=60)
    assert (first["status"], json.loads(later.text)["result"]) == ("running", {"seconds": 0.3})


async def test_each_run_starts_clean_and_many_run_side_by_side(mesh):
    await execute(mesh, "kept = 1")
    assert (await execute(mesh, "kept"))["error"]["type"] == "NameError"
    reports = await asyncio.gather(*(execute(mesh, f"await mock.echo(n={n})") for n in range(40)))
    assert [report["result"]["n"] for report in reports] == list(range(40))


async def test_tool_names_narrow_a_run_even_after_a_takeover(project):
    code = "await mock.bump(n=1)\nawait mesh.call('mock', 'echo', {})"
    async with Mesh.open(project.root) as gateway:
        held = await execute(gateway, code, toolNames=["bump"])
    async with Mesh.open(project.root) as person:
        decision = await person.proposals.approve(held["proposals"][0]["id"])
    assert (decision.run.error.type, decision.run.error.line) == ("PermissionError", 2)


async def test_get_run_answers_at_once_for_a_proposal_held_since_the_last_report(mesh):
    held = await execute(mesh, "await mock.bump(n=1)\nawait mock.bump(n=2)")
    await mesh.proposals.approve(held["proposals"][0]["id"])
    await until(mesh.proposals.pending)
    async with asyncio.timeout(60):
        answer = await ask(mesh, "get-run", runId=held["runId"], waitSeconds=300)
    assert [proposal["state"] for proposal in json.loads(answer.text)["proposals"]] == ["applied", "pending"]


async def test_exploring_asks_for_a_note_until_one_is_proposed(mesh):
    code = "# EXPLORING\nprint(await mock.echo(a=1))"
    first = await execute(mesh, code)
    assert (first["status"], first["output"]) == ("failed", "{'a': 1}\n")
    assert "add-augmentation" in first["error"]["message"]
    assert (await mesh.run(code)).status == "completed"
    assert "pending" in (await ask(mesh, "add-augmentation", toolName="mock.ec*", markdown="Its arguments.")).text
    assert (await execute(mesh, code))["status"] == "completed"
    await mesh.proposals.approve(mesh.proposals.pending_ids()[0])
    assert (await execute(mesh, code))["status"] == "completed"
    assert "Its arguments." in (await ask(mesh, "get-tool-apis", toolNames=["mock.echo"])).text


async def test_exploring_is_only_advice_after_a_write(project, mesh):
    project.configure(policy={"mode": "direct"})
    report = await execute(mesh, "# EXPLORING\nawait mock.bump(n=1)")
    assert (report["status"], "add-augmentation" in report["warnings"][0]) == ("completed", True)


async def test_with_writes_off_nothing_is_written_or_proposed(project, mesh):
    project.configure(policy={"mode": "direct"})
    agent = AgentTools(mesh.as_agent("tester"), read_only=True)
    assert (await agent.call("execute-code", {"code": "await mock.bump(n=1)"})).is_error
    assert (await agent.call("add-augmentation", {"toolName": "mock.echo", "markdown": "x"})).is_error
    assert not (await agent.call("execute-code", {"code": "# EXPLORING\nawait mock.echo()"})).is_error
    assert (project.writes, mesh.proposals.everything()) == ([], [])
