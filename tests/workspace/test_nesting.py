import shlex
import sys

import pytest

from meshtui import Mesh
from meshtui.errors import ServerError, ToolError
from tests.support import MESHTUI, Project

REFUSAL = "cannot be a server of that same workspace"
# Each start of a gateway is counted and the fourth fails, so that a broken guard cannot fill the machine.
WRAPPER = """
import os, sys
starts, clears, *command = sys.argv[1:]
with open(starts, "a") as file:
    file.write("x")
if os.path.getsize(starts) > 3:
    sys.exit("nested")
if clears:
    os.environ.pop("MESHTUI_PARENTS", None)
os.execv(command[0], command)
"""


def gateway_of(project, *, clears=""):
    serve = [*MESHTUI, "-C", str(project.root), "serve"]
    return {
        "command": [sys.executable, "-c", WRAPPER, str(project.root / "starts"), clears, *serve],
        "protocol": "legacy",
    }


async def test_a_workspace_is_refused_as_its_own_server(project):
    project.configure({"me": gateway_of(project)})
    async with Mesh.open(project.root) as mesh:
        with pytest.raises(ServerError, match=REFUSAL):
            await mesh.call("me", "discover-tools")


@pytest.mark.long
async def test_another_workspaces_gateway_works_and_a_cycle_through_it_is_cut(project, tmp_path):
    other = Project(tmp_path / "other")
    other.configure({"mock": other.mock, "back": gateway_of(project)})
    project.configure({"other": gateway_of(other)})
    async with Mesh.open(project.root) as mesh:
        assert (await mesh.call("other", "execute-code", {"code": "await mock.echo()"}))["status"] == "completed"
        with pytest.raises(ToolError, match=REFUSAL):
            await mesh.call("other", "execute-code", {"code": "await back.anything()"})


@pytest.mark.long
def test_a_person_can_inspect_the_gateway_and_a_wrapper_that_hides_its_parents_is_caught(project):
    project.configure({"me": gateway_of(project, clears="yes")})
    inspected = ["--stdio", shlex.join([*MESHTUI, "serve"])]
    result = project.cli(*inspected, "call", "server", "execute-code", "code=await me.anything()")
    assert REFUSAL in result.stdout + result.stderr
    assert (project.root / "starts").read_text() in ("x", "xx")
