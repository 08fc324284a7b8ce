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
    written = await mesh.exports.write()
    for path, is_written in written.items():
        if is_written:
            show(str(path))
        else:
            say(f"{path}: left as it is, because meshtui did not write it. Move it away, and export again.")
    failed = [connection for connection in mesh.servers if connection.error]
    for connection in failed:
        fate = "left out" if connection.tools is None else "listed as they were last seen"
        say(mesh.mask(f"{connection.error}\n  Its tools are {fate}."))
    return not failed and all(written.values())
