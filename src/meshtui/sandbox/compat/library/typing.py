# mypy: ignore-errors
"""Names for annotations. Classes based on TypedDict and NamedTuple are rewritten."""

import collections
import typing

AsyncGenerator = AsyncIterator = Awaitable = Coroutine = typing.Generator
DefaultDict = MutableMapping = typing.Dict
NotRequired = Required = typing.Optional
TypeAlias = typing.Any


def TypedDict(name, fields=None, total=True):
    return dict


def NamedTuple(name, fields, defaults=None):
    return collections.namedtuple(name, [field[0] for field in fields], defaults=defaults)
