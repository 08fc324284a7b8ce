"""Putting questions to a model that has the gateway's tools."""

import sys
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.output import WAITING, say, show_json
from meshtui.errors import UsageError
from meshtui.text import clip, count, one_line, visible

if TYPE_CHECKING:
    from meshtui.assistant.transcript import Entry
    from meshtui.mesh import Mesh

commands = typer.Typer()


@commands.command()
def ask(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar="QUESTION", show_default=False)] = None,
    batch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Ask each line by itself, with writes off. Resumes.")
    ] = None,
    wait: Annotated[
        bool | None, typer.Option(help="Wait for a held write to be decided. The default in a terminal.")
    ] = None,
) -> None:
    """Ask a model, which works through the gateway's tools."""
    invocation: Invocation = context.obj
    question = " ".join(words or ()).strip()
    if bool(question) == (batch is not None):
        raise UsageError('Give a question, as in `meshtui ask "What is open?"`, or else --batch FILE.')
    if batch is not None:
        invocation.run(lambda mesh: _ask_all(mesh, invocation.folder / batch))
    elif not invocation.run(lambda mesh: _ask_one(mesh, question, sys.stderr.isatty() if wait is None else wait)):
        raise typer.Exit(WAITING)


async def _ask_one(mesh: "Mesh", question: str, wait: bool) -> bool:
    """Whether nothing is left waiting."""
    from meshtui.assistant.conversation import Conversation
    from meshtui.assistant.settings import resolve
    from meshtui.assistant.wording import tokens_of

    endpoint = resolve(mesh)
    mesh.start_background()
    printer = _Printer(mesh)
    conversation = Conversation(mesh, on_change=printer.show)
    try:
        await conversation.ask(endpoint, question)
        while runs := conversation.transcript.unfinished:
            printer.end_line()
            held = [item.id for run_id in runs for item in mesh.proposals.of_run(run_id) if item.state == "pending"]
            if held:
                say(f"Waiting for review. Decide in the Review tab, or with: meshtui approve {' '.join(held)}")
                if not wait:
                    return False
            await conversation.wait_for_a_run()
            await conversation.go_on(endpoint)
    finally:
        printer.end_line()
    say(tokens_of(conversation.transcript))
    return True


async def _ask_all(mesh: "Mesh", path: Path) -> None:
    from meshtui.assistant.batch import Batch
    from meshtui.assistant.settings import resolve

    batch = Batch(mesh, resolve(mesh), path)
    mesh.start_background()
    say(f"{len(batch.remaining()):,} of {count(len(batch.questions), 'question')} to go; see {batch.answers_file}.")
    async for record in batch.run():
        show_json(record, lines=True)


class _Printer:
    """The model's text goes to stdout as it comes. Its thinking and its calls go to stderr."""

    def __init__(self, mesh: "Mesh") -> None:
        self._mask = mesh.mask
        self._entry: Entry | None = None
        self._printed = 0

    def show(self, entry: "Entry") -> None:
        from meshtui.assistant.wording import SIGNS, outcome_of, subject_of

        is_new = entry is not self._entry
        if is_new:
            self.end_line()
            self._entry = entry
        if entry.kind in ("text", "thinking"):
            stream = sys.stdout if entry.kind == "text" else sys.stderr
            print(visible(self._mask(entry.text[self._printed :]), keep_spaces=True), end="", file=stream, flush=True)
            self._printed = len(entry.text)
        elif entry.kind == "notice":
            say(entry.text)
        elif entry.kind == "call" and is_new:
            heading = one_line(self._mask(f"> {entry.tool} {subject_of(entry)}"))
            say(f"{heading}\n{indent(self._mask(entry.code or ''), '    ')}".rstrip())
        elif entry.kind == "call":
            outcome = clip(self._mask(outcome_of(entry)), 600)
            say(f"  {SIGNS[entry.state]} {entry.state}\n{indent(outcome, '    ')}".rstrip())

    def end_line(self) -> None:
        if self._entry and self._printed:
            print(file=sys.stdout if self._entry.kind == "text" else sys.stderr, flush=True)
        self._printed = 0
