"""Methods and class methods that the sandbox's own types lack. Any other object keeps its own."""

import collections
import datetime
import functools
import re
from typing import Any, Callable

_MICROSECONDS = {
    "days": 86_400_000_000,
    "seconds": 1_000_000,
    "microseconds": 1,
    "milliseconds": 1_000,
    "minutes": 60_000_000,
    "hours": 3_600_000_000,
    "weeks": 604_800_000_000,
}
IsoCalendarDate = collections.namedtuple("IsoCalendarDate", "year week weekday")


def isocalendar(day: Any, /, *given: Any, **named: Any) -> Any:
    if not isinstance(day, (datetime.date, datetime.datetime)):
        return day.isocalendar(*given, **named)
    return IsoCalendarDate(*map(int, day.strftime("%G %V %u").split()))


def translate(text: Any, /, *given: Any, **named: Any) -> Any:
    if not isinstance(text, str):
        return text.translate(*given, **named)
    found = [given[0].get(ord(char), char) for char in text]
    return "".join(chr(item) if isinstance(item, int) else item or "" for item in found)


def difference_update(owner: Any, /, *others: Any) -> Any:
    if not isinstance(owner, set):
        return owner.difference_update(*others)
    for item in [item for other in others for item in other]:
        owner.discard(item)
    return None


def intersection_update(owner: Any, /, *others: Any) -> Any:
    if not isinstance(owner, set):
        return owner.intersection_update(*others)
    return difference_update(owner, *[owner - set(other) for other in others])


def _of_sets(name: str, combine: Callable[..., Any]) -> Callable[..., Any]:
    def method(owner: Any, /, *others: Any, **named: Any) -> Any:
        if not isinstance(owner, (set, frozenset)):
            return getattr(owner, name)(*others, **named)
        return functools.reduce(combine, map(set, others), owner.copy())

    return method


union = _of_sets("union", lambda left, right: left | right)
intersection = _of_sets("intersection", lambda left, right: left & right)
difference = _of_sets("difference", lambda left, right: left - right)


def move_to_end(owner: Any, /, key: Any, last: bool = True) -> Any:
    if not isinstance(owner, dict):
        return owner.move_to_end(key, last)
    owner[key] = owner.pop(key)
    for other in [] if last else list(owner)[:-1]:
        owner[other] = owner.pop(other)
    return None


def popitem(owner: Any, /, last: bool = True) -> Any:
    if not isinstance(owner, dict):
        return owner.popitem(last)
    if last or not owner:
        return owner.popitem()
    key = next(iter(owner))
    return key, owner.pop(key)


def format_map(text: Any, /, mapping: Any) -> Any:
    return text.format(**mapping) if isinstance(text, str) else text.format_map(mapping)


def groups(found: Any, /, *given: Any, **named: Any) -> Any:
    if not isinstance(found, re.Match):
        return found.groups(*given, **named)
    [default] = [*given, *named.values()]
    return tuple(default if group is None else group for group in found.groups())


def replace(owner: Any, /, *given: Any, **named: Any) -> Any:
    if not isinstance(owner, (datetime.date, datetime.datetime, datetime.time)):
        return owner.replace(*given, **named)
    names = ("year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo")
    return owner.replace(**dict(zip(names[3 * isinstance(owner, datetime.time) :], given, strict=False)), **named)


def class_of(value: object) -> type:
    return type(value)


def item_getter(owner: Any) -> Callable[[Any], Any]:
    return lambda key: owner[key]


def maketrans(old: Any, new: str | None = None, dropped: str = "") -> dict[int, Any]:
    if new is None:
        return {ord(key) if isinstance(key, str) else key: value for key, value in old.items()}
    return dict(zip(map(ord, old), map(ord, new), strict=True)) | dict.fromkeys(map(ord, dropped))


def fromisoformat(text: str) -> datetime.datetime:
    """The sandbox's own refuses digits beyond microseconds."""
    return datetime.datetime.fromisoformat(re.sub(r"(\.\d{6})\d+", r"\1", text) if isinstance(text, str) else text)


def timedelta(*given: float, **named: float) -> datetime.timedelta:
    """The sandbox's own takes only whole numbers."""
    parts = dict(zip(_MICROSECONDS, given, strict=False)) | named
    whole = datetime.timedelta(**{unit: int(n) if isinstance(n, float) else n for unit, n in parts.items()})
    rest = sum((n - int(n)) * _MICROSECONDS[unit] for unit, n in parts.items())
    # Half of a microsecond goes to the even one.
    odd = whole.microseconds % 2
    return whole + datetime.timedelta(microseconds=round(rest + odd) - odd)


def utcnow() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)


def utcfromtimestamp(seconds: float) -> datetime.datetime:
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).replace(tzinfo=None)


def today() -> datetime.datetime:
    return datetime.datetime.now()
