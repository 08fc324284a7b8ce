"""Whether a result is the expected one, and how the two differ."""

import json
from collections.abc import Iterator
from itertools import groupby

from meshtui.approvals.diffs import Diff, unified
from meshtui.approvals.line_matching import common_length
from meshtui.catalog.schema import is_same
from meshtui.testing.secrets import without_secrets
from meshtui.text import clip
from meshtui.values import Json
from meshtui.workspace.masking import Masker

MAX_DIFF_LINES = 200
MAX_DIFF_LINE_LENGTH = 500
_LEAD = 60


def difference(expected: Json, actual: Json, mask: Masker) -> str | None:
    """A unified diff, or None if the result is as expected. A mask matches a secret. Takes long for large values."""
    if is_same(expected, actual) or _fits(expected, actual, masked := without_secrets(actual, mask)):
        return None
    sides = (without_secrets(expected, mask), masked)
    if is_same(*sides):
        return "Only text that looks like a secret differs, and that is not shown."
    are_texts = all(isinstance(side, str) and "\n" in side for side in sides)
    before, after = (
        side if are_texts else json.dumps(side, indent=2, sort_keys=True, ensure_ascii=False) + "\n" for side in sides
    )
    lines = (unified([Diff("", before, after)], mask) or "").rstrip("\n").split("\n")[2:]
    rest = [f"… and {len(lines) - MAX_DIFF_LINES:,} more lines"] if len(lines) > MAX_DIFF_LINES else []
    return "\n".join(["--- expected", "+++ result", *_shortened(lines[:MAX_DIFF_LINES]), *rest])


def _fits(expected: Json, actual: Json, masked: Json) -> bool:
    """Each part may be expected as it is, or masked."""
    if isinstance(expected, dict) and isinstance(actual, dict) and expected.keys() == actual.keys() == masked.keys():
        return all(_fits(item, actual[key], masked[key]) for key, item in expected.items())
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return all(map(_fits, expected, actual, masked))
    return is_same(expected, actual) or is_same(expected, masked)


def _shortened(lines: list[str]) -> Iterator[str]:
    """A long line is shown from just before the place where it departs from its counterpart."""
    for is_change, grouped in groupby(lines, lambda line: line[:1] in "-+"):
        block = list(grouped)
        old, new = ([line[1:] for line in block if line[:1] == sign] for sign in "-+")
        alike = [common_length(*pair) for pair in zip(old, new, strict=False)]
        for index, line in enumerate(block):
            place = index if line[:1] == "-" else index - len(old)
            is_cut = is_change and len(line) > MAX_DIFF_LINE_LENGTH and 0 <= place < len(alike)
            start = max(alike[place] - _LEAD, 0) if is_cut else 0
            yield clip(f"{line[0]}…{line[1 + start :]}" if start else line, MAX_DIFF_LINE_LENGTH)
