"""A proposal in words and lines: who asks, why, and exactly what for."""

import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct
from textual.content import Content

from meshtui.approvals.decision import Decision, PlanDecision
from meshtui.approvals.diffs import Diff, diffs_of, extent_of, keys_in_diff, mask_warning, true_diffs, why_unknown
from meshtui.runs.records import RunReport
from meshtui.text import clip, count, one_line
from meshtui.trust.proposal import Proposal, State
from meshtui.tui.widgets.background import give_way
from meshtui.tui.widgets.diff_lines import Limits, counts, diff_lines, marked, remark, within_limits
from meshtui.tui.widgets.time_format import age, span
from meshtui.tui.widgets.wrapping import Line
from meshtui.values import Json, JsonObject, compact
from meshtui.workspace.masking import MASK, Masker

SIGNS: dict[State, tuple[str, str]] = {
    "pending": ("●", "$text-warning"),
    "approved": ("◌", "$text-primary"),
    "running": ("◌", "$text-primary"),
    "applied": ("✓", "$text-success"),
    "failed": ("!", "$text-error"),
    "unknown": ("?", "$text-warning"),
    "rejected": ("✗", "$text-error"),
    "skipped": ("»", "$text-muted"),
    "expired": ("-", "$text-muted"),
    "stale": ("-", "$text-muted"),
    "withdrawn": ("-", "$text-muted"),
}
UNDONE = ("↶", "$text-muted")
MAX_VALUES = 1_000
TOTAL = Limits(characters=500_000, lines=12_000)
"""How much is shown of all of a proposal's values and diffs together."""
_MAX_LABEL = 1_000
_LABEL_WIDTH = 20
_PLAIN_KEY = re.compile(r"[A-Za-z_$][\w$-]*", re.ASCII)
TAKEOVER = "The agent has left. Once you decide, the rest of its snippet runs here, still as the agent."


class _InDiff(Struct, frozen=True):
    """Takes the place of a text that a diff shows in full."""

    side: str


def subject(proposal: Proposal) -> str:
    return f"a note on {proposal.request.name}" if proposal.is_note else proposal.request.name


def outcome_of(decisions: list[Decision]) -> str:
    """What to tell the person after deciding."""
    proposals = [decision.proposal for decision in decisions]
    if len(proposals) == 1:
        text = f"{proposals[0].state.capitalize()}: {subject(proposals[0])}. {proposals[0].outcome or ''}".strip()
    else:
        text = _tally(proposal.state for proposal in proposals)
    if run := next((decision.run for decision in reversed(decisions) if decision.run), None):
        text += f"\nThe agent had left, so its run was taken over here. It {_ending(run, 'is held again')}."
    return text


def outcome_of_plan(decision: PlanDecision) -> str:
    text = _tally(item["state"] for item in decision.steps_done)
    if decision.difference:
        text += f" The plan lapsed: {decision.difference}."
    ending = _ending(decision.run, "waits for you again")
    return f"{text} The run {'was taken over here, and ' if decision.took_over else ''}{ending}."


