import asyncio

import psutil
import pytest

from meshtui import ToolError
from meshtui.inline import shell
from tests.support import until

BACKGROUND = "sleep 200 & echo $! > pid.new; mv pid.new pid"


@pytest.fixture
async def mesh(serve):
    return await serve(inline="shell", paths=["."], env={"GIVEN": "yes"})


async def gone(project):
    def ended():
        try:
            return psutil.Process(int((project.root / "pid").read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return await until(ended)


async def test_a_command_gives_its_output_and_status(mesh, project, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hidden")
    command = "pwd; cat; echo $GIVEN$MY_TOKEN >&2; exit 3"
    result = await mesh.call("it", "run", {"command": command, "stdin": "fed"})
    assert result == {"exit_code": 3, "stdout": f"{project.root}\nfed", "stderr": "yes\n", "truncated": False}


async def test_it_starts_only_in_an_allowed_folder(mesh):
    with pytest.raises(ToolError, match="outside the allowed"):
        await mesh.call("it", "run", {"command": "true", "cwd": ".."})


async def test_every_call_of_an_agents_is_a_write(mesh):
    assert (await mesh.as_agent("tester").run("await it.run(command='true')")).status == "pending"


async def test_a_slow_command_is_stopped(mesh):
    with pytest.raises(ToolError, match=r"timed out after 0\.2 s"):
        await mesh.call("it", "run", {"command": "sleep 200", "timeout": 0.2})


async def test_nothing_outlives_its_command(mesh, project):
    assert (await mesh.call("it", "run", {"command": BACKGROUND}))["exit_code"] == 0
    assert await gone(project)


async def test_cancelling_a_call_stops_its_command(mesh, project):
    call = asyncio.create_task(mesh.call("it", "run", {"command": f"{BACKGROUND}; wait", "timeout": 200}))
    await until((project.root / "pid").exists)
    call.cancel()
    assert await gone(project)


async def test_long_output_keeps_its_start_and_end(mesh):
    result = await mesh.call("it", "run", {"command": "seq 200000"})
    assert result["truncated"] and len(result["stdout"]) < shell.KEPT_BYTES + 100
    assert result["stdout"].startswith("1\n2\n") and result["stdout"].endswith("\n200000\n")


async def test_endless_output_is_stopped(mesh, monkeypatch):
    monkeypatch.setattr(shell, "MAX_OUTPUT_BYTES", 2**20)
    with pytest.raises(ToolError, match="more than the limit"):
        await mesh.call("it", "run", {"command": "yes"})
