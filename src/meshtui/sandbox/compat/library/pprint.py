"""Lays out dicts, lists, tuples, sets and strings as CPython does. Anything else is its repr."""

import re
from typing import Any, Sequence

_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", dict: "{}"}


class _Layout:
    def __init__(self, indent: int, width: int, sort_dicts: bool) -> None:
        self._indent, self._width, self._sort_dicts = indent, width, sort_dicts

    def _pairs(self, value: dict[Any, Any]) -> list[tuple[Any, Any]]:
        return sorted(value.items(), key=lambda pair: pair[0]) if self._sort_dicts else list(value.items())

    def _flat(self, value: Any) -> str:
        if type(value) is dict:
            return "{" + ", ".join(f"{self._flat(key)}: {self._flat(item)}" for key, item in self._pairs(value)) + "}"
        if type(value) not in (list, tuple):
            return repr(value)
        opening, closing = _brackets(value)
        return opening + ", ".join(self._flat(item) for item in value) + closing

    def _text(self, text: str, column: int, after: int) -> str:
        is_alone = column == 0
        column, after, chunks = column + is_alone, after + is_alone, []
        lines = text.splitlines(True)
        for number, line in enumerate(lines, 1):
            words, chunk = re.findall(r"\S+\s*|\s+", line), ""
            for place, word in enumerate(words, 1):
                room = self._width - column - (after if (number, place) == (len(lines), len(words)) else 0)
                if chunk and len(repr(chunk + word)) > room:
                    chunks.append(chunk)
                    chunk = ""
                chunk += word
            chunks.append(chunk)
        body = ("\n" + " " * column).join(map(repr, chunks))
        return f"({body})" if is_alone and len(chunks) > 1 else body

    def lay_out(self, value: Any, column: int, after: int) -> str:
        flat = self._flat(value)
        if len(flat) <= self._width - column - after or type(value) not in (str, *_BRACKETS) or not value:
            return flat
        if type(value) is str:
            return self._text(value, column, after)
        opening, closing = _brackets(value)
        if type(value) is dict:
            rows = [(self._flat(key) + ": ", item) for key, item in self._pairs(value)]
        else:
            rows = [("", item) for item in (sorted(value) if type(value) is set else value)]
        column += self._indent
        lines = [
            label + self.lay_out(item, column + len(label), after + len(closing) if place == len(rows) else 1)
            for place, (label, item) in enumerate(rows, 1)
        ]
        return opening.ljust(self._indent) + (",\n" + " " * column).join(lines) + closing


def _brackets(value: Any) -> Sequence[str]:
    return ("(", ",)") if type(value) is tuple and len(value) == 1 else _BRACKETS[type(value)]


def pformat(object: Any, indent: int = 1, width: int = 80, *, sort_dicts: bool = True) -> str:
    return _Layout(indent, width, sort_dicts).lay_out(object, 0, 0)


def pprint(object: Any, *, indent: int = 1, width: int = 80, sort_dicts: bool = True) -> None:
    print(pformat(object, indent, width, sort_dicts=sort_dicts))


def pp(object: Any, *, sort_dicts: bool = False, **options: Any) -> None:
    pprint(object, sort_dicts=sort_dicts, **options)
