"""The gate fails closed, is the only part that refuses, and logs each refusal."""

import json
import os

import pytest
from msgspec.structs import replace

from meshtui import ApprovalRequiredError, Mesh, MeshError
from meshtui.calls.resending import EditedRequest
from meshtui.errors import RefusedError
from meshtui.gateway.tools import AgentTools
from meshtui.trust.identity import Identity, Scope
from tests.support import core_of, first_id, hold, sql


def refusals(mesh):
    return [entry for entry in mesh.audit.entries() if entry.event == "refused"]


def break_following(monkeypatch):
    def fail(self):
        raise RuntimeError("a listener failed")

    monkeypatch.setattr("meshtui.servers.pool.Servers._follow_config", fail)


@pytest.mark.parametrize("listener_fails", [False, True])
async def test_a_new_deny_rule_holds_whatever_else_its_edit_breaks(project, monkeypatch, listener_fails):
    project.configure(policy={"mode": "direct"})
    async with Mesh.open(project.root) as mesh:
        if listener_fails:
            break_following(monkeypatch)
        servers = {"odd": project.mock | {"env_file": "a\0b"}, "mock": project.mock | {"tools": {"bump": "deny"}}}
        project.configure(servers, policy={"mode": "direct"})
        report = await mesh.as_agent("tester").run("print(await mock.echo())\nawait mock.bump(n=1)")
        assert listener_fails or "is not a path" in mesh.servers["odd"].launch.problem
    assert (report.output, report.error.type, project.writes) == ("{}\n", "PermissionError", [])


@pytest.mark.parametrize("code", ["await mock.bump(n=1)", "await mesh.resources('mock')"])
@pytest.mark.parametrize("change", [{"enabled": False}, {"env": {"ACCOUNT": "other"}}, None])
async def test_a_connection_that_missed_a_change_of_its_settings_is_not_used(project, monkeypatch, change, code):
    project.configure(policy={"mode": "direct"})
    async with Mesh.open(project.root) as mesh:
        break_following(monkeypatch)
        project.configure({"mock": project.mock | change} if change else {}, policy={"mode": "direct"})
        assert ((await mesh.as_agent("tester").run(code)).error.type, project.writes) == ("PermissionError", [])


async def test_a_config_that_crashes_its_parser_holds_every_write(project, monkeypatch):
    project.configure(policy={"mode": "direct"})
    async with Mesh.open(project.root) as mesh:
        monkeypatch.setattr("meshtui.workspace.config.source.parse_config", lambda *given: 1 / 0)
        project.configure(policy={"mode": "read-only"})
        for _ in range(2):
            await hold(mesh)


@pytest.mark.parametrize(
    ("tool", "arguments", "read_only", "why"),
    [
        ("execute-code", {"code": "await mock.bump(n=1)", "toolNames": ["mock.echo"]}, False, "toolNames"),
        ("execute-code", {"code": "await other.echo()", "toolNames": ["mock.echo"]}, False, "toolNames"),
        ("execute-code", {"code": "await mesh.prompts('mock')", "toolNames": ["mock.echo"]}, False, "toolNames"),
        ("execute-code", {"code": "await other.echo()", "serverId": "mock"}, False, "serverId"),
        ("execute-code", {"code": "await mock.bump(n=1)"}, True, "writes are off"),
        ("execute-code", {"code": "await mock.crash(odd=1)"}, False, "a rule denies it"),
        ("execute-code", {"code": "await mesh.read_resource('closed', 'a://b')"}, False, "closes all"),
        ("execute-code", {"code": "await mock.bump(tag='x' * 8 * 2**20)"}, False, "over 8 MiB"),
        ("add-augmentation", {"toolName": "mock.echo", "markdown": "A note."}, True, "writes are off"),
    ],
)
async def test_each_refusal_is_logged_once_with_its_reason(project, tool, arguments, read_only, why):
    rules = {"mock": {"crash": "deny"}, "other": {}, "closed": {"*": "deny"}}
    project.configure({name: project.mock | {"tools": tools} for name, tools in rules.items()})
    async with Mesh.open(project.root) as mesh:
        answer = await AgentTools(mesh.as_agent("tester"), read_only).call(tool, arguments)
        [entry] = refusals(mesh)
        assert (mesh.servers["other"].state, mesh.proposals.pending()) == ("stopped", [])
    assert (answer.is_error, why in answer.text, why in entry.detail["outcome"]) == (True, True, True)
    assert (entry.actor, entry.run_id, project.writes) == ("agent:tester", answer.report and answer.report.run_id, [])


