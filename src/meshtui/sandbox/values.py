"""From the sandbox's Python values to JSON, within limits.

Parts are shared in the sandbox and written out here, so a small value there can be a vast one here.
"""

import base64
import datetime
import math
import operator
from collections import deque
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import cache
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from meshtui.errors import ArgumentError
from meshtui.offload import in_thread
from meshtui.text import clip
from meshtui.values import Json, compact

MAX_NESTING = 200
MAX_ITEMS = 5_000_000
MAX_CHARACTERS = 64 * 2**20
"""Of the JSON for one value. It matches the largest frame that a server may send."""

_LOOP_ITEMS = 5_000
_LOOP_CHARACTERS = 1_000_000
_ITEM_WEIGHT = 16
"""An item takes memory of its own, however few characters it has."""
_REMEMBERED_ITEMS = 1_000
"""A part with this many items is walked once, however often it appears."""
_SMALL_WEIGHT = 1_000
_SLICE = 2**20
_CONTAINERS = (dict, list, tuple, set, frozenset)


class TooLargeError(ArgumentError):
    pass


class _Unsendable(Struct, frozen=True):
    """Stands for arguments that could not be converted. `to_argument` raises its reason."""

    reason: str


class _ConvertedArgs(tuple[Any, ...]):
    """Already JSON, so `to_argument` need not walk it again on the event loop."""


class _ConvertedKwargs(dict[str, Any]):
    """As `_ConvertedArgs`."""


