"""The commands that call a tool or run a snippet."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.options import JsonArguments, JsonFlag, Pairs
from meshtui.cli.output import FAILED, WAITING, say, show_data, show_json, warn
from meshtui.errors import UsageError
from meshtui.text import clip, count, did_you_mean, visible
from meshtui.values import Json, JsonObject, pretty

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.mesh.calls import Outcome, Progress, Story
    from meshtui.runs.records import RunReport
    from meshtui.servers.media import Media

commands = typer.Typer()

STDERR_LINES = 100
"""Enough to reach the cause in a chained traceback, which ends with the error that wraps it."""

SaveFolder = Annotated[
    Path | None, typer.Option("--save", metavar="DIR", file_okay=False, help="Save images, audio and blobs here.")
]


@commands.command()
def call(
    context: typer.Context,
    server: str,
    tool: str,
    pairs: Pairs = None,
    args: JsonArguments = None,
    args_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same from a file, or - for stdin.")
    ] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Print the tool's whole result.")] = False,
    unchecked: Annotated[bool, typer.Option("--unchecked", help="Send arguments that the schema refuses.")] = False,
    save: SaveFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Call one tool. The schema decides each value's type, and KEY=VALUE wins over JSON."""
    from meshtui.catalog.arguments import given_arguments, parse_object, parse_pairs
    from meshtui.mesh.calls import media_beside, text_beside

    given = parse_object(context.obj.read(args_file)) if args_file else {}
    given |= {} if args is None else parse_object(args)

    def report(progress: "Progress") -> None:
        if sys.stderr.isatty():
            say(str(progress))

    async def work(mesh: "Mesh") -> "Outcome":
        live = await mesh.calls.live_tool(mesh.tools.server_id(server), tool)
        arguments = given_arguments(live, [given], {}) | parse_pairs(live, pairs or (), unchecked=unchecked)
        outcome, story = await mesh.calls.send_with_stderr(live, arguments, report, unchecked=unchecked)
        if story:
            _say_stderr(outcome, story)
        return outcome

    outcome: Outcome = context.obj.run(work)
    result = outcome.checked_result()
    value = result if raw else outcome.checked_value()
    show_json(value) if as_json else _show_value(value)
    beside = [] if raw else media_beside(result)
    if not raw and text_beside(result):
        say("The tool also sent text beside its structuredContent. --raw shows both.")
    if beside and save is None:
        say(f"The tool also sent {count(len(beside), 'file')} beside its structuredContent. --save DIR keeps media.")
    _save_media(value, beside, save)
    if raw and value.get("isError") is True:
        raise typer.Exit(FAILED)


@commands.command()
def run(
    context: typer.Context,
    file: Annotated[Path | None, typer.Argument(help="A file, a saved snippet's name, or - for stdin.")] = None,
    code: Annotated[str | None, typer.Option("-c", metavar="CODE", help="The snippet itself.")] = None,
    inputs: Annotated[list[str] | None, typer.Option("--input", metavar="KEY=VALUE", help="Set a variable.")] = None,
    timeout: Annotated[float | None, typer.Option(metavar="SECONDS", help="The time limit.")] = None,
    agent: Annotated[str | None, typer.Option("--as-agent", metavar="NAME", help="Pass the gate as an agent.")] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Shown to the reviewer.")] = "",
    save: SaveFolder = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a Python snippet in the sandbox."""
    if (file is None) == (code is None):
        raise UsageError("Give one snippet: a FILE, a saved snippet's name, - for stdin, or -c CODE.")
    if agent is not None and context.obj.is_one_off:
        raise UsageError("An agent's writes wait for review in a workspace. Add the server with `meshtui add` first.")
    variables = _variables(inputs or [])
    # An agent's output is masked as a whole, so it cannot be streamed.
    streams = not as_json and agent is None

    def stream(text: str) -> None:
        try:
            print(visible(text, keep_spaces=True), end="", flush=True)
        except BrokenPipeError:
            # The reader has had enough, as `head` does. The run may be between two writes, so it goes on.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    async def work(mesh: "Mesh") -> "RunReport":
        text = context.obj.read(_find_snippet(context.obj, mesh, file)) if file else code or ""
        who = mesh if agent is None else mesh.as_agent(agent)
        started = who.runs.start(
            text, timeout=timeout, inputs=variables, reason=reason, on_output=stream if streams else None
        )
        return await started.outcome()

    report: RunReport = context.obj.run(work)
    if as_json:
        show_json(report.to_json())
    else:
        stream("" if streams else report.output)
        _show_report(report)
    _save_media(report.result, report.media, save)
    if report.status != "completed":
        raise typer.Exit(WAITING if report.status == "pending" else FAILED)


def _say_stderr(outcome: "Outcome", story: "Story") -> None:
    """What the server wrote during a call that failed. The error for a server that exited quotes that itself."""
    lines = [line for entry in story.entries() if entry.source == "stderr" for line in entry.text.splitlines()]
    if lines and "\n  stderr:" not in str(outcome.error):
        rest = "; `meshtui traffic --method stderr` has the start" * (story.is_cut or len(lines) > STDERR_LINES)
        say(f"{outcome.call.server} wrote this to stderr during the call{rest}:")
        for line in lines[-STDERR_LINES:]:
            say(f"  {clip(line.rstrip(), 500)}")


def _show_report(report: "RunReport") -> None:
    _show_value(report.result)
    for warning in report.warnings:
        warn(warning)
    if report.error:
        say(str(report.error))
    for write in report.writes:
        say(f"Write {write['state']}: {write['server']}.{write['tool']}")
    for proposal in report.proposals:
        if proposal["state"] == "pending":
            say(f"{proposal['server']}.{proposal['tool']} waits for approval: meshtui approve {proposal['id']}")


def _show_value(value: Json) -> None:
    if value is not None:
        show_data(value.replace("\r\n", "\n") if isinstance(value, str) else pretty(value))


def _save_media(value: Json, beside: "list[Media]", folder: Path | None) -> None:
    from meshtui.servers.media import media_in, save_media

    for media in [*media_in(value), *beside] if folder else ():
        say(f"Saved {save_media(media, folder or Path())}.")


def _find_snippet(invocation: Invocation, mesh: "Mesh", given: Path) -> Path:
    if str(given) == "-" or ((path := invocation.path(given)).exists() and not path.is_dir()):
        return given
    folder = mesh.workspace.snippets_folder
    saved = {path.stem: path for path in folder.glob("*.py")}
    if (name := str(given).removesuffix(".py")) in saved:
        return saved[name]
    raise UsageError(f"{given} is neither a file nor a snippet in {folder}.{did_you_mean(name, saved)}")


def _variables(pairs: list[str]) -> JsonObject:
    """A value that is JSON is parsed, unless that would lose something, as it would for `007` or `1.10`."""
    from meshtui.catalog.arguments import parse_text
    from meshtui.catalog.names import is_plain_identifier
    from meshtui.catalog.schema import Schema

    variables = {}
    for name, equals, text in (pair.partition("=") for pair in pairs):
        if not (equals and is_plain_identifier(name)):
            raise UsageError(f"--input {name}: write it as KEY=VALUE, with a Python name as the key.")
        variables[name] = parse_text(Schema(True), True, text)
    return variables