def describe(
    proposal: Proposal,
    mask: Masker,
    *,
    agent_has_left: bool = False,
    with_reason: bool = True,
    is_undone: bool = False,
    result: str = "",
) -> list[Line]:
    """Takes long for a large proposal, so call it through `Sheet.prepare`."""
    request = proposal.request
    lines = list(_standing(proposal, mask, is_undone))
    if result:
        lines.append(Line(Content.styled("→ ", "$text-muted"), marked(one_line(mask(result), 400))))
    if agent_has_left:
        lines.append(_warning(TAKEOVER))
    if request.held_because and proposal.state == "pending":
        lines.append(_warning(f"Held because {mask(request.held_because)}."))
        if request.follows_lapse:
            lines.append(remark("To let such calls through for the rest of this run, give a grant."))
    if rules := "; ".join(filter(None, (request.rule and f"it meets {request.rule}", request.doubt))):
        lines.append(remark(one_line(mask(f"{rules[0].upper()}{rules[1:]}."), 1000)))
    if (arguments := mask.value(proposal.arguments)) != proposal.arguments:
        lines.append(_warning(f"{MASK} masks a secret. The call carries its real value."))
    if with_reason and (reason := one_line(mask(request.reason), len(request.reason) * 10)):
        lines += _block("Why  ", reason, Limits(), "italic")
    lines += [Line()] if lines else []
    in_diff = [mask(key) for key in keys_in_diff(proposal) if key in proposal.arguments]
    leaves = (
        iter(()) if proposal.is_note else _leaves({key: arguments[key] for key in arguments if key not in in_diff}, "")
    )
    values, changes = list(islice(leaves, MAX_VALUES)), diffs_of(proposal)
    replaced = _replaced(proposal, mask) if proposal.edited is not None else []
    limits = _fair_limits([*values, *replaced], changes)
    diffs = [(diff, diff_lines(diff, mask, limits)) for diff in changes]
    in_full = {
        mask(text): _InDiff(side)
        for diff, shown in diffs
        if all(line.margin for line in shown)
        for side, text in (("old", diff.before), ("new", diff.after))
    }
    values = [(label, in_full.get(value, value) if _is_text(value) else value) for label, value in values]
    short = [(label, value) for label, value in values if not _is_text(value)]
    lines += _table(short, limits) if values or in_diff or proposal.is_note else [remark("No arguments.")]
    lines += _about_previous(proposal, in_diff, mask)
    for diff, shown in diffs:
        is_named_above = len(diffs) == 1 and diff.is_whole
        lines += shown if is_named_above else [*_heading(clip(mask(diff.title), _MAX_LABEL), lines), *shown]
    for label, value in values:
        if _is_text(value):
            lines += _heading(f"{label}, {count(value.count(chr(10)) + (value[-1] != chr(10)), 'line')}", lines)
            lines += _block("│ ", value, limits, every_line=True)
    if left_out := sum(1 for _ in leaves):
        lines.append(_warning(f"{count(left_out, 'more value')} not shown."))
    if proposal.edited is not None:
        lines += [*_heading("Edited. The agent had asked for", lines), *_table(replaced, limits)]
    return lines


def facts(proposal: Proposal) -> str:
    """The id and the age or expiry, for the foot of the pane."""
    if proposal.state != "pending":
        return f"{proposal.id} · asked {age(proposal.created_at)} ago"
    return f"{proposal.id} · expires in {span(proposal.expires_at - time.time())}"


def badge(proposal: Proposal) -> Content:
    request = proposal.request
    if request.secret or request.destructive:
        return Content.styled("secret" if request.secret else "destructive", "bold $text-error")
    return Content.styled("note" if proposal.is_note else "write", "$text-warning")


def _tally(states: Iterable[str]) -> str:
    return ", ".join(f"{number} {state}" for state, number in Counter(states).items()) + "."


def _ending(run: RunReport, when_held: str) -> str:
    return when_held if run.status == "pending" else f"{run.status}{f': {run.error}' if run.error else ''}"


def _fair_limits(values: list[tuple[str, Json]], diffs: list[Diff]) -> Limits:
    """Limits for each value and diff that keep all of them within `TOTAL`. Only the longest are cut."""
    texts = [value if isinstance(value, str) else _as_json(value) for _, value in values]
    texts += [f"{diff.before}\n{diff.after}" for diff in diffs]
    return Limits(
        _fair_share([len(text) for text in texts], TOTAL.characters, Limits().characters),
        _fair_share([text.count("\n") + 1 for text in texts], TOTAL.lines, Limits().lines),
    )


