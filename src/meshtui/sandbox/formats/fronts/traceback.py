"""The sandbox keeps no frames for a snippet to read, so a traceback has only its first and last lines."""

import sys
from typing import Any

_mesh__errors: Any

_FULL_NAMES = {"JSONDecodeError": "json.decoder.JSONDecodeError"}


def format_exception_only(exc: Any, /, value: Any = None) -> list[str]:
    error = _mesh__errors.unwrap(exc if value is None else value)
    name = getattr(error, "_dotted", None) or _FULL_NAMES.get(type(error).__name__, type(error).__name__)
    return [f"{name}: {error}\n" if str(error) else f"{name}\n"]


def format_exception(exc: Any, /, value: Any = None, tb: Any = None, limit: Any = None) -> list[str]:
    return ["Traceback (most recent call last):\n", *format_exception_only(exc, value)]


def format_exc(limit: int | None = None, chain: bool = True) -> str:
    try:
        raise
    except BaseException as error:
        is_none = str(error) == "No active exception to reraise"
        return "NoneType: None\n" if is_none else "".join(format_exception(error))


def print_exc(limit: int | None = None) -> None:
    print(format_exc(), end="", file=sys.stderr)
