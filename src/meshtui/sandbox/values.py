"""From the sandbox's Python values to JSON."""

import base64
import datetime
import math
from decimal import Decimal
from pathlib import PurePath

from meshtui.errors import ArgumentError
from meshtui.values import Json

MAX_NESTING = 200
MAX_ITEMS = 5_000_000
"""Parts are shared in the sandbox and copied here, so a small value there can be a vast one here."""


class _Converter:
    def __init__(self, *, strict: bool) -> None:
        from pydantic_monty import MontyClassProxy

        self._proxy = MontyClassProxy
        self._strict = strict
        self._items = 0

    def convert(self, value: object, depth: int = 0) -> Json:
        if value is None or isinstance(value, str | bool):
            return value
        if isinstance(value, int):
            return value if value.bit_length() < 14_000 else self._refuse(f"an integer of {value.bit_length():,} bits")
        if isinstance(value, float):
            return value if math.isfinite(value) else self._refuse(repr(value))
        if isinstance(value, self._proxy):
            # An enum member, a UUID or a parsed URL of the library stands for a plain value.
            return self.convert(value.attributes.get("_value_", value.attributes), depth + 1)
        if not isinstance(value, dict | list | tuple | set | frozenset):
            return self._scalar(value)
        self._items += len(value)
        if depth > MAX_NESTING or self._items > MAX_ITEMS:
            raise ArgumentError(f"The value is over the limit of {MAX_NESTING} levels or {MAX_ITEMS:,} items.")
        if isinstance(value, dict):
            return {self._key(key): self.convert(item, depth + 1) for key, item in value.items()}
        items = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
        return [self.convert(item, depth + 1) for item in items]

    def _key(self, key: object) -> str:
        return str(self.convert(key) if isinstance(key, self._proxy) else key)

    def _scalar(self, value: object) -> Json:
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, Decimal | PurePath | datetime.timedelta):
            return str(value)
        if isinstance(value, bytes) and not self._strict:
            return base64.b64encode(value).decode()
        return self._refuse("bytes" if isinstance(value, bytes) else repr(value))

    def _refuse(self, what: str) -> str:
        if self._strict:
            raise ArgumentError(f"{what} cannot be sent as JSON. Nothing was sent.")
        return what


def to_argument(value: object) -> Json:
    """Raises ArgumentError for what JSON cannot hold, such as NaN."""
    return _Converter(strict=True).convert(value)


def to_result(value: object) -> Json:
    """What JSON cannot hold becomes text."""
    return _Converter(strict=False).convert(value)
