import re
from typing import Any, Callable, Iterable, Iterator

_PARTS = r"(?s)(?:([A-Za-z][A-Za-z0-9+.-]*):)?(?://([^/?#]*))?([^?#]*)(?:\?([^#]*))?(?:#(.*))?"
_HIERARCHICAL = ("", "http", "https", "ftp", "file", "ws", "wss", "sftp", "svn", "svn+ssh")


class _Url:
    """Reads like CPython's named tuple, which cannot have methods here."""

    scheme: str
    netloc: str
    path: str
    query: str
    fragment: str

    def __init__(self, parts: dict[str, str]) -> None:
        self._parts, self._value_ = parts, tuple(parts.values())
        for name, value in parts.items():
            setattr(self, name, value)
        user, at, place = self.netloc.rpartition("@")
        name, colon, password = user.partition(":")
        self.username, self.password = name if at else None, password if colon else None
        host, _, port = place[1:].partition("]") if place.startswith("[") else place.partition(":")
        host, percent, zone = host.partition("%")
        self.hostname, port = host.lower() + percent + zone or None, port.removeprefix(":")
        if not port or (port.isdigit() and int(port) < 65536):
            self.port = int(port) if port else None

    def _replace(self, **changes: str) -> "_Url":
        return _Url(self._parts | changes)

    def _asdict(self) -> dict[str, str]:
        return dict(self._parts)

    def geturl(self) -> str:
        return urlunparse(self) if "params" in self._parts else urlunsplit(self)

    def __iter__(self) -> Iterator[str]:
        return iter(self._value_)

    def __getitem__(self, place: int) -> str:
        return self._value_[place]

    def __eq__(self, other: object) -> bool:
        return self._value_ == getattr(other, "_value_", other)

    def __hash__(self) -> int:
        return hash(self._value_)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._parts.items())
        return f"{'Parse' if 'params' in self._parts else 'Split'}Result({fields})"


def urlsplit(url: str, scheme: str = "") -> _Url:
    parts = list(re.findall(_PARTS, re.sub(r"\A[\x00-\x20]+|[\t\r\n]", "", url))[0])
    parts[0] = parts[0].lower() or scheme
    return _Url(dict(zip(("scheme", "netloc", "path", "query", "fragment"), parts, strict=True)))


def urlparse(url: str, scheme: str = "") -> _Url:
    scheme, netloc, path, query, fragment = urlsplit(url, scheme)
    cut = path.find(";", max(path.rfind("/"), 0)) if scheme in ("", "http", "https", "ftp", "sftp", "tel") else -1
    path, params = (path, "") if cut < 0 else (path[:cut], path[cut + 1 :])
    return _Url(
        {"scheme": scheme, "netloc": netloc, "path": path, "params": params, "query": query, "fragment": fragment}
    )


def urlunsplit(parts: Iterable[str]) -> str:
    scheme, netloc, path, query, fragment = [part or "" for part in parts]
    if netloc or (scheme and scheme in _HIERARCHICAL and not path.startswith("//")):
        path = f"//{netloc}{'/' if path and path[0] != '/' else ''}{path}"
    return (scheme and scheme + ":") + path + (query and "?" + query) + (fragment and "#" + fragment)


def urlunparse(parts: Iterable[str]) -> str:
    scheme, netloc, path, params, query, fragment = parts
    return urlunsplit((scheme, netloc, f"{path};{params}" if params else path, query, fragment))


def urljoin(base: str, url: str) -> str:
    if not base or not url:
        return base or url
    old = urlsplit(base)
    new = urlsplit(url, old.scheme)
    if new.scheme != old.scheme or new.scheme not in _HIERARCHICAL:
        return url
    if new.netloc:
        return new.geturl()
    if not new.path:
        return old._replace(query=new.query or old.query, fragment=new.fragment).geturl()
    steps = new.path.split("/")
    if steps[0]:
        steps = old.path.split("/")[:-1] + steps
        steps[1:-1] = [step for step in steps[1:-1] if step]
    kept: list[str] = []
    for step in steps:
        kept = kept[:-1] if step == ".." else kept if step == "." else [*kept, step]
    path = "/".join([*kept, ""] if steps[-1] in (".", "..") else kept)
    return new._replace(netloc=old.netloc, path=path or "/").geturl()


def quote(string: str | bytes, safe: str = "/") -> str:
    data = string if isinstance(string, bytes) else string.encode()
    return "".join(
        chr(byte) if byte < 128 and (chr(byte).isalnum() or chr(byte) in "_.-~" + safe) else f"%{byte:02X}"
        for byte in data
    )


def quote_plus(string: str | bytes, safe: str = "") -> str:
    return quote(string, safe + " ").replace(" ", "+")


def unquote(string: str) -> str:
    parts = re.split(r"((?:%[0-9A-Fa-f]{2})+)", string)
    return "".join(
        bytes.fromhex(part.replace("%", "")).decode("utf-8", "replace") if place % 2 else part
        for place, part in enumerate(parts)
    )


def unquote_plus(string: str) -> str:
    return unquote(string.replace("+", " "))


def urlencode(
    query: Any, doseq: bool = False, safe: str = "", quote_via: Callable[[str | bytes, str], str] = quote_plus
) -> str:
    def encode(value: object) -> str:
        return quote_via(value if isinstance(value, bytes) else str(value), safe)

    return "&".join(
        f"{encode(key)}={encode(item)}"
        for key, value in (query.items() if isinstance(query, dict) else query)
        for item in (value if doseq and isinstance(value, (list, tuple, set, dict, range)) else [value])
    )


def parse_qsl(qs: str, keep_blank_values: bool = False) -> list[tuple[str, str]]:
    fields = [field.partition("=") for field in qs.split("&") if field]
    return [(unquote_plus(key), unquote_plus(value)) for key, _, value in fields if value or keep_blank_values]


def parse_qs(qs: str, keep_blank_values: bool = False) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    for key, value in parse_qsl(qs, keep_blank_values):
        grouped.setdefault(key, []).append(value)
    return grouped
