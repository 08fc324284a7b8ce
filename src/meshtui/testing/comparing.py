"""Whether a result is the expected one, and how the two differ."""

import json

from meshtui.approvals.diffs import Diff, unified
from meshtui.testing.secrets import without_secrets
from meshtui.values import Json
from meshtui.workspace.masking import Masker

MAX_DIFF_LINES = 200
MAX_DIFF_LINE_LENGTH = 2_000


def is_same(first: Json, second: Json) -> bool:
    """As JSON: the order of keys does not count, 1 is 1.0, and true is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(is_same(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(is_same, first, second))
    return isinstance(first, bool) == isinstance(second, bool) and bool(first == second)


def difference(expected: Json, actual: Json, mask: Masker) -> str | None:
    """A unified diff, or None if the result is as expected. A mask matches a secret. Takes long for large values."""
    if is_same(expected, actual) or is_same(expected, actual := without_secrets(actual, mask)):
        return None
    sides = (without_secrets(expected, mask), actual)
    if is_same(*sides):
        return "Only masked text differs."
    are_texts = all(isinstance(side, str) and "\n" in side for side in sides)
    before, after = (
        side if are_texts else json.dumps(side, indent=2, sort_keys=True, ensure_ascii=False) + "\n" for side in sides
    )
    lines = (unified([Diff("", before, after)], mask) or "").rstrip("\n").split("\n")[2:]
    rest = [f"… and {len(lines) - MAX_DIFF_LINES:,} more lines"] if len(lines) > MAX_DIFF_LINES else []
    shown = [mask.clip(line, MAX_DIFF_LINE_LENGTH) for line in lines[:MAX_DIFF_LINES]]
    return "\n".join(["--- expected", "+++ result", *shown, *rest])
