"""The sandbox's datetimes hold only a fixed offset. Each one that is made here is known to stand for its zone."""

import datetime as _native
from typing import Any

_mesh__helper: Any
_mesh__methods: Any

ZoneInfoNotFoundError = _mesh__helper.error_class("zoneinfo._common", "ZoneInfoNotFoundError", KeyError)
available_timezones = _mesh__helper.function("zone_keys")

_zones: dict[str, "ZoneInfo"] = {}
_offsets: dict[object, _native.timezone] = {}
_meanings: dict[int, dict[str, Any]] = {}
"""By the id of one of those offsets: what a datetime that has it would have as `tzinfo`, `dst()` and `fold`."""


class ZoneInfo:
    def __new__(cls, key: str) -> "ZoneInfo":
        return _zones.get(key) or object.__new__(cls)

    def __init__(self, key: str) -> None:
        if key not in _zones:
            _mesh__helper.compute("in_zone", key)
            self.key = self._value_ = key
            _zones[key] = self

    def utcoffset(self, moment: Any) -> Any:
        return moment and _replace(moment, tzinfo=self).utcoffset()

    def tzname(self, moment: Any) -> Any:
        return moment and _replace(moment, tzinfo=self).tzname()

    def dst(self, moment: Any) -> Any:
        return moment and _dst(_replace(moment, tzinfo=self))

    def __str__(self) -> str:
        return self.key

    def __repr__(self) -> str:
        return f"zoneinfo.ZoneInfo(key={self.key!r})"


def _placed(moment: Any, zone: ZoneInfo, fold: int = 0) -> Any:
    """An instant, or a wall time if it has no offset, in a zone."""
    wall, offset, name, saving, fold = _mesh__helper.compute("in_zone", zone.key, moment, fold)
    key = (zone.key, offset, name, saving, fold)
    if key not in _offsets:
        _offsets[key] = _native.timezone(offset, name)
        _meanings[id(_offsets[key])] = {"tzinfo": zone, "dst": saving, "fold": fold}
    return wall.replace(tzinfo=_offsets[key])


def _meaning(value: Any) -> dict[str, Any]:
    return _meanings.get(id(value.tzinfo), {}) if isinstance(value, _native.datetime) else {}


def _with_zone(wall: Any, zone: Any, fold: int = 0) -> Any:
    return _placed(wall.replace(tzinfo=None), zone, fold) if isinstance(zone, ZoneInfo) else wall.replace(tzinfo=zone)


def _attribute(owner: Any, name: str) -> Any:
    if _meaning(owner):
        return _meaning(owner)[name]
    return 0 if name == "fold" and isinstance(owner, _native.datetime) else getattr(owner, name)


def _dst(owner: Any, /, *given: Any) -> Any:
    return _meaning(owner)["dst"] if _meaning(owner) else owner.dst(*given)


def _construct(*given: Any, tzinfo: Any = None, fold: int = 0, **named: Any) -> Any:
    return _with_zone(_native.datetime(*given[:7], **named), given[7] if len(given) > 7 else tzinfo, fold)


def _combine(date: Any, time: Any, tzinfo: Any = True) -> Any:
    moment = _native.datetime.combine(date, time)
    return _with_zone(moment, _attribute(moment, "tzinfo") if tzinfo is True else tzinfo)


def _now(tz: Any = None) -> Any:
    if isinstance(tz, ZoneInfo):
        return _placed(_native.datetime.now(_native.timezone.utc), tz)
    return _native.datetime.now(tz)


def _fromtimestamp(timestamp: float, tz: Any = None) -> Any:
    if isinstance(tz, ZoneInfo):
        return _placed(_native.datetime.fromtimestamp(timestamp, _native.timezone.utc), tz)
    return _native.datetime.fromtimestamp(timestamp, tz)


def _astimezone(owner: Any, /, tz: Any = None) -> Any:
    if isinstance(owner, _native.datetime) and isinstance(tz, ZoneInfo):
        return owner if _meaning(owner).get("tzinfo") is tz else _placed(owner.astimezone(_native.timezone.utc), tz)
    return owner.astimezone(tz)


def _replace(owner: Any, /, *given: Any, **named: Any) -> Any:
    if not isinstance(owner, _native.datetime):
        return _mesh__methods.replace(owner, *given, **named)
    zone, fold = named.pop("tzinfo", _attribute(owner, "tzinfo")), named.pop("fold", _meaning(owner).get("fold", 0))
    return _with_zone(_mesh__methods.replace(owner, *given, **named), zone, fold)


def _add(left: Any, right: Any, in_place: bool = False) -> Any:
    """Adding moves the wall time, whose offset may then be another."""
    if in_place:
        left += right
    else:
        left = left + right
    return _with_zone(left, _meaning(left)["tzinfo"]) if _meaning(left) else left


def _sub(left: Any, right: Any, in_place: bool = False) -> Any:
    zone = _meaning(left).get("tzinfo")
    if zone and zone is _meaning(right).get("tzinfo"):
        return left.replace(tzinfo=None) - right.replace(tzinfo=None)
    if in_place:
        left -= right
    else:
        left = left - right
    return _with_zone(left, zone) if zone and isinstance(left, _native.datetime) else left
