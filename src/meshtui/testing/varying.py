"""Finds what differs between two answers to one call, and writes the lines of a snippet that leave it out."""

import ast
import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

from meshtui.catalog.schema import is_same
from meshtui.catalog.type_hints import quote
from meshtui.sandbox import source
from meshtui.values import Json

EACH = None
Place = tuple[str | None, ...]
"""The keys that lead to a value, with `EACH` for every item of a list."""

MAX_DEPTH = 8
MAX_VARIATIONS = 30
_WORD = r"[\w:./+-]*\d[\w:./+-]*"
"""A number, a time or an id."""
_DATE_AND_TIME = r"\d+[./-]\d+[./-]\d+,? \d[\w:./+-]*"
_VARYING = re.compile(rf"(?<![\w:./+-])(?:{_DATE_AND_TIME}|{_WORD})")
_CONTEXT_LENGTH = 20


class Variation(Struct, frozen=True):
    place: Place
    kind: Literal["value", "order", "word", "time"]
    """What varies there. A word, or a date with its time, is a part of a text whose other words stay the same."""
    after: str = ""
    """The text just before that part. It is empty at the start."""

    def __str__(self) -> str:
        place = "".join("[]" if key is EACH else f".{key}" for key in self.place).removeprefix(".") or "the result"
        part = f"what follows {quote(self.after)}" if self.after else "the first word"
        return {"value": place, "order": f"the order of {place}"}.get(self.kind, f"{part} in {place}")


WHOLE = Variation((), "value")


def find_variations(first: Json, second: Json) -> list[Variation]:
    """The smallest parts that must be left out for the two to be the same."""
    found = list(dict.fromkeys(_compare(first, second, ())))
    kept = [item for item in found if not any(_covers(other, item) for other in found[: MAX_VARIATIONS * 10])]
    return kept if len(kept) <= MAX_VARIATIONS else [WHOLE]


def leaving_out(code: str, variations: list[Variation]) -> str | None:
    """The snippet with a result that lacks these parts. None if its last statement does not give its result."""
    last = source.parse(code).body[-1]
    if not isinstance(last, ast.Expr | ast.Return) or last.value is None:
        return None
    *lines, own = code.split("\n")[: last.lineno]
    start = "".join(f"{line}\n" for line in lines) + own.encode()[: last.col_offset].decode()
    value = (ast.get_source_segment(code, last) or "").removeprefix("return" if isinstance(last, ast.Return) else "")
    start += "" if value.strip() == "result" else f"result = {value.strip()}\n"
    if variations == [WHOLE]:
        return f"{start}# The result differs from call to call. Assert what stays true.\nassert result is not None\n"
    kinds = {item.kind for item in variations}
    imports = "import json\n" * ("order" in kinds) + "import re\n" * bool(kinds & {"word", "time"})
    steps = "".join(f"{line}\n" for line in _steps("result", variations))
    return f"{imports}{imports and chr(10)}{start}# What differs from call to call is left out.\n{steps}result\n"


def _compare(first: Json, second: Json, place: Place) -> Iterator[Variation]:
    if is_same(first, second):
        return
    if len(place) < MAX_DEPTH and isinstance(first, dict) and isinstance(second, dict):
        if first.keys() - second.keys() and second.keys() - first.keys():
            # Its keys are ids or times themselves, and the next call will have others again.
            yield Variation(place, "value")
            return
        missing = object()
        for key in first | second:
            yield from _compare(first.get(key, missing), second.get(key, missing), (*place, key))
    elif len(place) < MAX_DEPTH and isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
        yield from _compare_lists(first, second, place)
    else:
        yield from _in_text(first, second, place) or [Variation(place, "value")]


def _compare_lists(first: list[Json], second: list[Json], place: Place) -> list[Variation]:
    if is_same(sorted(first, key=json.dumps), sorted(second, key=json.dumps)):
        return [Variation(place, "order")]
    if all(isinstance(item, dict) for item in (*first, *second)):
        pairs = zip(first, second, strict=True)
        found = dict.fromkeys(item for pair in pairs for item in _compare(*pair, (*place, EACH)))
        # One loop serves all the items, so it may reach only into what every one of them has.
        return [_for_all(item, len(place) + 1, [*first, *second]) for item in list(found)[: MAX_VARIATIONS * 10]]
    return [Variation(place, "value")]


def _for_all(variation: Variation, depth: int, values: list[Json]) -> Variation:
    """The variation, or else the removal of the field on its way at which the values cease to have one form."""
    place = variation.place
    for index, key in enumerate(place[depth:], depth):
        if not all(isinstance(value, list if key is EACH else dict) for value in values):
            return _removal(place[:index])
        if key is not EACH and not all(key in value for value in values):
            return _removal(place[: index + 1])
        values = [item for value in values for item in value] if key is EACH else [value[key] for value in values]
    form = {"value": object, "order": list}.get(variation.kind, str)
    return variation if all(isinstance(value, form) for value in values) else _removal(place)


def _removal(place: Place) -> Variation:
    return _removal(place[:-1]) if place and place[-1] is EACH else Variation(place, "value")


def _in_text(first: Json, second: Json, place: Place) -> list[Variation]:
    """A field that is one word, as a time or an id is, goes whole. Of a sentence, the words that stay are kept."""
    if not (isinstance(first, str) and isinstance(second, str)):
        return []
    between = _VARYING.split(first)
    if between != _VARYING.split(second) or not re.search(r"\w", "".join(between)):
        return []
    words = zip(between, _VARYING.findall(first), _VARYING.findall(second), strict=False)
    return [
        Variation(place, "time" if " " in one else "word", before[-_CONTEXT_LENGTH:])
        for before, one, other in words
        if one != other
    ]


def _covers(outer: Variation, inner: Variation) -> bool:
    return outer.kind == "value" and outer != inner and inner.place[: len(outer.place)] == outer.place


def _pattern(variation: Variation) -> str:
    """As a Python literal."""
    after = re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", variation.after).replace("\n", r"\n")
    pattern = (f"(?<={after})" if after else "^") + (_DATE_AND_TIME if variation.kind == "time" else _WORD)
    return f'r"{pattern}"' if pattern.isprintable() and '"' not in pattern else repr(pattern)


def _steps(name: str, variations: list[Variation], depth: int = 0, loops: int = 0) -> Iterator[str]:
    inner = sorted((item for item in variations if len(item.place) > depth), key=lambda item: item.place[depth] or "")
    for key, grouped in groupby(inner, lambda item: item.place[depth]):
        group = list(grouped)
        if key is EACH:
            item = f"item{loops + 1}" if loops else "item"
            yield f"for {item} in {name}:"
            yield from (f"    {line}" for line in _steps(item, group, depth + 1, loops + 1))
        elif group[0].kind == "value" and len(group[0].place) == depth + 1:
            yield f"{name}.pop({quote(key)}, None)"
        else:
            yield from _steps(f"{name}[{quote(key)}]", group, depth + 1, loops)
    # After its items have lost what varies, which could otherwise decide their order.
    for own in sorted((item for item in variations if len(item.place) == depth), key=lambda item: item.kind):
        if own.kind == "order":
            yield f"{name}.sort(key=json.dumps)"
        else:
            yield f'{name} = re.sub({_pattern(own)}, "#", {name})'
