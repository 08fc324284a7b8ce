"""A stand-in takes the place of part of a write's answer in a rehearsal, until the real answer is known.

It is a long number, its marker, so that it comes whole through `int()`, `str()` and formatting.
"""

import re
from collections.abc import Callable, Mapping
from typing import ClassVar, cast

from msgspec import Struct

from meshtui.values import Json, JsonObject

PREFIX_DIGITS = 11
"""The markers of one plan start with the same random digits."""
MARKER_DIGITS = 18
MAX_FILLED_CHARACTERS = 200


class StandIn(Struct, frozen=True):
    LASTING_SIGN: ClassVar[str] = "\ufdd0stand-in "

    step: int
    path: tuple[str | int, ...]

    @property
    def label(self) -> str:
        return f"‹{'.'.join(map(str, self.path)) or 'answer'} from step {self.step}›"

    def lasting_name(self, identity: str) -> str:
        """A name that holds in another rehearsal too, given the identity of its step."""
        return f"{self.LASTING_SIGN}{identity} {self.path}."

    def value_in(self, answer: Json) -> Json:
        """Raises LookupError unless the real answer has a number, a constant or one short line in this place."""
        for key in self.path:
            if type(answer) is not (dict if isinstance(key, str) else list):
                raise LookupError(key)
            answer = cast(Json, answer)[key]
        if (
            isinstance(answer, dict | list)
            or len(text := str(answer)) > MAX_FILLED_CHARACTERS
            or not text.isprintable()
        ):
            raise LookupError(self.path)
        return answer


def filled(template: Json, values: Mapping[str, Json]) -> Json:
    """`template` with each of these markers replaced. One that is a whole value gives way to the value as it is."""
    if not values:
        return template
    pattern = marker_pattern(next(iter(values)))

    def fill(leaf: Json) -> Json:
        if isinstance(leaf, str | int) and str(leaf) in values:
            return values[str(leaf)]
        return pattern.sub(lambda found: str(values.get(found[0], found[0])), leaf) if isinstance(leaf, str) else leaf

    return _map_leaves(template, fill)


def renamed(value: Json, names: Mapping[str, str]) -> Json:
    """`value` with each of these texts replaced wherever it occurs in a string."""
    pattern = re.compile("|".join(map(re.escape, names)))

    def rename(leaf: Json) -> Json:
        return pattern.sub(lambda found: names[found[0]], leaf) if isinstance(leaf, str) else leaf

    return _map_leaves(value, rename) if names else value


def matches(template: Json, real: Json, values: JsonObject) -> bool:
    """Whether `real` is `template` with the real values in place of its markers."""
    if isinstance(template, dict):
        same_keys = isinstance(real, dict) and template.keys() == real.keys()
        return same_keys and all(matches(item, real[key], values) for key, item in template.items())
    if isinstance(template, list):
        same_length = isinstance(real, list) and len(template) == len(real)
        return same_length and all(matches(item, other, values) for item, other in zip(template, real, strict=True))
    if isinstance(template, str | int) and str(template) in values:
        # A rehearsal cannot tell `x` from `str(x)` or `int(x)`, so any of them is the same value.
        return not isinstance(real, dict | list) and str(real) == str(values[str(template)])
    expected = filled(template, values)
    return type(expected) is type(real) and bool(expected == real)


def marker_pattern(marker: str) -> re.Pattern[str]:
    """Finds the markers that start as this one does."""
    return re.compile(rf"{marker[:PREFIX_DIGITS]}\d{{0,{MARKER_DIGITS - PREFIX_DIGITS}}}")


def _map_leaves(value: Json, change: Callable[[Json], Json]) -> Json:
    if isinstance(value, dict):
        return {key: _map_leaves(item, change) for key, item in value.items()}
    return [_map_leaves(item, change) for item in value] if isinstance(value, list) else change(value)
