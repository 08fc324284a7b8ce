"""The command that runs a workspace's tests."""

import shutil
import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import replace

from meshtui.cli.invocation import Invocation
from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, say, show, show_json
from meshtui.errors import UsageError
from meshtui.text import one_line

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.testing.verdict import Verdict

commands = typer.Typer()


@commands.command()
def test(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="A name, a glob or a file; all by default.")
    ] = None,
    update: Annotated[bool, typer.Option("--update", help="Accept new results and contracts.")] = False,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Also write a JUnit report.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run the tests and contracts in .meshtui, strictly."""
    from meshtui.testing.junit import junit_xml
    from meshtui.testing.verdict import Verdict
    from meshtui.workspace.files import write_text

    invocation: Invocation = context.obj
    if invocation.is_one_off:
        raise UsageError("Tests belong to a workspace. Run `meshtui init`, then `meshtui add`.")

    async def work(mesh: "Mesh") -> list[Verdict]:
        suite, verdicts = mesh.tests, []
        if not (chosen := suite.names(names or ())):
            raise UsageError(
                f"There is no test in {suite.folder}, and no contract.\n"
                "  In the TUI, ctrl+] saves an answer as a test. `meshtui contract --update` saves contracts."
            )
        try:
            for number, name in enumerate(chosen, 1):
                _show_progress(f"[{number}/{len(chosen)}] {name}")
                # This stands if Ctrl+C, or the time limit of a CI job, ends the command during the test.
                verdicts.append(Verdict(name, "failed", "It was interrupted.", suite.path(name)))
                try:
                    verdicts[-1] = await suite.run(name, update=update)
                finally:
                    _show_progress("")
                    if not as_json:
                        _show_verdict(verdicts[-1])
        finally:
            if junit:
                write_text(invocation.folder / junit, junit_xml(verdicts, mesh.workspace.root))
        return verdicts

    verdicts = replace(invocation, strict=True).run(work)
    failed = [verdict for verdict in verdicts if verdict.has_failed]
    if as_json:
        show_json([verdict.to_json() for verdict in verdicts])
    else:
        show(f"\n{len(verdicts) - len(failed):,} passed, {len(failed):,} failed")
    sys.stdout.flush()
    if not update and any(verdict.can_accept for verdict in failed):
        say("If a change is meant, `meshtui test --update NAME` accepts it.")
    if failed:
        raise typer.Exit(FAILED)


def _show_progress(text: str) -> None:
    """One line that the next replaces. The cursor goes back to its start, so that a warning overwrites it."""
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        print(one_line(text, width).ljust(width), end="\r", file=sys.stderr, flush=True)


def _show_verdict(verdict: "Verdict") -> None:
    show(f"{'FAILED' if verdict.has_failed else 'passed'}  {one_line(verdict.name)}")
    if verdict.message:
        show(textwrap.indent(verdict.message, "    "))
    sys.stdout.flush()
