"""Small rules on the shape of JSON, which cost little where a value keeps them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from meshtui.text import visible
from meshtui.values import Json, as_object, compact

Flaws: TypeAlias = Sequence[tuple[str, str]]
"""Each is a place below the value, such as `.content[0]`, and what is wrong there."""
Rule: TypeAlias = Callable[[Json], Flaws]

MAX_FLAWS = 10
_MAX_WORD = 200

_KINDS = {
    str: "a string",
    bool: "a boolean",
    int: "a number",
    float: "a number",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


def whole(word: str) -> str:
    """A name from a frame, or a sign for one that is too long. Cut, it could be part of a secret that no mask finds."""
    return visible(word).replace("\n", "\\n") if len(word) <= _MAX_WORD else "…"


def must_be(wanted: str, value: Json) -> Flaws:
    return [("", f"must be {wanted}, not {_KINDS.get(type(value), 'that')}")]


def of_type(wanted: str, *types: type) -> Rule:
    return lambda value: () if type(value) in types else must_be(wanted, value)


TEXT = of_type("a string", str)
BOOLEAN = of_type("a boolean", bool)
NUMBER = of_type("a number", int, float)
OBJECT = of_type("an object", dict)


def where(rule: Rule, holds: Callable[[Json], object], wanted: str) -> Rule:
    """A further condition on a value that keeps `rule`."""
    return lambda value: rule(value) or (() if holds(value) else [("", f"must be {wanted}")])


def one_of(*words: str) -> Rule:
    wanted = " or ".join(map(compact, words))

    def check(value: Json) -> Flaws:
        if not isinstance(value, str):
            return must_be(wanted, value)
        return () if value in words else [("", f'must be {wanted}, not "{whole(value)}"')]

    return check


def fields(required: Mapping[str, Rule] | None = None, /, **optional: Rule) -> Rule:
    """An object. Keys that are not named are let through."""
    needed = required or {}
    rules = {**optional, **needed}

    def check(value: Json) -> Flaws:
        if not isinstance(value, dict):
            return must_be("an object", value)
        found = [(f".{key}", "is missing") for key in needed if key not in value]
        for key, rule in rules.items():
            if key in value and (flaws := rule(value[key])):
                found += [(f".{key}{place}", text) for place, text in flaws]
        return found

    return check


def array_of(rule: Rule) -> Rule:
    def place(index: int, item: Json) -> str:
        name = as_object(item).get("name")
        return f"[{index}: {whole(name)}]" if isinstance(name, str) else f"[{index}]"

    return lambda value: _each(rule, enumerate(value), place) if isinstance(value, list) else must_be("an array", value)


def map_of(rule: Rule) -> Rule:
    def place(key: str, item: Json) -> str:
        return f".{whole(key)}"

    return lambda value: _each(rule, value.items(), place) if isinstance(value, dict) else must_be("an object", value)


def by_field(key: str, rules: Mapping[str, Rule]) -> Rule:
    """An object whose `key` says which rule it must keep."""
    known = fields({key: one_of(*rules)})

    def check(value: Json) -> Flaws:
        word = as_object(value).get(key)
        return rules.get(word, known)(value) if isinstance(word, str) else known(value)

    return check


def _each(rule: Rule, items: Iterable[tuple[Json, Json]], place: Callable[[Json, Json], str]) -> Flaws:
    found: list[tuple[str, str]] = []
    for key, item in items:
        if flaws := rule(item):
            found += [(place(key, item) + inner, text) for inner, text in flaws]
            if len(found) >= MAX_FLAWS:
                break
    return found
