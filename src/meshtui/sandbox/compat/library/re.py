"""Replacement by a function or an escaped template, and CPython's meaning of `$`."""

import re as _native
from typing import Any, Iterator

X = VERBOSE = 64
U = UNICODE = 32

_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}


def _pattern(pattern: str | _native.Pattern[str], flags: int) -> str | _native.Pattern[str]:
    """The sandbox's `$` does not match before a final newline."""
    if not isinstance(pattern, str) or "$" not in pattern or flags & _native.M:
        return pattern
    if _native.search(r"\(\?[a-z]*m", pattern):
        return pattern
    parts = _native.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.", pattern)
    return "".join(r"(?=\n?\Z)" if part == "$" else part for part in parts)


def compile(pattern: str | _native.Pattern[str], flags: int = 0) -> _native.Pattern[str]:
    return _native.compile(_pattern(pattern, flags), flags)


def search(pattern: str | _native.Pattern[str], string: str, flags: int = 0) -> _native.Match[str] | None:
    return _native.search(_pattern(pattern, flags), string, flags)


def match(pattern: str | _native.Pattern[str], string: str, flags: int = 0) -> _native.Match[str] | None:
    return _native.match(_pattern(pattern, flags), string, flags)


def findall(pattern: str | _native.Pattern[str], string: str, flags: int = 0) -> list[Any]:
    return _native.findall(_pattern(pattern, flags), string, flags)


def finditer(pattern: str | _native.Pattern[str], string: str, flags: int = 0) -> Iterator[_native.Match[str]]:
    return iter(_native.finditer(_pattern(pattern, flags), string, flags))


def split(pattern: str | _native.Pattern[str], string: str, maxsplit: int = 0, flags: int = 0) -> list[Any]:
    return _native.split(_pattern(pattern, flags), string, maxsplit=maxsplit, flags=flags)


def _expand(parts: list[str], found: _native.Match[str]) -> str:
    text = ""
    for part in parts:
        if part[0] != "\\":
            text += part
        elif part[1] == "g" or part[1] in "123456789":
            name = part[3:-1] if part[1] == "g" else part[1:]
            text += found.group(int(name) if name.isdigit() else name) or ""
        elif part[1].isalnum() and part[1] not in _ESCAPES:
            raise _native.error(f"bad escape {part}")
        else:
            text += _ESCAPES.get(part[1], part)
    return text


def subn(
    pattern: str | _native.Pattern[str], repl: Any, string: Any, count: int = 0, flags: int = 0
) -> tuple[str, int]:
    parts = _native.findall(r"(?s)\\g<\w+>|\\[1-9]\d?|\\.|[^\\]+", repl) if isinstance(repl, str) else None
    is_enum_member = getattr(string, "_mixed", None) is str
    matches = list(finditer(pattern, string.value if is_enum_member else string, flags))
    pieces, position = [], 0
    for found in matches[: count or None]:
        replacement = repl(found) if parts is None else _expand(parts, found)
        pieces += [string[position : found.start()], "" if replacement is None else replacement]
        position = found.end()
    return "".join(pieces) + string[position:], len(pieces) // 2


def sub(pattern: str | _native.Pattern[str], repl: Any, string: str, count: int = 0, flags: int = 0) -> str:
    return subn(pattern, repl, string, count, flags)[0]


def _sub(owner: Any, /, *given: Any, **named: Any) -> Any:
    return sub(owner, *given, **named) if isinstance(owner, _native.Pattern) else owner.sub(*given, **named)


def _subn(owner: Any, /, *given: Any, **named: Any) -> Any:
    return subn(owner, *given, **named) if isinstance(owner, _native.Pattern) else owner.subn(*given, **named)
