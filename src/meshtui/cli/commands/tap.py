"""`meshtui tap`"""

from typing import Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.output import say
from meshtui.errors import UsageError

commands = typer.Typer()


@commands.command(context_settings={"allow_interspersed_args": False})
def tap(
    context: typer.Context,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="COMMAND", help="Starts a stdio server.", show_default=False)
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="ID", help="The server's name in Traffic.")] = None,
    cwd: Annotated[
        str | None, typer.Option(metavar="DIR", help="Start COMMAND here, and not where the client started the tap.")
    ] = None,
    to: Annotated[str | None, typer.Option(metavar="URL", help="Relay HTTP to this server.")] = None,
    port: Annotated[
        int | None, typer.Option("--port", metavar="PORT", min=0, max=65535, help="Listen on loopback; 0 picks a port.")
    ] = None,
) -> None:
    """Stand between any client and its server, and record their session in Traffic.

    It records in the workspace at or above the working folder, or the folder of -C. Outside any, it records in your
    user data folder, where `meshtui traffic` finds it.
    """
    invocation: Invocation = context.obj
    folder = str(invocation.folder)
    if command and to is None and port is None and not invocation.is_one_off:
        from meshtui.tap.stdio import tap_stdio

        tap_stdio(command, folder=folder, name=name, cwd=cwd)
    if command or cwd or to is None or port is None or invocation.is_one_off:
        raise UsageError("Give either `meshtui tap -- COMMAND...` or `meshtui tap --to URL --port PORT`.")
    from meshtui.gateway.access import HOST, listen
    from meshtui.tap.http import parse_upstream, tap_http

    upstream = parse_upstream(to, port)
    with listen(port) as listener:
        say(f"Point the client at http://{HOST}:{listener.getsockname()[1]}{upstream.raw_path.decode()}")
        tap_http(upstream, listener, folder=folder, name=name)
