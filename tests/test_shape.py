"""What import-linter cannot say about the shape of the core: who may do what, and what an agent's view leads to."""

import ast
from pathlib import Path
from typing import get_args

import pytest

import meshtui
from meshtui import Mesh
from meshtui.errors import RefusedError
from meshtui.mesh import View
from meshtui.runs.lifecycle import STATES
from meshtui.runs.records import Status

SOURCE = Path(meshtui.__file__).parent


def modules_where(matches, *packages):
    paths = [path for package in packages or ["."] for path in (SOURCE / package).rglob("*.py")]
    return {
        path.relative_to(SOURCE).as_posix()
        for path in paths
        if "library" not in path.parts and any(map(matches, ast.walk(ast.parse(path.read_text(encoding="utf-8")))))
    }


def calls(*names):
    return lambda node: isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names


@pytest.mark.long
def test_only_the_gate_refuses():
    assert modules_where(calls("RefusedError")) == {"trust/gate.py"}


def test_only_a_sender_puts_a_request_on_a_connection():
    assert modules_where(calls("request"), "approvals", "calls", "diagnosis", "mesh", "runs") == {"calls/senders.py"}


def test_only_the_lifecycle_sets_a_runs_status():
    def sets_status(node):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return "INTO runs" in node.value or ("UPDATE runs" in node.value and "status" in node.value)
        return isinstance(node, ast.Attribute) and node.attr == "status" and isinstance(node.ctx, ast.Store)

    assert modules_where(sets_status, "approvals", "calls", "mesh", "runs", "trust") == {"runs/lifecycle.py"}


def test_no_run_leaves_a_final_state():
    final = {status for status, state in STATES.items() if state.withdraws}
    assert (set(STATES), final) == (set(get_args(Status)), {"completed", "failed", "cancelled"})
    assert not any(final.intersection(state.comes_from) for state in STATES.values())


def test_no_host_reaches_past_the_door():
    def is_private_of_mesh(node):
        return isinstance(node, ast.Attribute) and node.attr in ("_core", "_parts", "_own", "_connection", "_pipeline")

    assert modules_where(is_private_of_mesh, "cli", "tui", "gateway", "assistant") == set()


async def test_an_agents_view_leads_to_nothing_of_a_persons(mesh):
    agent = mesh.as_agent("tester")
    own = [name for name, member in vars(Mesh).items() if isinstance(member, property) and name[0] != "_"]
    assert {"servers", "notes", "config_editor", "proposals"} <= set(own)
    for name in own:
        with pytest.raises(RefusedError):
            getattr(agent, name)
    for name in ("start_background", "start_gateway", "log_searches"):
        with pytest.raises(RefusedError):
            getattr(agent, name)()
    shared = [getattr(agent, name) for name, member in vars(View).items() if isinstance(member, property)]
    fields = [name for part in shared[1:-1] for name in getattr(part, "__struct_fields__", ())]
    assert fields
    assert (agent._core, [name for name in fields if name[0] != "_"]) == (None, [])


async def test_an_agents_view_keeps_the_documented_api(mesh):
    async with mesh.as_agent("tester") as agent:
        assert isinstance(agent, Mesh)
        assert await agent.call("mock", "echo", {"a": 1}) == await agent.server("mock").echo(a=1) == {"a": 1}
        assert (await agent.raw("mock", "fail"))["isError"] is True
        assert (await agent.get_run((await agent.run("n", inputs={"n": 2})).run_id)).result == 2
    assert await mesh.call("mock", "echo") == {}
