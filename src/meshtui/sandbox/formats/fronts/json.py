"""Enum members as the strings and numbers that they are, and the details of a decoding error."""

import json as _native
from typing import Any

_mesh__helper: Any

_failures: dict[int, tuple[Exception, Any]] = {}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    return value.value if getattr(value, "_mixed", None) and not isinstance(value, type) else value


def dumps(obj: Any, *, default: Any = None, **options: Any) -> str:
    return _native.dumps(_plain(obj), default=default and (lambda value: _plain(default(value))), **options)


def dump(obj: Any, fp: Any, **options: Any) -> None:
    fp.write(dumps(obj, **options))


def loads(s: Any, **options: Any) -> Any:
    try:
        return _native.loads(s, **options)
    except _native.JSONDecodeError as error:
        _failures[id(error)] = (error, s)
        raise


def load(fp: Any, **options: Any) -> Any:
    return loads(fp.read(), **options)


def _detail(owner: Any, name: str) -> Any:
    """The sandbox's parser stops at other places than CPython's, so the real one is asked."""
    if id(owner) not in _failures:
        return getattr(owner, name)
    text = _failures[id(owner)][1]
    return text if name == "doc" else _mesh__helper.compute("json_error", text)[name]