def _fair_share(sizes: list[int], total: int, most: int) -> int:
    for place, size in enumerate(sorted(min(size, most) for size in sizes)):
        if size > (share := total // (len(sizes) - place)):
            return share
        total -= size
    return most


def _as_json(value: Json) -> str:
    """A long list is encoded in parts, because the encoder lets no other thread run until it returns."""
    if not isinstance(value, list):
        return compact(value)
    parts = (compact(value[start : start + 10_000])[1:-1] for start in range(0, len(value), 10_000))
    return f"[{','.join(parts)}]"


def _about_previous(proposal: Proposal, in_diff: list[str], mask: Masker) -> list[Line]:
    """Where the previous content came from and how much of it changes, or why that is not known."""
    preview = proposal.preview
    if why := why_unknown(proposal):
        return [_warning(mask(why)) if preview or proposal.request.destructive else remark(why)]
    if preview is None or (extent := extent_of(true_diffs(preview, proposal.arguments), give_way)) is None:
        return []
    source = (
        f"{preview.source} finds nothing there yet" if preview.standing == "missing" else f"before: {preview.source}"
    )
    keys, origin = (marked(one_line(text), "$text-muted") for text in (", ".join(in_diff), mask(source)))
    lines = [Line(body=Content.assemble(keys, "  ", counts(extent), (" · ", "$text-muted"), origin))]
    if warning := mask_warning(proposal):
        lines.append(_warning(warning))
    if extent.is_large_removal:
        lines.append(_warning(f"It removes {extent.removed - extent.added:,} of {count(extent.before, 'line')}."))
    return lines


def _standing(proposal: Proposal, mask: Masker, is_undone: bool) -> Iterator[Line]:
    if proposal.state != "pending":
        sign, colour = UNDONE if is_undone else SIGNS[proposal.state]
        verb = "" if proposal.state in ("rejected", "skipped", "approved") else ", approved"
        who = f"{verb} by {proposal.decided_by}" if proposal.decided_by else ""
        state = f"Undone. It had been {proposal.state}" if is_undone else proposal.state.capitalize()
        text = one_line(mask(f"{state}{who}. {proposal.outcome or ''}"), 4000)
        yield Line(Content.styled(f"{sign} ", f"bold {colour}"), marked(text, colour), "on $foreground 6%")


def _warning(text: str) -> Line:
    return Line(Content.styled("⚠ ", "bold $text-warning"), marked(one_line(text, 1000), "$text-warning"))


def _heading(text: str, earlier: list[Line]) -> list[Line]:
    gap = [Line()] if earlier and earlier[-1] != Line() else []
    return [*gap, Line(body=marked(one_line(text, len(text) * 10), "bold $text-primary"))]


def _block(margin: str, text: str, limits: Limits, style: str = "", *, every_line: bool = False) -> list[Line]:
    shown, warning = within_limits(text.removesuffix("\n"), limits)
    first, later = (
        Content.styled(part, "$text-muted") for part in (margin, margin if every_line else " " * len(margin))
    )
    lines: list[Line] = []
    for line in shown:
        give_way()
        lines.append(Line(later if lines else first, marked(line, style)))
    return lines + warning


def _table(values: list[tuple[str, Json]], limits: Limits) -> list[Line]:
    width = max((len(label) for label, _ in values if len(label) <= _LABEL_WIDTH), default=0)
    lines: list[Line] = []
    for label, value in values:
        if len(label) > _LABEL_WIDTH or not label.isascii():
            lines.append(Line(body=marked(label, "$text-muted")))
            label = ""
        if isinstance(value, _InDiff):
            text, style = f"the {value.side} text below", "italic $text-muted"
        elif isinstance(value, str):
            text, style = f'"{value}"', "$syntax-string"
        else:
            text, style = _as_json(value), "$syntax-number"
        lines += _block(f"{label:<{width}}  ", text, limits, style)
    return lines


def _is_text(value: Json) -> bool:
    return isinstance(value, str) and "\n" in value


def _leaves(value: Json, label: str) -> Iterator[tuple[str, Json]]:
    """Every value with its path. A list that holds only numbers and one-line strings counts as one value."""
    give_way()
    if isinstance(value, dict) and (value or not label):
        for key, item in value.items():
            key = clip(key, _MAX_LABEL)
            name = key if _PLAIN_KEY.fullmatch(key) else ascii(key) if not key.isprintable() else compact(key)
            yield from _leaves(item, f"{label}.{name}" if label else name)
    elif isinstance(value, list) and (any(isinstance(item, dict | list) or _is_text(item) for item in value)):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{label}[{index}]")
    else:
        yield clip(label, _MAX_LABEL), value


def _replaced(proposal: Proposal, mask: Masker) -> list[tuple[str, Json]]:
    asked = proposal.request.arguments
    changed: JsonObject = {key: item for key, item in asked.items() if proposal.arguments.get(key, ...) != item}
    return list(islice(_leaves(mask.value(changed), ""), MAX_VALUES))
