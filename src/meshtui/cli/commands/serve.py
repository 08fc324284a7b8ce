"""Commands that put the workspace in front of an agent."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.output import say, show
from meshtui.errors import UsageError

if TYPE_CHECKING:
    from meshtui.mesh import Mesh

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
        str, typer.Argument(metavar="CLIENT", help="claude-code, claude-desktop, cursor, vscode or codex.")
    ],
    tap: Annotated[
        str | None, typer.Option(metavar="SERVER", help="Connect it to this server, through `meshtui tap`.")
    ] = None,
) -> None:
    """Print the config entry that connects an agent to the gateway, or to one server through a tap."""
    from meshtui.gateway.clients import client_named

    invocation: Invocation = context.obj
    chosen = client_named(client)
    if invocation.is_one_off:
        raise UsageError("An agent needs a workspace to connect to. Run `meshtui init`, then `meshtui add`.")
    with invocation.workspace() as workspace:
        entry = chosen.gateway_entry(workspace.root) if tap is None else chosen.tap_entry(workspace, tap)
        say(f"Add this to {chosen.file}{'' if tap is None else ', in place of any entry for that server'}:")
        show(entry.text)
        for remark in entry.remarks:
            say(remark)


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
