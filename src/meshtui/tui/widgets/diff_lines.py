"""A diff as the lines of a Sheet."""

from typing import NamedTuple

from textual.content import Content

from meshtui.approvals.diffs import Diff
from meshtui.approvals.line_matching import Row, common_length, line_count, rows
from meshtui.text import count, visible
from meshtui.trust.plan import Extent
from meshtui.tui.widgets.background import give_way
from meshtui.tui.widgets.wrapping import Line
from meshtui.workspace.masking import MASK, Masker

_COLOURS = {"-": "error", "+": "success"}


class Limits(NamedTuple):
    """How much of one value or one diff is shown."""

    characters: int = 100_000
    lines: int = 3_000


def marked(masked_text: str, style: str = "") -> Content:
    """One masked line, safe to show, with each mask standing out."""
    content = Content.styled(visible(masked_text).expandtabs(4), style)
    return content.highlight_regex(MASK, style="reverse $text-warning") if MASK in masked_text else content


def remark(text: str, style: str = "italic $text-muted") -> Line:
    return Line(body=Content.styled(text, style))


def within_limits(text: str, limits: Limits) -> tuple[list[str], list[Line]]:
    """The first lines of a text, and a warning about the rest, if there is any."""
    shown = text[: limits.characters].split("\n", limits.lines)[: limits.lines]
    left = len(text) - len("\n".join(shown))
    return shown, [remark(f"⚠ {count(left, 'more character')} not shown.", "bold $text-warning")] if left else []


def diff_lines(diff: Diff, mask: Masker, limits: Limits = Limits()) -> list[Line]:  # noqa: B008 (it is immutable)
    """Takes long for large texts, so call it through `Sheet.prepare`. Comparing stops where the limits are reached."""
    # Masked before it is cut into lines, since a secret may span several.
    before, after = mask.apart(diff.before, diff.after)
    if before == after:
        return [remark("No difference." if diff.before == diff.after else "Only masked text differs.")]
    lines: list[Line] = []
    room = limits.characters
    old_total, new_total = line_count(before), line_count(after)
    width = len(str(max(old_total, new_total))) if diff.is_whole else 0
    old = new = 0
    is_in_hunk = False
    for row in rows(before, after, limits.lines):
        give_way()
        if len(lines) >= limits.lines or room <= 0:
            return [*lines, _cut_short(old_total - old, new_total - new)]
        if isinstance(row, int):
            lines.append(remark(f"{' ' * (width + 1 if width else 0)}  ⋯ {count(row, 'unchanged line')}"))
            old, new, is_in_hunk = old + row, new + row, False
            continue
        number = f"{'' if row.sign not in ' +-' else (old if row.sign == '-' else new) + 1:>{width}} " if width else ""
        starts_hunk = not is_in_hunk and row.sign != " "
        is_in_hunk |= starts_hunk
        lines.append(_line(row, number, room)._replace(starts_hunk=starts_hunk))
        if len(row.text) > room:
            return [*lines, _cut_short(old_total - old, new_total - new)]
        room -= len(row.text) + 1
        old, new = old + (row.sign in " -"), new + (row.sign in " +")
    return lines


def counts(extent: Extent) -> Content:
    return Content.assemble((f"+{extent.added:,}", "$text-success"), " ", (f"−{extent.removed:,}", "$text-error"))


def _cut_short(old_left: int, new_left: int) -> Line:
    rest = f"{count(old_left, 'old line')} and {count(new_left, 'new line')}"
    return remark(f"⚠ The rest of the diff is not shown. It covers {rest}.", "bold $text-warning")


def _line(row: Row, number: str, room: int) -> Line:
    if row.sign not in _COLOURS:
        return Line(Content.styled(f"{number}{row.sign} ", "$text-muted"), marked(row.text[:room], "$text-muted"))
    colour, body = _COLOURS[row.sign], marked(row.text[:room])
    if row.partner is not None:
        own, other = body.plain, visible(row.partner[:room]).expandtabs(4)
        start = common_length(own, other)
        end = len(own) - common_length(own[start:][::-1], other[start:][::-1])
        body = body.stylize_before(f"bold on ${colour} 30%", start, end) if start < end else body
    margin = Content.assemble((number, "$text-muted"), (f"{row.sign} ", f"bold $text-{colour}"))
    return Line(margin, body, f"on ${colour} 12%")
