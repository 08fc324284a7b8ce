"""The edits that turn one list into another, so that the items which stay keep their comments."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

from meshtui.values import Json, compact


def list_edits(old: list[Json], new: list[Json]) -> Iterator[tuple[Literal["change", "remove", "insert"], int, Json]]:
    """From the end backwards, so that the index of a change is also its index in `old`."""
    matcher = SequenceMatcher(None, list(map(compact, old)), list(map(compact, new)))
    for kind, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
        if kind == "equal":
            continue
        items = new[new_start:new_end]
        paired = min(end - start, len(items))
        yield from (("remove", index, None) for index in reversed(range(start + paired, end)))
        yield from (("insert", start + offset, items[offset]) for offset in range(paired, len(items)))
        yield from (("change", start + offset, items[offset]) for offset in range(paired))
