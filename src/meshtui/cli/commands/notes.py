"""`meshtui export`"""

from typing import TYPE_CHECKING

import typer

from meshtui.cli.output import FAILED, say, show
from meshtui.errors import UsageError

if TYPE_CHECKING:
    from meshtui.mesh import Mesh

commands = typer.Typer()


@commands.command()
def export(context: typer.Context) -> None:
    """Write INDEX.json and AGENTS.md, of the tools and their notes, under .meshtui/."""
    if context.obj.is_one_off:
        raise UsageError("export writes into a workspace, and --stdio and --url use none. Try `meshtui api` instead.")
    if not context.obj.run(_export):
        raise typer.Exit(FAILED)


async def _export(mesh: "Mesh") -> bool:
    from meshtui.notes.exporting import export_index

    await mesh.tools.settle(patience=None)
    tools = mesh.as_agent("export").tools
    for path in export_index(mesh.workspace.folder, tools.all(), tools.to_json, mesh.notes, mesh.mask):
        show(str(path))
    failed = [connection for connection in mesh.servers if connection.error]
    for connection in failed:
        fate = "left out" if connection.tools is None else "listed as they were last seen"
        say(mesh.mask(f"{connection.error}\n  Its tools are {fate}."))
    return not failed
