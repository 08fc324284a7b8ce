"""`meshtui traffic`"""

import shlex
import time
from typing import Annotated

import typer
from msgspec.structs import replace

from meshtui.cli.invocation import Invocation
from meshtui.cli.output import say, show_json
from meshtui.errors import UsageError

commands = typer.Typer()

FOLLOW_SECONDS = 0.2


@commands.command()
def traffic(
    context: typer.Context,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on printing frames as they come.")] = False,
    server: Annotated[str, typer.Option(metavar="ID", help="Only this server's frames.")] = "",
    method: Annotated[str, typer.Option(metavar="TEXT", help="Only methods, or kinds such as stderr, with this.")] = "",
    source: Annotated[
        str,
        typer.Option(
            metavar="KIND",
            help="Only from tui, gateway, cli, preview, rehearsal, tap or agent; the last is otherwise left out.",
        ),
    ] = "",
    client: Annotated[str, typer.Option(metavar="TEXT", help="Only tapped clients or agents with this name.")] = "",
    tool: Annotated[str, typer.Option(metavar="NAME", help="Only the calls of this tool.")] = "",
    text: Annotated[str, typer.Option("--text", metavar="TEXT", help="Only frames that hold this text.")] = "",
    errors: Annotated[bool, typer.Option("--errors", help="Only errors, and frames that break the protocol.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Print one line that sums up each tool.")] = False,
) -> None:
    """Print the frames of every connection as JSON Lines, oldest first, with secrets masked."""
    from meshtui.servers.traffic.log import TrafficFilter, TrafficLog

    if follow and summary:
        raise UsageError("Give --follow or --summary, not both.")
    wanted = TrafficFilter(
        server=server, method=method, source=source, text=text, errors=errors, client=client, tool=tool
    )
    with _or_spare(context.obj).workspace() as workspace:
        log = TrafficLog.of(workspace)
        if summary:
            for item in log.summary(wanted):
                show_json(item.to_json(), lines=True)
            return
        while True:
            newest = log.newest()
            for frame in log.frames(wanted, through=newest):
                show_json(frame.to_json(), lines=True)
            if not follow:
                return
            wanted = replace(wanted, after=newest)
            time.sleep(FOLLOW_SECONDS)


def _or_spare(invocation: Invocation) -> Invocation:
    """Outside any workspace, there may still be the record of taps that were started outside one."""
    from meshtui.tap.places import spare_workspace
    from meshtui.workspace.paths import Workspace

    if invocation.is_one_off or Workspace.find(invocation.folder) or not (spare := spare_workspace()).folder.is_dir():
        return invocation
    say(
        f"These are from taps outside any workspace. `meshtui -C {shlex.quote(str(spare.root))}` shows them in the TUI."
    )
    return replace(invocation, folder=spare.root)
