"""A diff as the lines of a Sheet."""

import itertools
import re

from textual.content import Content

from meshtui.approvals.diffs import Diff
from meshtui.text import count, visible
from meshtui.tui.widgets.sheet import Line
from meshtui.workspace.masking import MASK, Masker

MAX_CHARACTERS = 100_000
MAX_LINES = 3_000
_COLOURS = {"-": "error", "+": "success"}
_HUNK = re.compile(r"@@ -(\d+)")


def marked(masked_text: str, style: str = "") -> Content:
    """One masked line, safe to show, with each mask standing out."""
    content = Content.styled(visible(masked_text).expandtabs(4), style)
    return content.highlight_regex(MASK, style="reverse $text-warning") if MASK in masked_text else content


def remark(text: str, style: str = "italic $text-muted") -> Line:
    return Line(body=Content.styled(text, style))


def within_limits(lines: list[str]) -> tuple[list[str], list[Line]]:
    """As many of the lines as a screen can hold, and a warning about the rest, if there is any."""
    text = "\n".join(lines)
    shown = text[:MAX_CHARACTERS].split("\n")[:MAX_LINES]
    left = len(text) - len("\n".join(shown))
    return shown, [remark(f"⚠ {count(left, 'more character')} not shown.", "bold $text-warning")] if left else []


def diff_lines(diff: Diff, mask: Masker) -> list[Line]:
    # Masked before it is cut into lines, since a secret may span several.
    masked = Diff(diff.title, mask(diff.before), mask(diff.after))
    if not (hunks := masked.lines()):
        return [remark("No difference." if diff.before == diff.after else "Only masked text differs.")]
    shown, warning = within_limits(hunks)
    blocks = [(sign, [text[1:] for text in group]) for sign, group in itertools.groupby(shown, lambda text: text[:1])]
    lines, reached = [], 0
    for place, (sign, texts) in enumerate(blocks):
        if sign == "@":
            start = max(int(found[1]) - 1, 0) if (found := _HUNK.match(f"@{texts[0]}")) else 0
            lines += _unchanged(start - reached)
            reached = start
            continue
        reached += len(texts) * (sign != "+")
        other_sign, others = blocks[min(place + (1 if sign == "-" else -1), len(blocks) - 1)]
        paired = {sign, other_sign} == {"-", "+"} and len(others) == len(texts)
        lines += [_line(sign, text, others[number] if paired else None) for number, text in enumerate(texts)]
    return lines + (warning or _unchanged(masked.before.count("\n") + bool(masked.before) - reached))


def _unchanged(number: int) -> list[Line]:
    return [remark(f"  ⋯ {count(number, 'unchanged line')}")] if number > 0 else []


def _common_start(first: str, second: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, first, second)))


def _line(sign: str, text: str, partner: str | None) -> Line:
    if sign not in _COLOURS:
        return Line(Content("  "), marked(text, "$text-muted"))
    colour, body = _COLOURS[sign], marked(text)
    if partner is not None:
        own, other = body.plain, marked(partner).plain
        start = _common_start(own, other)
        end = len(own) - _common_start(own[start:][::-1], other[start:][::-1])
        body = body.stylize_before(f"bold on ${colour} 30%", start, end) if start < end else body
    return Line(Content.styled(f"{sign} ", f"bold $text-{colour}"), body, f"on ${colour} 12%")
