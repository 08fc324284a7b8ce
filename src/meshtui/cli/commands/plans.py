"""Commands for a whole run: seeing and approving its plan, and undoing its writes."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.changes import change_lines, diff_body, true_diff
from meshtui.cli.invocation import Invocation
from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, WAITING, say, show, show_json
from meshtui.errors import UsageError
from meshtui.text import clip, count, one_line
from meshtui.values import JsonObject, compact, pretty

if TYPE_CHECKING:
    from meshtui.approvals.decision import PlanDecision, Reversal
    from meshtui.mesh import Mesh
    from meshtui.runs.records import RunReport
    from meshtui.trust.plan import Plan

commands = typer.Typer()


@commands.command("plan")
def show_plan(
    context: typer.Context,
    key: Annotated[
        str | None,
        typer.Argument(metavar="RUN_ID", help="A held run, or a plan to show again. Not needed if only one run waits."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show every write that a held run would make, and send none."""

    async def work(mesh: "Mesh") -> None:
        given = _only_waiting_run(mesh) if key is None else key
        run_id = (mesh.proposals.get(given).run_id or given) if given.startswith("p_") else given
        plan = mesh.plans.get_open(given) if given.startswith("pl_") else await mesh.plans.make(run_id)
        show_json(_plan_json(mesh, plan)) if as_json else _show_plan(mesh, plan)

    invocation: Invocation = context.obj
    invocation.run(work)


@commands.command()
def undo(
    context: typer.Context,
    key: Annotated[str, typer.Argument(metavar="RUN_OR_PROPOSAL_ID")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Put back what a run's writes, or one write, replaced."""

    async def prepare(mesh: "Mesh") -> list["Reversal"]:
        reversals = await mesh.undo.prepare(key)
        for reversal in reversals:
            (say if as_json else show)(_describe(mesh, reversal, with_diff=True))
        return await finish(mesh, reversals) if yes or not _ready(reversals) or not sys.stdin.isatty() else reversals

    async def finish(mesh: "Mesh", reversals: list["Reversal"]) -> list["Reversal"]:
        if yes and _ready(reversals):
            planned, reversals = reversals, await mesh.undo.apply(reversals)
            for before, after in zip(planned, reversals, strict=True):
                if before.state != after.state == "left":
                    say(_describe(mesh, after, with_diff=False))
        if as_json:
            show_json([mesh.mask.value(reversal.to_json()) for reversal in reversals])
        return reversals

    invocation: Invocation = context.obj
    reversals = invocation.run(prepare)
    if not yes and _ready(reversals) and sys.stdin.isatty():
        # Asked with no Mesh open, so that an interrupt ends the question as it would in any other command.
        yes = typer.confirm(f"Undo {count(_ready(reversals), 'write')}?", err=True)
        reversals = invocation.run(lambda mesh: finish(mesh, reversals))
    states = [reversal.state for reversal in reversals]
    if "ready" in states:
        say("Nothing was changed. Add --yes to undo it.")
    else:
        rest = f" {states.count('left'):,} could not be undone." if "left" in states else ""
        say(f"Undid {count(states.count('undone'), 'write')}.{rest}")
    if {"ready", "left"} & set(states):
        raise typer.Exit(FAILED)


def approve_plan(invocation: Invocation, plan_id: str, skipped: list[int], *, as_json: bool) -> None:
    async def work(mesh: "Mesh") -> "PlanDecision":
        decision = await mesh.plans.approve(plan_id, skipped)
        report = decision.run
        if as_json:
            show_json(mesh.mask.value(decision.to_json()))
        for item in () if as_json else decision.steps_done:
            show(
                mesh.mask(
                    f"{item['id']}  {item['state']}  {item['server']}.{item['tool']}  {item.get('target', '')}".strip()
                )
            )
        if decision.difference:
            say(mesh.mask(f"The plan lapsed: {decision.difference}."))
        took_over = "The agent had left, so this command took over its run. " if decision.took_over else ""
        held = f"is held again. See what is left with `meshtui plan {report.run_id}`"
        say(f"{took_over}{report.run_id} {held if report.status == 'pending' else report.status}.")
        say_result(mesh, report)
        return decision

    status = invocation.run(work).run.status
    if status != "completed":
        raise typer.Exit(WAITING if status in ("pending", "running") else FAILED)


def say_result(mesh: "Mesh", report: "RunReport") -> None:
    if report.error:
        say(mesh.mask(f"  {report.error}"))
    elif report.result is not None:
        say(f"  result: {clip(compact(mesh.mask.value(report.result)), 2000)}")


def _only_waiting_run(mesh: "Mesh") -> str:
    run_ids = {proposal.run_id for proposal in mesh.proposals.pending() if proposal.run_id}
    if not run_ids:
        raise UsageError("No run is waiting, so there is nothing to plan.")
    if len(run_ids) > 1:
        raise UsageError(f"{len(run_ids):,} runs are waiting. Give the id of one, which `meshtui proposals` shows.")
    return run_ids.pop()


def _plan_json(mesh: "Mesh", plan: "Plan") -> JsonObject:
    steps = []
    for number in range(1, plan.step_count + 1):
        shown = mesh.plans.shown(plan, number)
        names = {"step": number, "server": shown.request.server, "tool": shown.request.tool}
        skip = {"skipped": True} if shown.state == "skipped" else {}
        steps.append({**names, "arguments": mesh.mask.value(shown.arguments), "diff": true_diff(mesh, shown), **skip})
    stopped = plan.stopped and mesh.mask(plan.stopped)
    return {"id": plan.id, "runId": plan.run_id, "complete": stopped is None, "stopped": stopped, "steps": steps}


def _show_plan(mesh: "Mesh", plan: "Plan") -> None:
    from meshtui.approvals.diffs import keys_in_diff

    record = mesh.history.record(plan.run_id)
    show(f"{plan.id}  {record.agent} plans {count(plan.step_count, 'write')} in {plan.run_id}")
    if reason := one_line(mesh.mask(record.request.reason), 500):
        show(f"  reason: {reason}")
    for step in mesh.plans.steps(plan):
        shown = mesh.plans.shown(plan, step.number)
        mark = "  (skipped)" if step.skip is not None else "  (stale: its target has changed)" * (step.note == "stale")
        in_diff = keys_in_diff(shown)
        arguments = {key: value for key, value in shown.arguments.items() if key not in in_diff}
        lines = [*f"arguments: {pretty(mesh.mask.value(arguments))}".split("\n"), *change_lines(mesh, shown)]
        show("\n  ".join([f"\n{step.number}. {one_line(step.name)}  {step.target}{mark}", *lines]))
    if plan.stopped:
        show(f"\nMore writes may follow, and will be asked for. {one_line(mesh.mask(plan.stopped), 1000)}")
    if plan.step_count:
        say(f"\nNothing has been sent. Approve it with `meshtui approve {plan.id}`, and --skip STEP to leave one out.")


def _describe(mesh: "Mesh", reversal: "Reversal", *, with_diff: bool) -> str:
    from meshtui.approvals.diffs import unified

    verb = {"ready": "delete" if reversal.deletes else "restore"}.get(reversal.state, reversal.state)
    line = one_line(mesh.mask(f"{verb}  {reversal.name}  {reversal.target}{reversal.why and ': '}{reversal.why}"), 800)
    diff = unified(reversal.diffs, mesh.mask) if with_diff else None
    return "\n".join([line, *(diff_body(diff) if diff else ())])


def _ready(reversals: list["Reversal"]) -> int:
    return sum(reversal.state == "ready" for reversal in reversals)
