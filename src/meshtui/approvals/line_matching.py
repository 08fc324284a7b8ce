"""Compares two texts line by line, a window at a time, so that the work grows with how much of the result is read."""

import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

_WINDOWS = (1_024, 4_096, 16_384)
"""In lines. A larger window is tried where a smaller one matches badly. Time and memory grow with its square."""
CONTEXT_LINES = 3
_NO_NEWLINE = "\ud800"
"""Marks the end of a text with no final newline, where the other text has one. No Unicode text holds it."""


class Change(NamedTuple):
    """Lines that stay, and what is removed and added after them. Every line ends with a newline."""

    kept: str
    removed: str
    added: str


class Row(NamedTuple):
    """One line of a diff. Its sign is a space, `-`, `+`, or a backslash for the remark that a newline is missing."""

    sign: str
    text: str
    partner: str | None = None
    """The line that this one replaces, or is replaced by."""


def rows(before: str, after: str, most: int = sys.maxsize - 1) -> Iterator[Row | int]:
    """The changes with their context. A number stands for that many unchanged lines.

    No more than `most` rows of one change are sure to be given.
    """
    for number, change in enumerate(changes(before, after)):
        yield from _context(change, is_first=number == 0)
        removed, added = (text.split("\n", most + 1)[:-1] for text in (change.removed, change.added))
        paired = change.removed.count("\n") == change.added.count("\n")
        for sign, texts, others in (("-", removed, added), ("+", added, removed)):
            for place, text in enumerate(texts):
                yield Row(
                    sign, text.removesuffix(_NO_NEWLINE), others[place].removesuffix(_NO_NEWLINE) if paired else None
                )
                if text.endswith(_NO_NEWLINE):
                    yield Row("\\", " No newline at the end")


def line_count(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def changes(before: str, after: str) -> Iterator[Change]:
    """Every line of both texts, in order. Only the last item may remove and add nothing.

    The result is always true. It is also the shortest possible where the part that differs fits the first window.
    """
    kept: list[str] = []
    ending = _NO_NEWLINE if before and after and before.endswith("\n") != after.endswith("\n") else ""
    for piece in _pieces(*(text if text[-1:] in ("", "\n") else f"{text}{ending}\n" for text in (before, after))):
        kept.append(piece.kept)
        if piece.removed or piece.added:
            yield piece._replace(kept="".join(kept))
            kept = []
    if any(kept):
        yield Change("".join(kept), "", "")


def common_length(first: str, second: str, first_start: int = 0, second_start: int = 0) -> int:
    """How many characters are the same from these places on."""
    length, most, step = 0, min(len(first) - first_start, len(second) - second_start), 4096
    while step and length < most:
        size = min(step, most - length)
        if second.startswith(first[first_start + length : first_start + length + size], second_start + length):
            length += size
        else:
            step = size // 2
    return length


def _context(change: Change, *, is_first: bool) -> Iterator[Row | int]:
    total = change.kept.count("\n")
    leading = 0 if is_first else min(CONTEXT_LINES, total)
    trailing = min(CONTEXT_LINES, total - leading) if change.removed or change.added else 0
    yield from (Row(" ", text) for text in change.kept.split("\n", leading)[:-1])
    if skipped := total - leading - trailing:
        yield skipped
    yield from (Row(" ", text) for text in change.kept.rsplit("\n", trailing + 1)[-trailing - 1 : -1])


def _pieces(old: str, new: str) -> Iterator[Change]:
    """The same as `changes`, but a run of kept lines may come in several pieces."""
    start = old.rfind("\n", 0, common_length(old, new)) + 1
    yield Change(old[:start], "", "")
    old, new = old[start:], new[start:]
    # With a newline before each text, a whole line of the common ending always follows a newline that is common too.
    length = common_length(f"\n{old}"[::-1], f"\n{new}"[::-1])
    ending = f"\n{old}"[len(old) + 1 - length :].partition("\n")[2]
    old, new = old.removesuffix(ending), new.removesuffix(ending)
    old_place = new_place = 0
    while old_place < len(old) and new_place < len(new):
        end = old.rfind("\n", old_place, old_place + common_length(old, new, old_place, new_place)) + 1
        for piece in [Change(old[old_place:end], "", "")] if end else _next_window(old, new, old_place, new_place):
            yield piece
            old_place += len(piece.kept) + len(piece.removed)
            new_place += len(piece.kept) + len(piece.added)
    yield Change("", old[old_place:], new[new_place:])
    yield Change(ending, "", "")


def _next_window(old: str, new: str, old_place: int, new_place: int) -> Iterator[Change]:
    from rapidfuzz.distance import Indel

    for window in _WINDOWS:
        olds, news = _lines(old, old_place, window), _lines(new, new_place, window)
        # RapidFuzz would compare lines by their hashes. Numbering them rules out a collision that hides a change.
        numbers = {line: number for number, line in enumerate({*olds, *news})}
        edits = Indel.editops([numbers[line] for line in olds], [numbers[line] for line in news])
        is_last = max(len(olds), len(news)) < window
        if is_last or len(edits) < window // 2:
            break
    old_line = new_line = 0
    for match in edits.as_matching_blocks():
        yield Change("", _joined(olds[old_line : match.a]), _joined(news[new_line : match.b]))
        old_line, new_line = match.a + match.size, match.b + match.size
        yield Change(_joined(olds[match.a : old_line]), "", "")
        # Lines near the end of a window may match lines beyond it, so they are left to the next window.
        if not is_last and max(old_line, new_line) >= window // 2:
            return


def _lines(text: str, place: int, most: int) -> list[str]:
    found = re.compile(rf"(?:.*+\n){{0,{most}}}+").match(text, place)
    return found[0].split("\n")[:-1] if found else []


def _joined(lines: list[str]) -> str:
    return "\n".join([*lines, ""])
