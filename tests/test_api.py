import asyncio
import datetime
import re
import subprocess
import sys
import threading
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any, TypedDict

import pytest
from mcp.server.mcpserver import Image

import meshtui
from meshtui import Mesh, MeshError, ToolError, function_tools, mcp_tools

DOCS = (Path(__file__).parents[1] / "docs/python.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```python\n(.*?)```\s*```text\n(.*?)```", DOCS, re.DOTALL)


@dataclass
class Point:
    x: int
    day: datetime.date


class Row(TypedDict):
    id: int


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


async def shift(point: Point) -> list[Point]:
    return [Point(point.x + 1, point.day + datetime.timedelta(days=1))]


def same(value: Any):
    return value


def rows(first: int) -> list[Row]:
    return [{"id": first}]


def picture() -> Image:
    return Image(data=b"x", format="png")


def divide(a: float, b: float) -> float:
    return a / b


def leave() -> None:
    sys.exit("no more")


@pytest.fixture
async def calc():
    async with Mesh([function_tools("calc", [add, shift, same, rows, picture, divide, leave])]) as mesh:
        yield mesh


def test_the_public_names_are_these_and_each_is_documented():
    names = [
        "ApprovalRequiredError",
        "Mesh",
        "MeshError",
        "RunReport",
        "ToolError",
        "__version__",
        "function_tools",
        "mcp_tools",
    ]
    assert sorted(meshtui.__all__) == names
    assert all(getattr(meshtui, name) and f"| `{name}" in DOCS for name in names)
    assert all(hasattr(Mesh, method) for method in re.findall(r"\| `(?:await )?[Mm]esh\.(\w+)", DOCS))
    assert (files("meshtui") / "py.typed").is_file()


def test_importing_the_api_loads_neither_the_sdk_nor_the_tui():
    code = "from meshtui import *; import sys; print({'mcp', 'textual'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.long
@pytest.mark.parametrize("index", range(DOCS.count("```python")))
def test_each_example_in_the_docs_prints_what_they_say(project, index):
    code, output = EXAMPLES[index]
    if "pydantic_ai" in code:
        pytest.importorskip("pydantic_ai")
    project.config_file.write_text(re.search(r"```toml\n(.*?)```", DOCS, re.DOTALL)[1])
    done = subprocess.run([sys.executable, "-c", code], cwd=project.root, capture_output=True, text=True, check=False)
    assert (done.stdout, done.stderr, done.returncode) == (output, "", 0)


async def test_search_and_api_start_the_servers_and_hide_what_an_agent_may_not_see(project):
    project.configure(rules={"crash": "deny"})
    async with Mesh.open(project.root, [function_tools("calc", [add])]) as mesh:
        agent = mesh.as_agent("tester")
        [best] = await agent.search("add numbers", limit=1)
        assert (best.name, best.summary) == ("calc.add", "Add two numbers.")
        assert re.findall(r"async def (\w+)", await agent.api(best.name, "mock.echo", "echo")) == ["add", "echo"]
        assert ("mock.crash" in str(await mesh.search("crash")), "def crash" in await mesh.api()) == (True, True)
        assert "crash" not in f"{await agent.search('crash')} {await agent.api()} {await agent.api('mock')}"
        with pytest.raises(MeshError):
            await agent.api("mock.crash")


@pytest.mark.parametrize("name", [None, "buyer"])
async def test_the_code_tool_runs_as_an_agent_whoever_makes_it(project, name):
    project.configure(rules={"crash": "deny"})
    async with Mesh.open(project.root) as mesh:
        tool = await (mesh.as_agent(name) if name else mesh).code_tool()
        assert ("async def echo" in tool.description, "crash" in tool.description) == (True, False)
        assert (await tool(code="await mock.echo(a=1)")).result == {"a": 1}
        assert (await tool(code="await mock.crash()")).status == "failed"
        held = await tool(code="await mock.bump(n=1)")
        assert (held.status, project.writes) == ("pending", [])
        assert mesh.history.record(held.run_id).agent == (name or "agent")
        with pytest.raises(MeshError, match="must be a string"):
            await tool(code=None)


async def test_an_agents_view_and_its_code_tool_close_with_their_mesh(project):
    async with Mesh.open(project.root) as mesh:
        agent, tool = mesh.as_agent("tester"), await mesh.code_tool()
    for use in (tool("1"), agent.run("1"), agent.search("echo"), agent.api(), agent.call("mock", "echo")):
        with pytest.raises(MeshError, match="is not open"):
            await use


async def test_code_a_query_or_a_name_that_is_not_a_string_is_refused(mesh):
    for use in (mesh.run(None), mesh.search(None), mesh.api(["mock.echo", "mock.bump"])):
        with pytest.raises(MeshError, match="must be a string"):
            await use


async def test_functions_take_and_give_their_declared_types(calc):
    assert await calc.call("calc", "shift", {"point": {"x": 1, "day": "2024-02-28"}}) == [{"x": 2, "day": "2024-02-29"}]
    assert await calc.call("calc", "rows", {"first": 1}) == [{"id": 1}]
    assert (await calc.call("calc", "picture"))[0]["mimeType"] == "image/png"
    for value in (3, "[1]", [1], [], None, False):
        assert repr(await calc.call("calc", "same", {"value": value})) == repr(value)


async def test_a_functions_exception_reaches_the_snippet_with_its_message(calc, capfd):
    report = await calc.run("try:\n    await calc.divide(a=1, b=0)\nexcept ToolError as error:\n    return str(error)")
    assert re.fullmatch(r"calc.divide: ZeroDivisionError: .*division by zero", report.result)
    assert capfd.readouterr().err == ""


async def test_a_function_that_exits_fails_only_its_call(calc):
    with pytest.raises(ToolError, match="no more"):
        await calc.call("calc", "leave")
    assert await calc.call("calc", "add", {"a": 1}) == 2


async def test_a_blocking_function_holds_up_no_other():
    barrier = threading.Barrier(2, timeout=60)

    def meet() -> int:
        return barrier.wait()

    async with Mesh([function_tools("both", [meet])]) as mesh:
        assert sorted(await asyncio.gather(mesh.call("both", "meet"), mesh.call("both", "meet"))) == [0, 1]


async def test_providers_compose_with_configured_servers_and_have_stubs(project):
    async with Mesh.open(project.root, [function_tools("calc", [add])]) as mesh:
        assert (await mesh.run("await mock.echo(n=await calc.add(a=2))")).result == {"n": 3}
        assert re.search(r"async def add\(.*a: int.*-> int:.*Add two numbers", mesh.tools.stub_file("calc"), re.DOTALL)


def test_what_cannot_be_a_provider_is_refused_with_the_cause():
    def spread(*numbers: int) -> int:
        return sum(numbers)

    def opaque(lock: threading.Thread) -> None:
        pass

    def other() -> None:
        pass

    other.__name__ = "add"
    for why, functions in {
        "no name": [lambda: 1],
        "numbers": [spread],
        "opaque": [opaque],
        "two": [add, other],
    }.items():
        with pytest.raises(MeshError, match=why):
            function_tools("calc", functions)
    with pytest.raises(MeshError, match="MCPServer first"):
        mcp_tools("name", object())