async def test_a_refusal_for_a_full_queue_is_logged_though_its_transaction_is_undone(project, mesh):
    project.configure(policy={"max_pending": 1})
    await mesh.as_agent("tester").run("import asyncio\nawait asyncio.gather(mock.bump(n=1), mock.crash())")
    assert [entry.tool for entry in refusals(mesh)] == ["bump", "crash"]


@pytest.mark.parametrize("rule", [None, "allow", "secret"])
async def test_a_read_only_run_of_a_persons_cannot_write_by_any_route(project, mesh, rule):
    project.configure(rules={"bump": rule} if rule else {})
    code = "import operator\nprint(await mock.echo())\nawait operator.methodcaller('bu' + 'mp', n=1)(mock)"
    report = await mesh.runs.start(code, read_only=True).outcome()
    assert (report.output, report.error.type, project.writes) == ("{}\n", "PermissionError", [])
    assert len(refusals(mesh)) == 1


async def test_a_held_call_is_not_sent_without_its_approval(project, mesh):
    pipeline, scope = core_of(mesh).pipeline, Scope(Identity("tester"))
    call = await pipeline.prepare(scope, await mesh.calls.live_tool("mock", "bump"), [], {"n": 1})
    with pytest.raises(RefusedError, match="not been approved"):
        await pipeline.send(call)
    pending = mesh.proposals.get(first_id(await hold(mesh)))
    with pytest.raises(MeshError, match="not sent"):
        await pipeline.deliver(scope, replace(pending, state="approved"))
    assert project.writes == []


async def test_an_agent_cannot_send_a_request_past_the_checks(project, mesh):
    with pytest.raises(RefusedError, match="only a person"):
        await core_of(mesh).pipeline.prepare_request(Scope(Identity("tester")), "mock", "tools/call", {"name": "bump"})


async def test_a_resent_call_to_a_secret_tool_keeps_no_frames(project, mesh):
    project.configure(rules={"echo": "secret"})
    frames = []
    core_of(mesh).servers.tap_listeners.append(frames.append)
    result = await mesh.resend("mock", EditedRequest("tools/call", {"name": "echo", "arguments": {"a": "hush"}}))
    assert ("hush" in json.dumps(result), any(b"hush" in frame.data for frame in frames)) == (True, False)


async def test_another_sender_gets_what_the_gate_lets_through_and_the_server_gets_nothing(project, mesh):
    class Rehearsal:
        async def send(self, call, options):
            return {"content": [{"type": "text", "text": f"would {call.tool.wire_name}"}]}

    pipeline = replace(core_of(mesh).pipeline, sender=Rehearsal())
    call = await pipeline.prepare(Scope(), await mesh.calls.live_tool("mock", "bump"), [], {"n": 1})
    outcome = await pipeline.send(call)
    assert (outcome.state, outcome.value, project.writes) == ("applied", "would bump", [])


