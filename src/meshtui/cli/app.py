"""The root command, which gathers the others."""

from pathlib import Path
from typing import Annotated

import typer

from meshtui.cli.commands import (
    ask,
    browse,
    check,
    configure,
    contract,
    doctor,
    grants,
    importing,
    notes,
    plans,
    resources,
    review,
    run,
    screens,
    search_report,
    serve,
    signin,
    tap,
    test,
    traffic,
)
from meshtui.cli.help import Command, Commands
from meshtui.cli.invocation import Invocation
from meshtui.cli.options import TrustFlag
from meshtui.cli.terminal import open_tui
from meshtui.version import __version__

# Plain help, because Rich would double the time that `--help` takes.
app = typer.Typer(
    cls=Commands,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for group in (
    screens,
    configure,
    importing,
    browse,
    run,
    check,
    test,
    resources,
    serve,
    review,
    plans,
    grants,
    notes,
    doctor,
    contract,
    traffic,
    tap,
    signin,
    search_report,
    ask,
):
    for command in group.commands.registered_commands:
        command.cls = Command
    app.add_typer(group.commands)


@app.callback(invoke_without_command=True)
def root(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("-C", metavar="DIR", exists=True, file_okay=False, help="Work as if started in DIR.")
    ] = Path(),
    stdio: Annotated[str | None, typer.Option(metavar="COMMAND", help="Try one stdio server, with no config.")] = None,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="Try one remote server, with no config.")
    ] = None,
    trust: TrustFlag = False,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on whatever official clients would reject.")] = False,
    watch: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="With --stdio or --url: reload when such a file is saved.")
    ] = None,
    record: Annotated[Path | None, typer.Option(metavar="DIR", help="Record each server's answers in DIR.")] = None,
    replay: Annotated[Path | None, typer.Option(metavar="DIR", help="Answer from DIR, and start no server.")] = None,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """A terminal workbench for MCP. With no command, it opens the TUI."""
    if version:
        print(f"meshtui {__version__}")
        raise typer.Exit
    context.obj = Invocation(folder, stdio, url, trust, strict, tuple(watch or ()), record, replay)
    context.call_on_close(context.obj.fail_on_violations)
    context.call_on_close(context.obj.fail_unless_recorded)
    if context.invoked_subcommand is None:
        open_tui(context.obj)
