"""`meshtui tap` and `meshtui mock`, which another client starts in place of its server."""

from pathlib import Path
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
    record = str(invocation.path(invocation.record)) if invocation.record else None
    if command and to is None and port is None and not invocation.is_one_off:
        if invocation.replay:
            from meshtui.tap.mock import serve_in_place_of

            serve_in_place_of(command, name, invocation.path(invocation.replay))
            return
        from meshtui.tap.stdio import tap_stdio

        tap_stdio(command, folder=folder, name=name, cwd=cwd, record=record)
    if command or cwd or to is None or port is None or invocation.is_one_off:
        raise UsageError("Give either `meshtui tap -- COMMAND...` or `meshtui tap --to URL --port PORT`.")
    if invocation.replay:
        raise UsageError("A replay is not served over HTTP. Have the client start `meshtui mock DIR/SERVER.jsonl`.")
    from meshtui.gateway.access import HOST, listen
    from meshtui.tap.http import parse_upstream, tap_http

    upstream = parse_upstream(to, port)
    with listen(port) as listener:
        say(f"Point the client at http://{HOST}:{listener.getsockname()[1]}{upstream.raw_path.decode()}")
        tap_http(upstream, listener, folder=folder, name=name, record=record)


@commands.command()
def mock(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="A recording, as --record writes it.")]
) -> None:
    """Be a stdio MCP server that answers from one recording. It needs no workspace."""
    from meshtui.tap.mock import serve_mock

    invocation: Invocation = context.obj
    invocation.refuse_recordings("mock")
    serve_mock(invocation.path(file))
