import sys

import pytest

from meshtui import ToolError

MODULE = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("own", log_level=None)
number = 3

@server.tool()
def ping() -> str:
    return "pong"

def make():
    return server
"""


@pytest.fixture(autouse=True)
def own_module(project, monkeypatch):
    (project.root / "own_server.py").write_text(MODULE)
    (project.root / "own_broken.py").write_text("raise SystemExit('no key')")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("own_server", None)


@pytest.mark.parametrize("name", ["own_server:server", "own_server:make", "own_server.py:server"])
async def test_a_module_is_found_in_the_workspace(serve, name):
    assert await (await serve(inline=name)).call("it", "ping") == "pong"


async def test_an_entry_point_is_found(serve, project):
    metadata = project.root / "own-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: own\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[meshtui.servers]\nown = own_server:server\n")
    sys.path.append(str(project.root))
    assert await (await serve(inline="own")).call("it", "ping") == "pong"


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("filesytem", "Did you mean filesystem"),
        ("own_missing:server", "No module named"),
        ("own_server:number", "of type int"),
        ("own_broken:server", "no key"),
    ],
)
async def test_a_server_that_cannot_be_loaded_says_why(serve, name, why):
    with pytest.raises(ToolError, match=why):
        await (await serve(inline=name)).call("it", "ping")
