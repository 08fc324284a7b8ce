"""Names for annotations. Classes based on TypedDict and NamedTuple are rewritten."""

import collections
import typing
from typing import Any

AsyncGenerator = AsyncIterator = Awaitable = Coroutine = typing.Generator
DefaultDict = MutableMapping = typing.Dict
NotRequired = Required = typing.Optional
TypeAlias = typing.Any


def TypedDict(name: str, fields: object = None, total: bool = True) -> type:
    return dict


def NamedTuple(name: str, fields: list[tuple[Any, ...]], defaults: list[Any] | None = None) -> type:
    return collections.namedtuple(name, [field[0] for field in fields], defaults=defaults)