@pytest.mark.parametrize("tag", ["x" * 1_100_000, "# EXPLORING"], ids=["long", "marked"])
async def test_the_arguments_of_an_agents_call_are_data_and_not_code(project, mesh, tag):
    with pytest.raises(ApprovalRequiredError) as held:
        await mesh.as_agent("tester").call("mock", "bump", {"tag": tag})
    await mesh.proposals.approve(first_id(held.value.report))
    final = await mesh.get_run(held.value.report.run_id, None)
    assert (final.status, final.warnings, project.writes) == ("completed", [], [{"tag": tag}])


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("await mock.echo(a='# EXPLORING')", "completed"),
        ('await mock.echo(a="""it\'s "so"\n# EXPLORING\n""")', "completed"),
        ("await mock.echo(a='\\'# EXPLORING')", "completed"),
        ("await mock.echo(a='#', b=\"'\")  # EXPLORING", "failed"),
        ("# It's new.\n# EXPLORING\nawait mock.echo(a='')", "failed"),
    ],
)
async def test_only_a_comment_marks_a_snippet_as_exploring(mesh, code, status):
    assert (await mesh.as_agent("tester").run(code)).status == status


async def test_half_an_emoji_in_an_agents_call_is_replaced_and_held(mesh):
    with pytest.raises(ApprovalRequiredError):
        await mesh.as_agent("tester").call("mock", "bump", {"tag": "a\ud83d"})
    assert mesh.proposals.pending()[0].arguments == {"tag": "a\ufffd"}


@pytest.fixture
def settled_config(monkeypatch):
    """Every config file counts as old enough for its stamp to be trusted."""
    monkeypatch.setattr("meshtui.workspace.config.source._TICK_SECONDS", -60)


def freeze_dates(monkeypatch, path):
    """As on a file system whose clock has not ticked since the file was last saved."""
    frozen, stat = os.stat(path), os.stat
    monkeypatch.setattr(os, "stat", lambda given, **options: frozen if given == path else stat(given, **options))


async def status_of(mesh, tool):
    return (await mesh.as_agent("tester").run(f"await mock.{tool}()")).status


@pytest.mark.usefixtures("settled_config")
async def test_reads_do_not_open_an_untouched_config_and_still_meet_an_edit(project, mesh, monkeypatch):
    assert await status_of(mesh, "echo") == "completed"
    with monkeypatch.context() as patch:
        patch.setattr("meshtui.workspace.config.source.read_bytes", lambda path: pytest.fail("it was read"))
        assert await status_of(mesh, "echo") == "completed"
    project.configure(rules={"echo": "deny"})
    assert await status_of(mesh, "echo") == "failed"


async def test_a_second_save_within_one_tick_of_the_clock_is_noticed(project, mesh, monkeypatch):
    monkeypatch.setattr("meshtui.workspace.config.source._TICK_SECONDS", 3600)
    freeze_dates(monkeypatch, project.config_file)
    assert await status_of(mesh, "echo") == "completed"
    project.configure(rules={"echo": "deny"})
    assert await status_of(mesh, "echo") == "failed"


@pytest.mark.usefixtures("settled_config")
async def test_no_write_is_decided_by_the_configs_dates(project, mesh, monkeypatch):
    project.configure(policy={"mode": "direct"})
    freeze_dates(monkeypatch, project.config_file)
    assert await status_of(mesh, "bump") == "completed"
    project.configure(policy={"mode": "queue"})
    assert await status_of(mesh, "bump") == "pending"


@pytest.mark.usefixtures("settled_config")
async def test_a_config_that_is_turned_back_to_an_earlier_file_is_read_again(project, mesh, monkeypatch):
    project.configure(rules={"echo": "deny"})
    freeze_dates(monkeypatch, project.config_file)
    assert await status_of(mesh, "echo") == "failed"
    project.configure()
    mesh.config.refresh()
    project.configure(rules={"echo": "deny"})
    assert await status_of(mesh, "echo") == "failed"


async def test_each_run_asks_anew_whether_a_read_has_ever_been_a_write(project, mesh):
    assert await status_of(mesh, "echo") == "completed"
    sql(project, "UPDATE seen_tools SET was_write = 1 WHERE tool = 'echo'")
    assert await status_of(mesh, "echo") == "pending"
