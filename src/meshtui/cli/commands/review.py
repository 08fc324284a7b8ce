"""Commands for deciding agents' writes, and for reading what was done."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.changes import change_lines, true_diff
from meshtui.cli.commands.plans import approve_plan, say_result
from meshtui.cli.invocation import Invocation
from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, say, show, show_json
from meshtui.errors import UsageError
from meshtui.text import count, one_line
from meshtui.values import JsonObject, pretty

if TYPE_CHECKING:
    from meshtui.approvals.decision import Decision
    from meshtui.mesh import Mesh
    from meshtui.trust.proposal import Proposal

commands = typer.Typer()

Ids = Annotated[list[str], typer.Argument(metavar="ID", help="Several are decided together, or not at all.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Told to the agent.")]


@commands.command()
def proposals(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Include those that no longer wait.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the agents' writes that wait for a decision."""

    async def work(mesh: "Mesh") -> None:
        found = mesh.proposals.everything() if everything else mesh.proposals.pending()
        if as_json:
            show_json([_to_json(mesh, proposal) for proposal in found])
        elif found:
            show("\n\n".join(mesh.mask(_describe(mesh, proposal)) for proposal in found))
        else:
            say("There are no proposals." if everything else "No proposal is waiting.")

    invocation: Invocation = context.obj
    invocation.run(work)


@commands.command()
def approve(
    context: typer.Context,
    ids: Ids,
    args: Annotated[
        str | None, typer.Option("--args", metavar="JSON", help="Arguments to send in place of all of the agent's.")
    ] = None,
    skipped: Annotated[
        list[int] | None, typer.Option("--skip", metavar="STEP", help="With a plan's id: a step to leave out.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Approve proposals or a plan, and wait for the outcome."""
    if any(key.startswith("pl_") for key in ids):
        if len(ids) > 1 or args is not None:
            raise UsageError("A plan is approved by itself, and as it stands. Give its ID alone, with no --args.")
        approve_plan(context.obj, ids[0], skipped or [], as_json=as_json)
        return
    if skipped:
        raise UsageError("--skip names a step of a plan. Skip a waiting proposal with `meshtui skip ID`.")
    if args is None:
        _decide(context.obj, lambda mesh: mesh.proposals.approve_together(ids), "applied", as_json)
        return
    if len(ids) > 1:
        raise UsageError("--args edits one proposal. Give one ID.")
    from meshtui.catalog.arguments import parse_object

    edited = parse_object(args)

    async def approve_edited(mesh: "Mesh") -> list["Decision"]:
        return [await mesh.proposals.approve(ids[0], edited)]

    _decide(context.obj, approve_edited, "applied", as_json)


@commands.command()
def reject(context: typer.Context, ids: Ids, reason: Reason = "", as_json: JsonFlag = False) -> None:
    """Reject proposals."""

    async def reject_all(mesh: "Mesh") -> list["Decision"]:
        if others := mesh.proposals.left_waiting([mesh.proposals.get(key) for key in ids]):
            say(
                f"Unless the snippet catches the rejection, its run ends and {count(others, 'other waiting write')} "
                "will be withdrawn. `meshtui skip` leaves a write out and lets the run go on."
            )
        return await mesh.proposals.reject_together(ids, reason)

    _decide(context.obj, reject_all, "rejected", as_json)


@commands.command()
def skip(context: typer.Context, ids: Ids, reason: Reason = "", as_json: JsonFlag = False) -> None:
    """Leave waiting writes out, and let their run go on."""
    _decide(context.obj, lambda mesh: mesh.proposals.skip(ids, reason), "skipped", as_json)


@commands.command()
def audit(context: typer.Context, as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True) -> None:
    """Print the audit log as JSON Lines, oldest first."""

    async def work(mesh: "Mesh") -> None:
        for entry in mesh.audit.entries():
            show_json(mesh.mask.value(entry.to_json()), lines=True)

    invocation: Invocation = context.obj
    invocation.run(work)


def _decide(
    invocation: Invocation, decide: Callable[["Mesh"], Awaitable[list["Decision"]]], wanted: str, as_json: bool
) -> None:
    async def work(mesh: "Mesh") -> bool:
        decisions = await decide(mesh)
        if as_json:
            show_json([mesh.mask.value(decision.to_json()) for decision in decisions])
        for decision in decisions:
            if decision.proposal.state != wanted:
                say(mesh.mask(_outcome(decision.proposal)))
            elif not as_json:
                show(mesh.mask(_outcome(decision.proposal)))
        for report in {decision.run.run_id: decision.run for decision in decisions if decision.run}.values():
            waiting = [item["id"] for item in report.proposals if item["state"] == "pending"]
            ending = f"It is held again, at {', '.join(waiting)}." if waiting else f"Its status is {report.status}."
            say(f"The agent had left, so this command took over its run {report.run_id}. {ending}")
            say_result(mesh, report)
        return all(decision.proposal.state == wanted for decision in decisions)

    if not invocation.run(work):
        raise typer.Exit(FAILED)


def _to_json(mesh: "Mesh", proposal: "Proposal") -> JsonObject:
    diff = true_diff(mesh, proposal)
    masked: JsonObject = mesh.mask.value(proposal.to_json())
    return masked | ({} if diff is None else {"diff": diff})


def _outcome(proposal: "Proposal") -> str:
    return f"{proposal.id}  {proposal.state}  {proposal.request.name}" + (
        f": {proposal.outcome}" if proposal.outcome else ""
    )


def _describe(mesh: "Mesh", proposal: "Proposal") -> str:
    """Arguments are shown whole, as JSON, so that none can hide a part of itself or pass for another line."""
    request = proposal.request
    name = f"note on {request.name}" if proposal.is_note else request.name
    masked = mesh.mask.value(request.arguments)
    details = {
        "run": f"{proposal.run_id} (`meshtui plan {proposal.run_id}` shows all that it would write)"
        if proposal.run_id and proposal.state == "pending"
        else "",
        "reason": one_line(mesh.mask(request.reason), 500),
        "held because": request.held_because,
        "meets": request.rule,
        "note": request.doubt,
        "outcome": one_line(mesh.mask(proposal.outcome or ""), 500),
        "arguments" if masked == request.arguments else "arguments (••• masks a secret)": pretty(masked),
        "edited to": "" if proposal.edited is None else pretty(mesh.mask.value(proposal.edited)),
    }
    lines = [f"{label}: {text}".replace("\n", "\n  ") for label, text in details.items() if text]
    lines += change_lines(mesh, proposal)
    return "\n  ".join([f"{proposal.id}  {proposal.state}  {one_line(name)}  from {proposal.agent}", *lines])
