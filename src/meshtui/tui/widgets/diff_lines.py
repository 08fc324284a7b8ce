"""A diff as the lines of a Sheet."""

from collections.abc import Iterator
from typing import NamedTuple

from textual.content import Content

from meshtui.approvals.diffs import Diff
from meshtui.approvals.line_matching import Change, changes, common_length
from meshtui.text import count, visible
from meshtui.tui.widgets.background import give_way
from meshtui.tui.widgets.wrapping import Line
from meshtui.workspace.masking import MASK, Masker

CONTEXT_LINES = 3
_COLOURS = {"-": "error", "+": "success"}


class Limits(NamedTuple):
    """How much of one value or one diff is shown."""

    characters: int = 100_000
    lines: int = 3_000


class _Row(NamedTuple):
    sign: str
    text: str
    partner: str | None = None
    """The line that this one replaces, or is replaced by."""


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
    before, after = mask(diff.before), mask(diff.after)
    if before == after:
        return [remark("No difference." if diff.before == diff.after else "Only masked text differs.")]
    lines: list[Line] = []
    room = limits.characters
    old_left, new_left = (text.count("\n") + bool(text) for text in (before, after))
    for row in _rows(before, after, limits.lines):
        give_way()
        if len(lines) >= limits.lines or room <= 0:
            return [*lines, _cut_short(old_left, new_left)]
        if isinstance(row, int):
            lines.append(remark(f"  ⋯ {count(row, 'unchanged line')}"))
            old_left, new_left = old_left - row, new_left - row
            continue
        lines.append(_line(row, room))
        if len(row.text) > room:
            return [*lines, _cut_short(old_left, new_left)]
        room -= len(row.text) + 1
        old_left, new_left = old_left - (row.sign != "+"), new_left - (row.sign != "-")
    return lines


def _cut_short(old_left: int, new_left: int) -> Line:
    rest = f"{count(old_left, 'old line')} and {count(new_left, 'new line')}"
    return remark(f"⚠ The rest of the diff is not shown. It covers {rest}.", "bold $text-warning")


def _rows(before: str, after: str, most: int) -> Iterator[_Row | int]:
    """A number stands for that many unchanged lines. No more than `most` rows of one change are sure to be given."""
    for number, change in enumerate(changes(before, after)):
        yield from _context(change, is_first=number == 0)
        removed, added = (text.split("\n", most + 1)[:-1] for text in (change.removed, change.added))
        paired = change.removed.count("\n") == change.added.count("\n")
        for sign, texts, others in (("-", removed, added), ("+", added, removed)):
            yield from (_Row(sign, text, others[place] if paired else None) for place, text in enumerate(texts))


def _context(change: Change, *, is_first: bool) -> Iterator[_Row | int]:
    total = change.kept.count("\n")
    leading = 0 if is_first else min(CONTEXT_LINES, total)
    trailing = min(CONTEXT_LINES, total - leading) if change.removed or change.added else 0
    yield from (_Row(" ", text) for text in change.kept.split("\n", leading)[:-1])
    if skipped := total - leading - trailing:
        yield skipped
    yield from (_Row(" ", text) for text in change.kept.rsplit("\n", trailing + 1)[-trailing - 1 : -1])


def _line(row: _Row, room: int) -> Line:
    if row.sign not in _COLOURS:
        return Line(Content("  "), marked(row.text[:room], "$text-muted"))
    colour, body = _COLOURS[row.sign], marked(row.text[:room])
    if row.partner is not None:
        own, other = body.plain, visible(row.partner[:room]).expandtabs(4)
        start = common_length(own, other)
        end = len(own) - common_length(own[start:][::-1], other[start:][::-1])
        body = body.stylize_before(f"bold on ${colour} 30%", start, end) if start < end else body
    return Line(Content.styled(f"{row.sign} ", f"bold $text-{colour}"), body, f"on ${colour} 12%")
