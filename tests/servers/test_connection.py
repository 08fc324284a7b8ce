import asyncio
from types import SimpleNamespace

import pytest

from meshtui import Mesh
from meshtui.errors import OutcomeUnknownError, ServerError, ToolError
from meshtui.servers import connection as connection_module
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.paths import Workspace
from tests.support import core_of, scripted, until


@pytest.fixture
def clock(monkeypatch):
    """The clock that backoff reads. It moves only when a test moves it."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(connection_module, "time", clock)
    return clock


async def test_a_dead_server_starts_again_and_its_lost_state_is_reported(mesh, project):
    with pytest.raises(OutcomeUnknownError, match=r"exited with status 3 before answering.\n  stderr: it went wrong"):
        await mesh.call("mock", "crash")
    assert mesh.servers["mock"].state == "failed"
    report = await mesh.run("await mock.echo(a=1)")
    assert report.result == {"a": 1}
    assert report.warnings == ["mock: exited with status 3 and was restarted, so its state was lost."]
    assert project.writes == [{}]


async def test_a_server_that_keeps_failing_is_tried_less_and_less_often(connect, awkward, clock):
    mesh = await connect(awkward("exits", protocol="legacy"))
    starts = []
    for clock.now in (0, 1, 2, 5, 6, 13):
        with pytest.raises(ServerError, match="need KEY") as caught:
            await mesh.call("it", "go")
        starts.append(awkward.starts())
    assert starts == [1, 1, 2, 2, 3, 3]
    assert "not tried again for 1 s" in str(caught.value)


async def test_broken_servers_leave_the_others_usable_and_say_why(connect, awkward):
    mesh = await connect(
        scripted(),
        dead=awkward("exits"),
        missing={"command": "no-such-program"},
        unset=scripted() | {"env": {"KEY": "${NO_SUCH_VARIABLE}"}},
        off=scripted() | {"enabled": False},
    )
    await mesh.tools.settle()
    assert [connection.state for connection in mesh.servers] == ["ready", "failed", "failed", "failed", "disabled"]
    for server, cause in {
        "dead": "status 3",
        "missing": "not found",
        "unset": "NO_SUCH_VAR",
        "off": "disabled",
    }.items():
        with pytest.raises(ServerError, match=cause):
            await mesh.call(server, "go")
    assert await mesh.call("it", "echo") == {}


async def test_many_first_calls_start_one_process(connect, awkward):
    mesh = await connect(awkward())
    await asyncio.gather(mesh.tools.settle(), *(mesh.call("it", "go") for _ in range(10)))
    assert awkward.starts() == 1


@pytest.mark.parametrize("fault", ["none", "invalid params"])
async def test_a_refused_probe_falls_back_in_the_same_process(connect, awkward, fault):
    mesh = await connect(awkward(fault))
    assert await mesh.call("it", "go") == "the answer"
    assert (mesh.servers["it"].info.protocol, awkward.starts()) == ("2025-11-25", 1)


async def test_an_ignored_probe_falls_back(connect, monkeypatch):
    monkeypatch.setattr("meshtui.servers.protocol.handshake.PROBE_PATIENCE_SECONDS", 0.05)
    mesh = await connect(scripted(probe="silent"))
    assert await mesh.call("it", "echo") == {}


async def test_a_server_that_dies_on_the_probe_is_spared_it_next_time(connect, awkward):
    for starts in (2, 3):
        mesh = await connect(awkward("dies on probe"))
        assert await mesh.call("it", "go") == "the answer"
        assert awkward.starts() == starts


async def test_a_pinned_version_is_used_with_no_probe(connect, awkward):
    mesh = await connect(awkward(protocol="2025-03-26"))
    assert (await core_of(mesh).servers["it"].ready()).info.protocol == "2025-03-26"
    assert "server/discover" not in {frame.method for frame in mesh.frames}


@pytest.mark.parametrize("pin", ["2025-06-18", "2026-07-28"])
async def test_a_pin_that_the_server_cannot_meet_is_named(connect, awkward, pin):
    mesh = await connect(awkward("oldest", protocol=pin))
    with pytest.raises(ServerError, match=f"(?s){pin}.*Remove the pin"):
        await mesh.call("it", "go")


async def test_the_log_level_is_set_on_the_older_generation(connect, awkward):
    connection = core_of(await connect(awkward(log_level="warning"))).servers["it"]
    await connection.ready()
    assert await until(connection.stderr) == ["level warning"]


async def test_a_required_url_is_put_to_the_person(connect, awkward):
    mesh, urls = await connect(awkward()), []

    async def elicit(server, request):
        urls.append(request["url"])
        return {"action": "accept"}

    mesh.set_prompt_handler(SimpleNamespace(elicit=elicit))
    with pytest.raises(ServerError, match="then call again"):
        await mesh.call("it", "go", {"do": "visit"})
    assert urls == ["https://example.com/pay"]


async def test_the_cached_list_serves_browsing_until_the_launch_changes(connect, awkward):
    await (await connect(awkward())).tools.settle()
    again = await connect(awkward())
    assert [tool.wire_name for tool in again.tools.all()] == ["go"]
    assert (again.servers["it"].state, awkward.starts()) == ("stopped", 1)
    assert (await connect(awkward("pages"))).tools.all() == []


async def test_only_a_changed_server_restarts_and_only_once_accepted(connect, project):
    mesh = await connect(scripted(), same=scripted(), gone=scripted())
    core_of(mesh).servers.start_all()
    kept, gone = await core_of(mesh).servers["same"].ready(), await core_of(mesh).servers["gone"].ready()
    await mesh.servers["it"].ready()

    project.configure({"it": scripted() | {"env": {"MODE": "new"}}, "same": scripted() | {"timeout": 5}})
    mesh.config.refresh()
    with pytest.raises(ServerError, match="has not accepted"):
        await mesh.call("it", "echo")
    assert list(mesh.servers.unaccepted()) == ["it"]

    mesh.servers.accept(mesh.servers.unaccepted())
    assert await mesh.call("it", "env", {"name": "MODE"}) == "new"
    assert await core_of(mesh).servers["same"].ready() is kept
    assert kept.config.timeout == 5
    await until(gone.peer.ended.is_set)


async def test_an_interactive_host_starts_nothing_unasked_and_remembers_consent(project, awkward):
    project.configure({"it": awkward()})
    async with Mesh.for_host(Workspace(project.root), interactive=True) as mesh:
        core_of(mesh).servers.start_all()
        await mesh.tools.settle()
        assert (mesh.servers["it"].state, awkward.starts()) == ("unaccepted", 0)
        mesh.servers.accept(mesh.servers.unaccepted())
        await until(lambda: mesh.servers["it"].state == "ready")
    async with Mesh.for_host(Workspace(project.root), interactive=True) as mesh:
        assert await mesh.call("it", "go") == "the answer"


async def test_a_call_that_waits_for_a_start_survives_a_restart(connect):
    mesh = await connect(scripted(delay=0.2))
    call = asyncio.create_task(mesh.call("it", "echo"))
    await until(lambda: mesh.frames)
    mesh.servers["it"].restart()
    assert await call == {}


async def test_a_fault_in_the_persons_host_does_not_leave_the_server_waiting(connect, sdk_server):
    async def elicit(server, request):
        raise RuntimeError

    mesh = await connect(sdk_server("websocket") | {"protocol": "legacy"})
    mesh.set_prompt_handler(SimpleNamespace(elicit=elicit))
    with pytest.raises(ToolError, match="could not answer elicitation/create"):
        await mesh.call("it", "order")


async def test_settings_can_be_tried_without_saving_them(mesh):
    tried = await mesh.servers.test("new", ServerConfig.model_validate(scripted()))
    assert (tried.state, tried.info.name, len(tried.tools) > 0) == ("stopped", "scripted", True)
    assert "new" not in mesh.servers
