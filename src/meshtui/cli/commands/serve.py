"""Commands that put the workspace in front of an agent."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.output import say, show
from meshtui.errors import UsageError

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.workspace.connecting import Client
    from meshtui.workspace.paths import Workspace

commands = typer.Typer()


@commands.command()
def serve(
    context: typer.Context,
    http: Annotated[
        int | None, typer.Option(metavar="PORT", min=0, max=65535, help="Listen on loopback; 0 picks a port.")
    ] = None,
) -> None:
    """Run the gateway: an MCP server for agents, on stdio."""
    invocation: Invocation = context.obj
    if http is not None:
        invocation.run(lambda mesh: _serve_http(mesh, http))
        return
    from meshtui.gateway.pipes import Pipes
    from meshtui.gateway.serving import serve_stdio

    if os.isatty(0):
        say("Waiting for an MCP client on stdin. `meshtui connect CLIENT` shows how to set one up. Ctrl+C ends this.")
    pipes = Pipes()
    invocation.run(lambda mesh: serve_stdio(mesh, pipes))


@commands.command()
def connect(
    context: typer.Context,
    client: Annotated[
        str,
        typer.Argument(
            metavar="CLIENT", help="claude-code, claude-desktop, cursor, vscode, codex, gemini-cli or opencode."
        ),
    ],
    tap: Annotated[
        str | None, typer.Option(metavar="SERVER", help="Connect it to this server, through `meshtui tap`.")
    ] = None,
    write: Annotated[bool, typer.Option("--write", help="Edit the client's own file, after a backup.")] = False,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE.mcpb", help="Make a bundle for Claude Desktop to install.")
    ] = None,
) -> None:
    """Print or write the config entry that connects an agent to the gateway, or to one server through a tap."""
    from meshtui.workspace import connecting

    invocation: Invocation = context.obj
    chosen = connecting.client_named(client)
    if invocation.is_one_off:
        raise UsageError("An agent needs a workspace to connect to. Run `meshtui init`, then `meshtui add`.")
    if bundle and (chosen is not connecting.CLAUDE_DESKTOP or write or tap is not None):
        raise UsageError("--bundle is only for claude-desktop, and goes with neither --write nor --tap.")
    with invocation.workspace() as workspace:
        if bundle:
            names = connecting.write_bundle(workspace, bundle)
            asks = f", which will ask for {', '.join(names)}" if names else ""
            say(f"Wrote {bundle}. Open it with Claude Desktop on this machine{asks}.")
        elif write:
            setup = connecting.plan_setup(chosen, workspace, tap)
            saved = setup.write()
            say("\n".join([str(saved), *setup.remarks, *([chosen.next_step] if saved.is_changed else [])]))
        else:
            entry = connecting.entry_for(chosen, workspace, tap)
            say(f"Add this to {chosen.file}{'' if tap is None else ', in place of any entry for that server'}:")
            show(chosen.text(entry.name, entry.server))
            for remark in entry.remarks:
                say(remark)
        if (bundle or write) and tap is None:
            _offer_to_switch_off(chosen, workspace)


def _offer_to_switch_off(client: "Client", workspace: "Workspace") -> None:
    from meshtui.workspace.connecting import direct_routes

    routes, warnings = direct_routes(client, workspace)
    can_ask = sys.stdin.isatty() and sys.stderr.isatty()
    for warning in warnings:
        say(warning)
    for route in routes:
        say(str(route))
        if route.switch and can_ask:
            say(f"  {route.switch}")
            if typer.confirm("  Switch it off?", err=True):
                say(f"  {route.switch.switch_off()}")
    if not can_ask and any(route.switch for route in routes):
        say("Nothing was switched off. To be asked about each, run this again in a terminal.")


async def _serve_http(mesh: "Mesh", port: int) -> None:
    from meshtui.gateway.access import TOKEN_VARIABLE, listen, token_for, url_of
    from meshtui.gateway.http import serve_http
    from meshtui.gateway.server import build_server
    from meshtui.gateway.serving import running

    token = token_for(mesh.workspace)
    mesh.mask.add([token])
    with listen(port) as listener:
        async with running(mesh, url_of(listener)) as record:
            shown = f"${TOKEN_VARIABLE}" if os.environ.get(TOKEN_VARIABLE, "").strip() else token
            say(f"Serving on {url_of(listener)}\nAuthorization: Bearer {shown}")
            await serve_http(build_server(mesh), listener, token, record)
