import asyncio
import os
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from meshtui.errors import OutcomeUnknownError, ServerError
from tests.support import MESHTUI, core_of, scripted, until


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_junk_on_stdout_is_marked_and_warned_of_once(connect):
    mesh = await connect(scripted(banner=["warming up", "", "42", '{"level":"info"}']))
    assert await mesh.call("it", "echo", {"a": 1}) == {"a": 1}
    assert [frame.data for frame in mesh.frames if frame.kind == "junk"] == [b"warming up", b"42", b'{"level":"info"}']
    [warning] = mesh.servers["it"].warnings
    assert "warming up" in warning
    assert "stderr" in warning


async def test_junk_glued_to_an_answer_loses_nothing(connect, awkward):
    mesh = await connect(awkward())
    assert await mesh.call("it", "go", {"do": "glue"}) == "the answer"
    assert [frame.data for frame in mesh.frames if frame.kind == "junk"] == [b"Loading... "]


async def test_a_flood_on_stderr_blocks_nothing_and_is_bounded(connect, awkward):
    mesh = await connect(awkward("noisy"))
    assert await mesh.call("it", "go") == "the answer"
    assert 0 < sum(map(len, core_of(mesh).servers["it"].tap.stderr_lines(100))) <= 64 * 1024


async def test_a_server_that_exits_at_once_gives_its_status_and_stderr(connect, awkward):
    mesh = await connect(awkward("exits"))
    with pytest.raises(ServerError) as caught:
        await mesh.call("it", "go")
    assert str(caught.value) == "it: exited with status 3 before answering.\n  stderr: need KEY"
    assert awkward.starts() == (1 if psutil.LINUX else 2)


async def test_no_descendant_outlives_a_disconnect(connect, awkward):
    mesh = await connect(awkward("stubborn"))
    family = await mesh.call("it", "go", {"do": "family"})
    assert not any(map(is_gone, family))
    await core_of(mesh).servers.close()
    await until(lambda: all(map(is_gone, family)))


@pytest.mark.long
async def test_no_descendant_outlives_a_hang_up(project, awkward):
    project.configure({"it": awkward("stubborn")})
    code = "await it.go(do='family')\nawait it.go(do='silence')"
    with subprocess.Popen([*MESHTUI, "-C", project.root, "run", "-c", code], stderr=subprocess.DEVNULL) as host:
        process = psutil.Process(host.pid)

        def family():
            with suppress(psutil.Error):
                members = process.children(recursive=True)
                if sum("SIG_IGN" in " ".join(member.cmdline()) for member in members) == 2:
                    return members
            return None

        members = await until(family)
        host.send_signal(signal.SIGHUP)
        await until(lambda: host.poll() is not None and all(is_gone(member.pid) for member in members))


async def test_a_slow_start_has_its_own_limit_and_delays_nobody(connect, awkward, project):
    mesh = await connect(awkward("installs"), quick=scripted())
    core_of(mesh).servers.start_all()
    slow = core_of(mesh).servers["it"]
    assert await mesh.call("quick", "echo", {"a": 1}) == {"a": 1}
    await until(slow.stderr)
    assert (slow.state, slow.stderr()) == ("starting", ["installing"])

    slow.configure(slow.config.model_copy(update={"startup_timeout": 0.2}))
    slow.restart()
    with pytest.raises(ServerError, match=r"(?s)within 0.2 s.*raise startup_timeout under \[servers.it\]"):
        await slow.ready()


async def test_the_child_gets_the_base_the_config_and_what_is_passed_by_name(connect, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", "/cache")
    monkeypatch.setenv("DEMO_SECRET", "hidden")
    mesh = await connect(scripted() | {"env": {"MODE": "x"}, "pass_env": ["UV_*"]})
    names = ("MODE", "UV_CACHE_DIR", "DEMO_SECRET", "PATH")
    values = await asyncio.gather(*(mesh.call("it", "env", {"name": name}) for name in names))
    assert values == ["x", "/cache", "", os.environ["PATH"]]


async def test_a_missing_command_is_named_with_the_path(connect):
    mesh = await connect({"command": "no-such-program", "env": {"PATH": "/here"}})
    with pytest.raises(ServerError, match="command not found: no-such-program\n  PATH: /here"):
        await mesh.call("it", "go")


@pytest.mark.parametrize(("do", "cause"), [("null", "null where a result"), ("deep", "nested too deeply")])
async def test_an_unusable_answer_fails_only_its_call(connect, awkward, do, cause):
    mesh = await connect(awkward())
    with pytest.raises(OutcomeUnknownError, match=cause):
        await mesh.call("it", "go", {"do": do})
    assert await mesh.call("it", "go") == "the answer"


def test_a_stdio_call_never_loads_the_sdk(project):
    done = project.cli("call", "mock", "echo", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "meshtui.servers.transports.stdio" in modules
    assert not modules & {"mcp", "mcp_types", "httpx2", "websockets"}
