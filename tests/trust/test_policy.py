import pytest

from meshtui import Mesh
from meshtui.errors import RefusedError, UnknownNameError
from meshtui.trust.policy import rule_for


async def attempt(mesh, code="await mock.bump(n=1)"):
    return await mesh.as_agent("tester").run(code)


def events(mesh):
    return [entry.event for entry in mesh.audit.entries() if entry.actor == "agent:tester"]


@pytest.mark.parametrize(
    ("mode", "rule", "status", "logged"),
    [
        ("queue", None, "pending", ["proposed"]),
        ("audit", None, "completed", ["sent", "applied"]),
        ("direct", None, "completed", []),
        ("read-only", None, "failed", ["refused"]),
        ("queue", "allow", "completed", ["sent", "applied"]),
        ("read-only", "allow", "failed", ["refused"]),
        ("read-only", "read", "completed", []),
        ("direct", "deny", "failed", ["refused"]),
        ("direct", "secret", "pending", ["proposed"]),
        ("read-only", "secret", "pending", ["proposed"]),
    ],
)
async def test_the_policy_on_disk_decides_an_agents_write(project, mesh, mode, rule, status, logged):
    project.configure(policy={"mode": mode}, rules={"bump": rule} if rule else {})
    assert ((await attempt(mesh)).status, events(mesh)) == (status, logged)
    assert len(project.writes) == (status == "completed")


@pytest.mark.parametrize(
    ("rules", "winner"),
    [
        ({"*": "deny", "move_file": "read"}, "read"),
        ({"*": "read", "m*": "allow"}, "allow"),
        ({"*": "write", "m*": "allow"}, "write"),
        ({"*": "write", "m*": "secret"}, "secret"),
        ({"*": "deny", "m*": "secret"}, "deny"),
        ({"moveFile": "deny", "MOVE*": "deny"}, None),
    ],
)
def test_an_exact_name_beats_a_glob_and_the_strictest_glob_wins(rules, winner):
    assert rule_for(rules, "move_file") == winner


async def test_a_hint_counts_only_on_a_trusted_server_without_a_rule(project, mesh):
    assert (await attempt(mesh, "await mock.echo()")).status == "completed"
    for settings in ({"trust_hints": False}, {"tools": {"echo": "write"}}):
        project.configure({"mock": project.mock | settings})
        assert (await attempt(mesh, "await mock.echo()")).status == "pending"


async def test_every_route_passes_the_gate(project, mesh):
    for code in ("await mesh.call('mock', 'bump', {})", "await mesh.raw('mock', 'bump', {})", "await mock.bump({})"):
        assert (await attempt(mesh, code)).status == "pending"
    with pytest.raises(Exception, match="waits for approval"):
        await mesh.as_agent("tester").call("mock", "bump")
    assert project.writes == []


async def test_a_persons_calls_are_never_queued_or_refused(project, mesh):
    project.configure(policy={"mode": "read-only"}, rules={"bump": "deny"})
    assert (await mesh.run("await mock.bump(n=1)")).result == {"n": 1}


async def test_an_agent_cannot_approve_configure_change_identity_or_read_a_persons_run(mesh):
    agent = mesh.as_agent("person:root")
    for action in (lambda: agent.proposals, lambda: agent.config_editor, lambda: agent.as_agent("other")):
        with pytest.raises(RefusedError):
            action()
    with pytest.raises(RefusedError):
        await agent.get_run((await mesh.run("1")).run_id)
    assert agent.identity.actor == "agent:person:root"


async def test_a_denied_tool_is_hidden(project, mesh):
    project.configure(rules={"bump": "deny"})
    agent = mesh.as_agent("tester")
    with pytest.raises(UnknownNameError):
        await agent.tools.look_up("mock.bump")
    assert "bump" not in [tool.wire_name for tool in (await agent.tools.search("bump")).tools]
    assert "bump" not in (await attempt(mesh, "await mock.bumb()")).error.message
    assert "bump" not in (await attempt(mesh, "await mesh.call('mock', 'bu' + 'mb')")).error.message


@pytest.mark.parametrize("text", ["[policy", '[policy]\nmode = "yolo"', None])
async def test_a_broken_config_keeps_its_rules_and_holds_every_write(project, text):
    project.configure(policy={"mode": "direct"}, rules={"bump": "allow", "crash": "deny"})
    async with Mesh.open(project.root) as mesh:
        project.config_file.write_text(text) if text else project.config_file.unlink()
        codes = ("await mock.bump(n=1)", "await mock.crash()", "await mock.echo()")
        assert [(await attempt(mesh, code)).status for code in codes] == ["pending", "failed", "completed"]
    assert project.writes == []


@pytest.mark.parametrize("path", [".meshtui/config.toml", "a/../.CodeMesh", "%2Emeshtui"])
async def test_a_write_that_names_the_policys_folder_always_waits(project, mesh, path):
    project.configure(policy={"mode": "direct"}, rules={"bump": "allow"})
    assert (await attempt(mesh, f"await mock.bump(tag={path!r})")).status == "pending"


async def test_a_change_of_policy_is_logged_once(project, mesh):
    async with Mesh.open(project.root) as other:
        project.configure(policy={"mode": "direct"})
        mesh.config.refresh()
        other.config.refresh()
    [entry] = mesh.audit.entries()
    assert entry.detail == {"changes": {"policy.mode": {"from": "queue", "to": "direct"}}}


async def test_changed_launch_settings_wait_for_the_person(project, mesh):
    project.configure({"mock": project.mock | {"env": {"NEW": "1"}}})
    mesh.config.refresh()
    assert "not accepted" in (await attempt(mesh, "await mock.echo()")).error.message
    mesh.servers.accept(mesh.servers.unaccepted())
    assert (await attempt(mesh, "await mock.echo()")).status == "completed"


@pytest.mark.parametrize(("mode", "logged"), [("audit", ["sent", "applied", "refused"]), ("direct", ["refused"])])
async def test_an_agents_note_follows_the_mode(project, mesh, mode, logged):
    project.configure(policy={"mode": mode})
    outcome = await mesh.as_agent("tester").add_note("mock.echo", "First.")
    project.configure(policy={"mode": "read-only"})
    with pytest.raises(RefusedError):
        await mesh.as_agent("tester").add_note("mock.echo", "Second.")
    assert (mesh.notes.text(outcome.target), events(mesh)) == ("First.", logged)
