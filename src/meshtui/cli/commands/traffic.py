"""`meshtui traffic`"""

import time
from dataclasses import replace
from typing import Annotated

import typer

from meshtui.cli.output import show_json

commands = typer.Typer()

FOLLOW_SECONDS = 0.2


@commands.command()
def traffic(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing frames as they come.")] = False,
    server: Annotated[str, typer.Option(metavar="ID", help="Only this server's frames.")] = "",
    method: Annotated[str, typer.Option(metavar="TEXT", help="Only methods, or kinds such as stderr, with this.")] = "",
    source: Annotated[str, typer.Option(metavar="KIND", help="Only from a tui, a gateway or the cli.")] = "",
    text: Annotated[str, typer.Option("--text", metavar="TEXT", help="Only frames that hold this text.")] = "",
    errors: Annotated[bool, typer.Option("--errors", help="Only errors.")] = False,
) -> None:
    """Print the frames of every connection as JSON Lines, oldest first, with secrets masked."""
    from meshtui.servers.traffic.log import TrafficFilter, TrafficLog

    wanted = TrafficFilter(server=server, method=method, source=source, text=text, errors=errors)
    with context.obj.workspace() as workspace:
        log = TrafficLog.of(workspace)
        while True:
            newest = log.newest()
            for frame in log.frames(wanted, through=newest):
                show_json(frame.to_json(), lines=True)
            if not follow:
                return
            wanted = replace(wanted, after=newest)
            time.sleep(FOLLOW_SECONDS)
