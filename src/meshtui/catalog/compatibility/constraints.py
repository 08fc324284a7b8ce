"""Compares what two forms demand of a value itself, leaving aside its fields and items."""

import math
from collections.abc import Iterator
from fractions import Fraction

from msgspec import Struct

from meshtui.catalog.compatibility.forms import Form
from meshtui.catalog.compatibility.keywords import BOUNDS
from meshtui.catalog.compatibility.verdicts import difference


class Shift(Struct, frozen=True):
    """How the set of fitting values has moved. None means that it may have, and there is no telling."""

    text: str
    narrows: bool | None
    widens: bool | None


def shifts(old: Form, new: Form) -> Iterator[Shift]:
    is_whole = not old.type == new.type == "number"
    for keyword in BOUNDS.get(old.type, ()):
        bounds = old.bounds.get(keyword), new.bounds.get(keyword)
        before, after = (bound.tightness(whole=is_whole) if bound else (-math.inf, False) for bound in bounds)
        if before != after:
            was, now = (str(bound) if bound else None for bound in bounds)
            yield Shift(difference(keyword, was, now), after > before, after < before)

    narrows, widens = not _implies_steps(old, new), not _implies_steps(new, old)
    if narrows or widens:
        was, now = (" and ".join(sorted(map(str, form.all("multipleOf")))) or None for form in (old, new))
        yield Shift(difference("multipleOf", was, now), narrows, widens)

    for keyword in ("pattern", "format"):
        gone, added = old.texts(keyword) - new.texts(keyword), new.texts(keyword) - old.texts(keyword)
        text = difference(keyword, " and ".join(sorted(gone)) or None, " and ".join(sorted(added)) or None)
        if gone and added:
            yield Shift(text, None, None)
        elif gone or added:
            yield Shift(text, bool(added), bool(gone))

    if old.type == "array" and (is_unique := any(new.all("uniqueItems"))) != any(old.all("uniqueItems")):
        yield Shift("must now have unique items" if is_unique else "may now repeat an item", is_unique, not is_unique)


def _implies_steps(form: Form, other: Form) -> bool:
    known = form.steps | ({Fraction(1)} if form.type == "integer" else set())
    return all(any(own % step == 0 for own in known) for step in other.steps)
