"""A tool without a hint becomes a read only when a person confirms it."""

import json

import pytest

from meshtui import Mesh
from meshtui.errors import ConflictError
from meshtui.events import ConfigChanged
from meshtui.tui.explore.selection import Server
from tests.support import core_of, hold, scripted, until
from tests.tui.driving import open_app, see
from tests.tui.explore.exploring import find, saved


def tool(name, description, **annotations):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, "annotations": annotations}


TOOLS = [
    tool("place_order", "Places an order."),
    tool("get_order", "Gets an order [/b]."),
    tool("list_orders", "Lists orders."),
    tool("find_*", "Finds anything."),
    tool("get_refund", "Gets a refund.", readOnlyHint=False),
    tool("get_lost", "Gets lost.", destructiveHint=True),
    tool("get_admin", "Gets the owner."),
]


@pytest.mark.long
@pytest.mark.parametrize("size", [(120, 36), (80, 24)])
async def test_the_ticked_tools_become_reads_in_one_edit_and_not_before(project, size):
    project.configure({"mock": scripted(tools=TOOLS) | {"tools": {"*_admin": "deny"}}})
    async with open_app(project.root, size=size) as pilot:
        mesh, edits = pilot.app.mesh, []
        mesh.events.subscribe(ConfigChanged, edits.append)
        await find(pilot, "list_orders")
        await pilot.press("R")
        for text in ("[x] get_order", "Gets an order [/b].", "[ ] place_order", "Make 3 of 4 reads"):
            await see(pilot, text)
        await pilot.press("escape")
        await hold(mesh, "await mock.get_order()")
        await pilot.press("R")
        await see(pilot, "Make 3 of 4 reads")
        await pilot.press("down", "space", "ctrl+s")
        await see(pilot, "Wrote 2 read rules")
        assert saved(project)["mock"]["tools"] == {"*_admin": "deny", "get_order": "read", "find_[*]": "read"}
        assert len(edits) == 1
        assert (await mesh.as_agent("tester").run("await mock.get_order()")).status == "completed"
        await hold(mesh, "await mock.list_orders()")


async def test_it_is_offered_only_for_a_server_that_lacks_hints(project):
    project.configure({"mock": project.mock, "shop": scripted(tools=TOOLS)})
    async with open_app(project.root) as pilot:
        tab = await find(pilot, "bump")
        assert not tab.check_action("suggest_reads", ())
        tab.servers.select("shop")
        tab.servers.enter()
        await until(lambda: tab.detail.subject == Server("shop"))
        await see(pilot, "With no hint or rule, 5 tools")
        assert tab.check_action("suggest_reads", ())


@pytest.mark.parametrize("change", ["definition", "rule"])
async def test_nothing_is_written_for_a_list_that_is_out_of_date(project, tmp_path, change):
    listing = tmp_path / "tools.json"
    listing.write_text(json.dumps(TOOLS))
    server = scripted(tools_file=str(listing))
    project.configure({"mock": server})
    async with Mesh.open(project.root) as mesh:
        await mesh.tools.settle(patience=None)
        shown = await mesh.reads.likely(mesh.reads.undeclared("mock"))
        if change == "rule":
            project.configure({"mock": server | {"tools": {"get_*": "deny"}}})
        else:
            listing.write_text(json.dumps([tool("get_order", "Now it cancels the order."), *TOOLS[2:]]))
            core_of(mesh).servers["mock"].invalidate_tools()
            await core_of(mesh).servers["mock"].ready()
            await until(lambda: "cancels" in mesh.tools.known("mock.get_order")[0].description)
        with pytest.raises(ConflictError, match="get_order"):
            mesh.reads.confirm("mock", shown)
        assert "read" not in saved(project)["mock"].get("tools", {}).values()
