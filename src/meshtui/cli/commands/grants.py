"""Commands for grants, and for asking what the rules would do with a call."""

from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.options import JsonArguments, JsonFlag, Pairs
from meshtui.cli.output import say, show, show_json, show_table
from meshtui.errors import ArgumentError, UsageError
from meshtui.text import count

if TYPE_CHECKING:
    from meshtui.mesh import Mesh

commands = typer.Typer()


@commands.command()
def grant(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="SERVER.TOOL")],
    conditions: Annotated[
        list[str] | None,
        typer.Option(
            "--when", metavar="ARG.MATCHER=VALUE", help="A condition, such as path.under=docs. All must hold."
        ),
    ] = None,
    span: Annotated[str | None, typer.Option("--for", metavar="TIME", help="Ends after 90s, 20m, 1h or 2d.")] = None,
    calls: Annotated[int | None, typer.Option(metavar="N", help="Ends after N calls.")] = None,
    run_id: Annotated[
        str | None, typer.Option("--run", metavar="RUN_ID", help="Covers only this run, and ends with it.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Let agents call a tool without asking, for a time, a number of calls or one run."""
    from meshtui.trust.grant import Term, parse_seconds
    from meshtui.trust.rules.spelling import parse_when

    if span is None and calls is None and run_id is None:
        raise UsageError("A grant must end. Give --for 1h, --calls N or --run RUN_ID.")
    term = Term(None if span is None else parse_seconds(span), calls, run_id)

    async def work(mesh: "Mesh") -> None:
        found = await mesh.tools.look_up(name, patience=None)
        if len(found) != 1 or "." not in name:
            raise UsageError("A grant is for one tool. Name it as SERVER.TOOL.")
        tool = await mesh.calls.live_tool(found[0].server, found[0].wire_name)
        given = await mesh.grants.give(tool, parse_when(tool, conditions or ()), term)
        if as_json:
            show_json(mesh.mask.value(given.to_json()))
        else:
            show(mesh.mask(f"{given.id}  {given.scope}  for {term}"))
        waiting = [item for item in mesh.proposals.pending() if item.request.name == tool.name]
        if waiting:
            say(f"It covers calls from now on. Still waiting for you: {count(len(waiting), 'earlier call')} of it.")

    context.obj.run(work)


@commands.command()
def grants(context: typer.Context, as_json: JsonFlag = False) -> None:
    """List the grants that have not ended."""

    async def work(mesh: "Mesh") -> None:
        live = mesh.grants.live()
        if as_json:
            show_json([mesh.mask.value(item.to_json()) for item in live])
        elif live:
            show_table([(item.id, item.standing, mesh.mask(item.scope)) for item in live])
        else:
            say("No grant is live.")

    context.obj.run(work)


@commands.command()
def revoke(
    context: typer.Context, grant_id: Annotated[str, typer.Argument(metavar="ID")], as_json: JsonFlag = False
) -> None:
    """End a grant now."""

    async def work(mesh: "Mesh") -> None:
        ended = await mesh.grants.revoke(grant_id)
        if as_json:
            show_json(mesh.mask.value(ended.to_json()))
        else:
            show(f"{ended.id}  revoked after {count(ended.used, 'call')}")

    context.obj.run(work)


@commands.command()
def explain(
    context: typer.Context,
    server: str,
    tool: str,
    pairs: Pairs = None,
    args: JsonArguments = None,
    as_json: JsonFlag = False,
) -> None:
    """Say what an agent's call would meet, and why. The call is not sent."""
    from meshtui.catalog.arguments import bind, given_arguments, parse_object, parse_pairs
    from meshtui.catalog.validation import check_arguments

    given = {} if args is None else parse_object(args)

    async def work(mesh: "Mesh") -> None:
        live = await mesh.calls.live_tool(mesh.tools.server_id(server), tool)
        arguments = bind(live, [given_arguments(live, [given], {}) | parse_pairs(live, pairs or ())], {})
        answer = await mesh.grants.explain(live, arguments)
        because = mesh.mask(answer.because)
        show_json({"action": answer.action, "because": because}) if as_json else show(f"{answer.action}: {because}")
        try:
            check_arguments(live, arguments)
        except ArgumentError as error:
            say(mesh.mask(f"As they stand, these arguments would not get as far as the rules. {error}"))

    context.obj.run(work)
