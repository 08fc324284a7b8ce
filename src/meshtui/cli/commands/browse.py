"""The commands that list servers and tools, and print their APIs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, say, show_data, show_json, show_table

if TYPE_CHECKING:
    from meshtui.mesh import Mesh

commands = typer.Typer()

PATIENCE_SECONDS = 3
"""How long a server with a cached tool list gets to give a live one."""

NoConnect = Annotated[bool, typer.Option("--no-connect", help="Start nothing, and use the cached tool lists.")]


@commands.command()
def servers(context: typer.Context, no_connect: NoConnect = False, as_json: JsonFlag = False) -> None:
    """List the servers, with their state."""

    async def work(mesh: "Mesh") -> None:
        if not no_connect:
            await mesh.tools.settle(patience=None)
        rows = [mesh.tools.server_json(server_id) for server_id in mesh.servers.ids()]
        if as_json:
            return show_json(rows)
        if not rows:
            return say("No servers yet. Add one with `meshtui add ID -- COMMAND...`, or run `meshtui import`.")
        show_table(
            [
                ["ID", "TRANSPORT", "STATUS", "TOOLS"],
                *([row[key] for key in ("id", "transport", "status", "tools")] for row in rows),
            ]
        )
        for row in rows:
            if row["error"]:
                say(row["error"])
        return None

    context.obj.run(work)


@commands.command()
def tools(
    context: typer.Context,
    query: Annotated[list[str] | None, typer.Argument(help="What you want to do. Without it, every tool.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", min=1, help="At most this many; 10 for a query.")] = None,
    server: Annotated[str | None, typer.Option(metavar="ID", help="Only this server's tools.")] = None,
    no_connect: NoConnect = False,
    as_json: JsonFlag = False,
) -> None:
    """Search the tools of every server, best first."""

    async def work(mesh: "Mesh") -> None:
        server_id = mesh.tools.server_id(server) if server else None
        reached = no_connect or await _settle(mesh, [server_id] if server_id else None)
        if text := " ".join(query or ()).strip():
            found = await mesh.tools.search(text, server_id=server_id, limit=limit or 10)
            chosen = found.tools
            say(f"Confidence: {found.confidence or 'low'}. {found.advice}".strip())
        else:
            chosen = mesh.tools.all(server_id)[:limit]
        rows = [mesh.tools.to_json(tool) for tool in chosen]
        if as_json:
            show_json(rows)
        else:
            show_table([[row["access"], row["name"], row["summary"]] for row in rows])
        if not reached:
            raise typer.Exit(FAILED)

    context.obj.run(work)


@commands.command()
def api(
    context: typer.Context,
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME", help="Servers or tools.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", file_okay=False, help="Write one .pyi for each server.")
    ] = None,
    no_connect: NoConnect = False,
) -> None:
    """Print typed Python stubs, with their notes."""
    from meshtui.workspace.files import write_text

    async def work(mesh: "Mesh") -> None:
        reached = no_connect or bool(names) or await _settle(mesh, None)
        chosen = [] if names else mesh.tools.all()
        for name in names or ():
            chosen += (
                mesh.tools.known(name) if no_connect else await mesh.tools.look_up(name, patience=PATIENCE_SECONDS)
            )
        chosen = list({tool.name: tool for tool in chosen}.values())
        if out is None:
            show_data(mesh.tools.api(chosen).rstrip())
        else:
            for server_id, module in {tool.server: tool.server_name for tool in chosen}.items():
                write_text(out / f"{module}.pyi", mesh.tools.stub_file(server_id))
                say(f"Wrote {out / module}.pyi.")
        if not reached:
            raise typer.Exit(FAILED)

    context.obj.run(work)


async def _settle(mesh: "Mesh", server_ids: list[str] | None) -> bool:
    """Start the servers and say which have no live list. False if there are some, and none has any list."""
    await mesh.tools.settle(server_ids, patience=PATIENCE_SECONDS)
    asked = [item for item in mesh.servers if item.config.enabled and (server_ids is None or item.id in server_ids)]
    for connection in asked:
        if connection.error:
            say(connection.error)
        if connection.state != "ready" and connection.tools:
            state = "is still starting" if connection.state == "starting" else "is not up"
            say(f"{connection.id} {state}, so its tools are from its last start.")
    return not asked or any(connection.tools is not None for connection in asked)
