# mypy: ignore-errors
"""Methods and class methods that the sandbox's own types lack. Any other object keeps its own."""

import collections
import datetime


def isocalendar(day, /, *given, **named):
    if not isinstance(day, (datetime.date, datetime.datetime)):
        return day.isocalendar(*given, **named)
    parts = map(int, day.strftime("%G %V %u").split())
    return collections.namedtuple("IsoCalendarDate", "year week weekday")(*parts)


def translate(text, /, *given, **named):
    if not isinstance(text, str):
        return text.translate(*given, **named)
    found = [given[0].get(ord(char), char) for char in text]
    return "".join(chr(item) if isinstance(item, int) else item or "" for item in found)


def difference_update(owner, /, *others):
    if not isinstance(owner, set):
        return owner.difference_update(*others)
    for item in [item for other in others for item in other]:
        owner.discard(item)
    return None


def intersection_update(owner, /, *others):
    if not isinstance(owner, set):
        return owner.intersection_update(*others)
    return difference_update(owner, *[owner - set(other) for other in others])


def maketrans(old, new=None, dropped=""):
    if new is None:
        return {ord(key) if isinstance(key, str) else key: value for key, value in old.items()}
    return dict(zip(map(ord, old), map(ord, new), strict=True)) | dict.fromkeys(map(ord, dropped))


def utcnow():
    return datetime.datetime.now(datetime.timezone.utc).replace(tzinfo=None)


def utcfromtimestamp(seconds):
    return datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).replace(tzinfo=None)


def today():
    return datetime.datetime.now()
