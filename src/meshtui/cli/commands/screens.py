"""The commands that open the TUI."""

from pathlib import Path
from typing import Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.options import TrustFlag
from meshtui.cli.terminal import open_demo_tui, open_tui

commands = typer.Typer()


@commands.command()
def demo(context: typer.Context) -> None:
    """Open the TUI on a scratch workspace with two sample servers."""
    context.obj.refuse_recordings("demo")
    open_demo_tui(strict=context.obj.strict)


@commands.command("open")
def open_file(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="A Python file. It need not exist yet.")],
    trust: TrustFlag = False,
) -> None:
    """Open the TUI in the editor, on FILE."""
    from msgspec.structs import replace

    invocation: Invocation = context.obj
    open_tui(replace(invocation, trust=trust or invocation.trust), invocation.path(file))
