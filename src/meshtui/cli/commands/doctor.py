"""`meshtui doctor`."""

from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, say, show, show_json

if TYPE_CHECKING:
    from meshtui.diagnosis.finding import Diagnosis
    from meshtui.mesh import Mesh

commands = typer.Typer()


@commands.command()
def doctor(
    context: typer.Context,
    server: Annotated[str | None, typer.Argument(help="Only this server.")] = None,
    accept_changes: Annotated[bool, typer.Option("--accept-changes", help="Accept changed tool definitions.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Find out why a server fails, and lint its tools. Calls no tool."""
    import asyncio

    from meshtui.diagnosis.finding import combined

    async def work(mesh: "Mesh") -> "list[Diagnosis]":
        ids = [mesh.tools.server_id(server)] if server else mesh.servers.ids()
        reports = await asyncio.gather(*map(mesh.diagnose, ids))
        if accept_changes:
            for tool in (tool for server_id in ids for tool in mesh.tools.all(server_id)):
                if mesh.definitions.change(tool):
                    await mesh.definitions.accept_change(tool)
                    say(f"Accepted the new definition of {tool.name}.")
        return combined(reports)

    found: list[Diagnosis] = context.obj.run(work)
    if as_json:
        show_json([item.to_json() for item in found])
    else:
        for name in dict.fromkeys(item.server for item in found):
            show(name)
            for item in (item for item in found if item.server == name):
                text = f"{item.tool}: {item.message}" if item.tool else item.message
                show(f"  {item.severity:<8}" + text.replace("\n", "\n" + " " * 10))
    if any(item.severity == "error" for item in found):
        raise typer.Exit(FAILED)
