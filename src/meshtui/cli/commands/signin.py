"""Signing in to a server, and out again."""

from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.output import say
from meshtui.errors import UsageError
from meshtui.text import count

if TYPE_CHECKING:
    from meshtui.mesh import Mesh

commands = typer.Typer()

ServerId = Annotated[str | None, typer.Argument(metavar="ID", help="The server. Not needed after --url.")]


@commands.command()
def login(
    context: typer.Context,
    server: ServerId = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Sign in to a server with OAuth."""
    server_id = _chosen(context.obj, server)

    async def open_url(url: str) -> None:
        import threading
        import webbrowser

        from meshtui.network.links import may_open

        say(f"Open this URL to sign in:\n\n  {url}\n")
        if not no_browser and may_open(url):
            # Some browsers block until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
        else:
            say("A browser on another machine ends at an address that it cannot load. Fetch that here: curl 'ADDRESS'")

    async def work(mesh: "Mesh") -> None:
        chosen = mesh.servers[mesh.tools.server_id(server_id)]
        await chosen.sign_in(open_url)
        await chosen.ready()
        say(f"Signed in to {chosen.id}, which has {count(len(chosen.tools or ()), 'tool')}.")

    context.obj.run(work)


@commands.command()
def logout(context: typer.Context, server: ServerId = None) -> None:
    """Delete a server's OAuth tokens."""
    server_id = _chosen(context.obj, server)

    async def work(mesh: "Mesh") -> None:
        chosen = mesh.servers[mesh.tools.server_id(server_id)]
        had_tokens = await chosen.sign_out()
        say(f"Signed out of {chosen.id}." if had_tokens else f"You were not signed in to {chosen.id}.")

    context.obj.run(work)


def _chosen(invocation: Invocation, server: str | None) -> str:
    if server is None and not invocation.is_one_off:
        raise UsageError("Name the server. `meshtui servers --no-connect` lists them.")
    return server or "server"
