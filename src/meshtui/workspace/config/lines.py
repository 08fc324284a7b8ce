"""Finding the line of a TOML file on which a setting stands, which `tomllib` does not tell."""

import tomllib
from bisect import bisect_left
from collections.abc import Sequence

from meshtui.values import Json

MAX_CHARACTERS = 256 * 1024
_LONGEST_VALUE_LINES = 20


class Lines:
    """A setting's line is the first at which the text so far holds it, so any layout that TOML allows is understood."""

    def __init__(self, text: str) -> None:
        self._lines = text.split("\n") if len(text) <= MAX_CHARACTERS else []
        self._parsed: dict[int, Json] = {}

    def of(self, path: Sequence[str | int]) -> int | None:
        """For a key that is missing, the line of its table. None if the file is too long to search."""
        total = len(self._lines)
        if not (depth := _depth(self._up_to(total), path)):
            return None
        return bisect_left(range(total), True, key=lambda number: _depth(self._up_to(number), path) >= depth)

    def _up_to(self, number: int) -> Json:
        if number not in self._parsed:
            self._parsed[number] = self._parse(number)
        return self._parsed[number]

    def _parse(self, number: int) -> Json:
        """A cut inside a list is closed there, and a cut inside any other value moves to that value's end."""
        for end in range(number, number + _LONGEST_VALUE_LINES):
            for closing in ("", "]", "]}}", "]}}]"):
                try:
                    return tomllib.loads("\n".join([*self._lines[:end], closing]))
                except tomllib.TOMLDecodeError:
                    continue
        return {}


def _depth(data: Json, path: Sequence[str | int]) -> int:
    """How many steps of the path exist."""
    for depth, step in enumerate(path):
        if not isinstance(data, dict | list):
            return depth
        try:
            data = data[step]  # type: ignore[index]
        except (LookupError, TypeError):
            return depth
    return len(path)
