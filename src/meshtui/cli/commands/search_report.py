"""The decision log, and learning from it."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.options import JsonFlag
from meshtui.cli.output import say, show, show_json
from meshtui.text import one_line

if TYPE_CHECKING:
    from meshtui.mesh.search_report import Labelled, Trial

commands = typer.Typer()


@commands.command("search-report")
def search_report(
    context: typer.Context,
    learning: Annotated[
        bool, typer.Option("--learn", help="Fit a ranking hint, and keep it if it wins on held-out searches.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """List the logged searches, each with what came next."""
    from meshtui.mesh.search_report import LEAST_QUERIES, study_searches

    with context.obj.workspace() as workspace:
        labelled, trial = study_searches(workspace, learning=learning)
    if as_json:
        show_json([item.to_json() for item in labelled])
    else:
        for item in labelled:
            show(_line(item))
    labels = Counter(item.label for item in labelled)
    say(
        ", ".join(f"{label}: {number:,}" for label, number in labels.most_common())
        or "No search is logged. Set log = true under [search] in the config."
    )
    if trial:
        say(_verdict(trial))
    elif learning:
        say(f"Nothing was learned. That takes {LEAST_QUERIES} different searches that led to a tool.")


def _line(item: "Labelled") -> str:
    search = item.search
    chosen = f"  -> {item.tool}" if item.tool else ""
    place = f" (rank {item.rank})" if item.rank else ""
    asked = f"{search.agent or 'person'}: {one_line(search.query, 80)}"
    lines = [f"{item.label:<15}{search.confidence:<7}{asked}{chosen}{place}"]
    if search.request:
        lines.append(f"for: {one_line(search.request, 160)}")
    seconds: dict[tuple[str, str], list[float]] = {}
    for call in item.calls:
        seconds.setdefault((call["tool"], call["status"]), []).append(call["seconds"] or 0)
    for (tool, status), times in seconds.items():
        took = "" if status == "held" else f" in {sum(times) * 1000:,.0f} ms"
        lines.append(f"{one_line(tool, 160)}: {len(times):,} {status}{took}")
    return f"\n{'':<22}".join(lines)


def _verdict(trial: "Trial") -> str:
    return (
        f"Fitted on {trial.fitted_on:,} searches. On {trial.held_out:,} held out, MRR went from {trial.before:.3f} "
        f"to {trial.after:.3f}. {'The hint is kept.' if trial.wins else 'That is no clear win, so no hint is in use.'}"
    )
