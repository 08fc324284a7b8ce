"""The string formats that the TypeScript client holds a result to. A format that is not here always fits."""

import ipaddress
import re
from collections.abc import Callable
from datetime import date

_LONGEST = 10_000
_TIME = re.compile(r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?(z|[+-]([01]\d|2[0-3])(:?[0-5]\d)?)", re.I | re.A)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.A)
_WORD, _LABEL = r"[\w!#$%&'*+/=?^`{|}~-]++", r"(?!-)[a-z\d-]++(?<!-)"
_EMAIL = re.compile(rf"{_WORD}(\.{_WORD})*@{_LABEL}(\.{_LABEL})+", re.I | re.A)
_URI = re.compile(r"[a-z][a-z\d+.-]*+:([\w.~!$&'()*+,;=:@/?#\[\]-]|%[\da-f]{2})*+", re.I | re.A)
_UUID = re.compile(r"(urn:uuid:)?[\da-f]{8}-([\da-f]{4}-){3}[\da-f]{12}", re.I | re.A)


def _is_date(text: str) -> object:
    return _DATE.fullmatch(text) and date.fromisoformat(text)


_CHECKS: dict[str, Callable[[str], object]] = {
    "date": _is_date,
    "time": _TIME.fullmatch,
    "date-time": lambda text: text[10:11] in ("T", "t", " ") and _is_date(text[:10]) and _TIME.fullmatch(text[11:]),
    "email": _EMAIL.fullmatch,
    "uri": _URI.fullmatch,
    "uuid": _UUID.fullmatch,
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
}


def fits_format(name: str, text: str) -> bool:
    try:
        return name not in _CHECKS or len(text) > _LONGEST or bool(_CHECKS[name](text))
    except ValueError:
        return False