class _Converter:
    def __init__(self, *, strict: bool, is_trial: bool = False, may_share: bool = False) -> None:
        """`may_share` lets the result hold the given lists and dicts themselves, for values that no one else has."""
        self._proxy = _proxy_class()
        self._strict = strict
        self._may_share = may_share
        self._seen: dict[tuple[int, int], tuple[object, Json, int, int]] = {}
        self._max_items = min(_LOOP_ITEMS, MAX_ITEMS) if is_trial else MAX_ITEMS
        self._max_characters = min(_LOOP_CHARACTERS, MAX_CHARACTERS) if is_trial else MAX_CHARACTERS
        self._items = 0
        self._characters = 0

    @property
    def weight(self) -> int:
        return self._characters + self._items * _ITEM_WEIGHT

    def convert(self, value: object, depth: int = 0) -> Json:
        if isinstance(value, str):
            return self._text(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            bits = value.bit_length()
            self._count(bits * 3 // 10)
            return value if bits < 14_000 else self._refuse(f"an integer of {bits:,} bits")
        if isinstance(value, float):
            self._count(len(text := repr(value)))
            return value if math.isfinite(value) else self._refuse(text)
        if isinstance(value, self._proxy):
            # An enum member, a UUID or a parsed URL of the library stands for a plain value.
            attributes = value.attributes
            self._enter(1, depth)
            return self.convert(attributes.get("_value_", attributes), depth + 1)
        if not isinstance(value, _CONTAINERS):
            return self._text(self._scalar(value, depth))
        if seen := self._seen.get((id(value), depth)):
            _, converted, items, characters = seen
            self._enter(items, depth)
            self._count(characters - items)
            return converted
        items, characters = self._items, self._characters
        converted = self._container(value, depth)
        if self._may_share and self._items - items >= _REMEMBERED_ITEMS:
            # The value is kept too, so that no other can get its id.
            self._seen[id(value), depth] = (value, converted, self._items - items, self._characters - characters)
        return converted

    def _container(self, value: Collection[Any], depth: int) -> Json:
        """What is JSON already is shared, if that is allowed. Millions of copies would stall garbage collection."""
        if isinstance(value, set | frozenset):
            self._count_parts(value, depth)
            value = sorted(value, key=repr)
        self._enter(len(value), depth)
        if isinstance(value, dict):
            fields = {self._key(key, depth): self.convert(item, depth + 1) for key, item in value.items()}
            is_same = self._may_share and type(value) is dict and len(fields) == len(value)
            return (
                value if is_same and _are_same(fields, value) and _are_same(fields.values(), value.values()) else fields
            )
        items = [self.convert(item, depth + 1) for item in value]
        return value if self._may_share and type(value) is list and _are_same(items, value) else items

    def _key(self, key: object, depth: int) -> str:
        if isinstance(key, str):
            return self._text(key)
        if isinstance(key, self._proxy):
            return str(self.convert(key, depth + 1))
        if isinstance(key, int) and key.bit_length() >= 14_000:
            return str(self.convert(key))
        self._count_parts(key, depth)
        return self._text(str(key))

    def _scalar(self, value: object, depth: int) -> str:
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, Decimal | PurePath | datetime.timedelta):
            return str(value)
        if isinstance(value, bytes):
            if self._strict:
                self._refuse("bytes")
            self._count(len(value) * 4 // 3, keep=False)
            return base64.b64encode(value).decode()
        self._count_parts(value, depth)
        return self._refuse(repr(value))

    def _count_parts(self, value: object, depth: int) -> None:
        """Make sure that `repr(value)`, which cannot be interrupted, stays near the limits."""
        before = self._characters, self._items
        stack = [(value, depth)]
        while stack:
            part, level = stack.pop()
            if isinstance(part, str | bytes):
                self._count(len(part))
            elif isinstance(part, int):
                self._count(part.bit_length() * 3 // 10)
            elif inner := _parts(part):
                self._enter(len(inner), level)
                stack += [(item, level + 1) for item in inner]
            else:
                self._count(len(repr(part)))
        self._characters, self._items = before

    def _text(self, text: str) -> str:
        # An escape takes up to six characters. A long text is measured in slices, so that it is never copied whole.
        if len(text) <= _SLICE:
            self._count(len(compact(text)))
        else:
            self._count(len(text), keep=False)
            for start in range(0, len(text), _SLICE):
                self._count(len(compact(text[start : start + _SLICE])))
        return text

    def _count(self, characters: int, *, keep: bool = True) -> None:
        if self._characters + characters > self._max_characters:
            raise TooLargeError(
                f"The value is over the limit of {MAX_CHARACTERS:,} characters as JSON, in which a part is written out "
                "each time that it appears. Filter or slice it first."
            )
        self._characters += characters * keep

    def _enter(self, items: int, depth: int) -> None:
        self._items += items
        if depth > MAX_NESTING or self._items > self._max_items:
            raise TooLargeError(f"The value is over the limit of {MAX_NESTING} levels or {MAX_ITEMS:,} items.")
        self._count(items)

    def _refuse(self, what: str) -> str:
        if self._strict:
            raise ArgumentError(f"{clip(what, 200)} cannot be sent as JSON. Nothing was sent.")
        return what


@cache
def _proxy_class() -> Any:
    """Importing this module must not load Monty."""
    from pydantic_monty import MontyClassProxy

    return MontyClassProxy


def _are_same(these: Iterable[object], those: Iterable[object]) -> bool:
    return all(map(operator.is_, these, those))


def _parts(value: object) -> list[object]:
    """The values that this one's `repr` may hold."""
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, (*_CONTAINERS, deque)):
        return list(value)
    if isinstance(value, BaseException):
        return list(value.args)
    attributes = getattr(value, "attributes", None)
    return [attributes] if isinstance(attributes, dict) else []


def to_argument(value: object) -> Json:
    """Raises ArgumentError for what JSON cannot hold, such as NaN, and for what is over the limits."""
    if isinstance(value, _ConvertedArgs):
        if value and isinstance(value[0], _Unsendable):
            raise ArgumentError(value[0].reason)
        return list(value)
    return dict(value) if isinstance(value, _ConvertedKwargs) else _Converter(strict=True).convert(value)


def to_result(value: object) -> Json:
    """What JSON cannot hold becomes text. Raises ArgumentError for what is over the limits."""
    return _Converter(strict=False).convert(value)


async def take_result(value: object) -> Json:
    """`to_result` for callers on the event loop."""
    return (await _take([value], strict=False))[0][0]


async def take_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any], int]:
    """A call's arguments, ready for `to_argument`, and about how much memory they take, in characters."""
    if not args and (weight := _weight_if_small(kwargs)) is not None:
        return _ConvertedArgs(), _ConvertedKwargs(kwargs), weight
    try:
        (given, named), weight = await _take([args, kwargs], strict=True)
    except ArgumentError as error:
        advice = " Nothing was sent." if isinstance(error, TooLargeError) else ""
        return _ConvertedArgs([_Unsendable(f"{error}{advice}")]), {}, 0
    return _ConvertedArgs(given), _ConvertedKwargs(named), weight


def _weight_if_small(kwargs: dict[str, Any]) -> int | None:
    """For the usual call, whose keywords are a few texts and small numbers. Those are JSON, and far from any limit."""
    weight = 0
    for key, value in kwargs.items():
        if type(value) is str:
            weight += len(value)
        elif type(value) not in (int, bool) or value.bit_length() > 64:
            return None
        weight += len(key) + _ITEM_WEIGHT
        if weight > _SMALL_WEIGHT:
            return None
    return weight


async def _take(values: Iterable[object], *, strict: bool) -> tuple[list[Json], int]:
    """Small values are converted at once. Larger ones start again in a thread."""

    def convert(*, is_trial: bool) -> tuple[list[Json], int]:
        converter = _Converter(strict=strict, is_trial=is_trial, may_share=True)
        return [converter.convert(value) for value in values], converter.weight

    try:
        return convert(is_trial=True)
    except TooLargeError:
        pass
    return await in_thread("values", lambda: convert(is_trial=False))
