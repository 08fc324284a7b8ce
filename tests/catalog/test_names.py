import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui import Mesh
from meshtui.catalog.names import NameTable, is_plain_identifier, parameter_names, server_name, tool_name
from meshtui.errors import UnknownNameError
from tests.support import scripted

NAMES = st.lists(st.text("aA_-. 3éﬁ中", max_size=4) | st.text(max_size=5) | st.just("class"), unique=True, max_size=8)


@given(NAMES, st.sampled_from([tool_name, server_name]))
def test_every_wire_name_has_its_own_identifier_whatever_the_order(wires, to_python):
    table = NameTable(wires, to_python, "thing")
    assert table.python == NameTable(wires[::-1], to_python, "thing").python
    assert [table.resolve(table.python[wire]) for wire in wires] == wires
    assert all(map(is_plain_identifier, table.python.values()))


@given(NAMES)
def test_every_key_has_its_own_keyword_whatever_the_order(keys):
    names = parameter_names(keys)
    assert (names, len(set(names.values()))) == (parameter_names(keys[::-1]), len(keys))
    assert all(map(is_plain_identifier, names.values()))


def test_a_spelling_that_could_mean_two_tools_means_neither():
    with pytest.raises(UnknownNameError, match="more than one tool"):
        NameTable(["get-user", "get_user"], tool_name, "tool").resolve("get_user")


def test_a_server_cannot_hide_a_keyword_a_builtin_or_a_module():
    assert [server_name(name) for name in ("class", "list", "Time", "git")] == [
        "class_server",
        "list_server",
        "time_server",
        "git",
    ]


async def test_the_name_that_is_shown_is_the_name_that_calls(project):
    wires = ["fetch-row_V2", "cart.add", "3d-view", "get-user", "get_user"]
    server = scripted(tools=[{"name": wire, "inputSchema": {}} for wire in wires])
    project.configure({"my-shop": server | {"tools": {"*": "read", "get-user": "deny"}}})
    async with Mesh.open(project.root) as mesh:
        tools = await mesh.tools.look_up("myShop")
        assert [tool.function_name for tool in tools[:3]] == ["fetch_row_v2", "cart_add", "tool_3d_view"]
        for tool in tools:
            assert f"async def {tool.function_name}(" in mesh.tools.api([tool])
            run = mesh.runs.start(f"await {tool.name}()\nawait mesh.call('my-shop', {tool.wire_name!r})")
            assert (await run.outcome()).error is None
            assert [call.tool for call in run.record.calls] == [tool.wire_name] * 2
        assert (await mesh.run("await myShop.cartAdd(a=1)")).result == {"a": 1}
        reports = [await mesh.as_agent("tester").run(f"await {tool.name}()") for tool in tools[3:]]
        assert [report.status for report in reports] == ["failed", "completed"]
