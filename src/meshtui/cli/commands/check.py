"""The commands that check a snippet without running it, and that forget learned result types."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict

from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, say, show, show_json
from meshtui.text import count

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.runs.check.finding import Finding

commands = typer.Typer()


@commands.command()
def check(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file, or - for stdin.")],
    inputs: Annotated[
        list[str] | None, typer.Option("--input", metavar="KEY", help="A variable that `run --input` will set.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check a snippet without calling any tool. Type diagnostics are advice, and do not fail it."""
    code = context.obj.read(file)
    known = {pair.partition("=")[0] for pair in inputs or ()}

    async def work(mesh: "Mesh") -> "list[Finding]":
        return await mesh.editor.check_fully(code, known)

    findings = context.obj.run(work)
    if as_json:
        show_json([asdict(finding) for finding in findings])
    else:
        for finding in findings:
            show(f"{file}:{finding.line}:{finding.column}: {finding.severity}: {finding.kind}: {finding.message}")
        if not findings:
            say("No problems found.")
    if any(finding.severity == "error" for finding in findings):
        raise typer.Exit(FAILED)


@commands.command()
def forget(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(help="A server, or server.tool. With none, everything.")] = None,
) -> None:
    """Forget the result types that were learned from calls."""

    async def work(mesh: "Mesh") -> int:
        forget = mesh.definitions.forget_results
        if name is None or mesh.definitions.is_server(name):
            return await forget(name and mesh.tools.server_id(name))
        return sum([await forget(tool.server, tool.wire_name) for tool in await mesh.tools.look_up(name)])

    say(f"Forgot {count(context.obj.run(work), 'learned result type')}.")
