"""Which proxy a connection goes through, by the usual variables or else the system's settings."""

import base64
import ipaddress
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote, urlsplit

from meshtui.network.errors import NetworkError

_SETTINGS = {
    "http": ("http", "all"),
    "https": ("https", "all"),
    "ws": ("ws", "socks", "https", "http", "all"),
    "wss": ("wss", "socks", "https", "all"),
}
"""For each scheme of a URL, the settings that may name its proxy. The first that is set counts."""
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5h": 1080}
# The credentials end at the last @, so a password works whether or not its signs are escaped.
_PROXY = re.compile(
    r"(?:(?P<scheme>[a-z\d]+)://)?(?:(?P<user>[^:]*)(?::(?P<password>.*))?@)?(?P<address>[^@]*)", re.I | re.S
)


@dataclass(frozen=True)
class Proxy:
    scheme: str
    address: str
    """Its host and port."""
    source: str
    """The variable that names it, or a phrase for the system's settings."""
    credentials: tuple[str, str] | None = field(repr=False)

    def __str__(self) -> str:
        return f"the {'SOCKS ' * self.is_socks}proxy {self.address} (from {self.source})"

    @property
    def is_socks(self) -> bool:
        return self.scheme == "socks5h"

    @property
    def url(self) -> str:
        """With the credentials, so never for a message."""
        userinfo = ":".join(quote(part, safe="", errors="replace") for part in self.credentials or ())
        return f"{self.scheme}://{userinfo}{'@' * bool(userinfo)}{self.address}"

    def failure(self, cause: str, host: str) -> NetworkError:
        if re.search(r"\b40[17]\b|password|authentic", cause, re.IGNORECASE):
            advice = f"Check the credentials in {self.source}, which are written as USER:PASSWORD@{self.address}."
        else:
            advice = f"Check the proxy and the address. To connect directly, add {host} to NO_PROXY."
        return NetworkError(f"{self} failed: {cause}", advice)


def is_this_machine(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        return address.is_loopback or address.is_unspecified
    return f".{host.lower().rstrip('.')}".endswith(".localhost")


def proxy_for(scheme: str, host: str, port: int | None) -> Proxy | None:
    """None for a direct connection. Reading the system's settings can block.

    Raises:
        NetworkError: The setting that applies to this address cannot be used. Any other setting may be wrong.
    """
    if is_this_machine(host):
        return None
    from urllib.request import getproxies, proxy_bypass

    settings = getproxies()
    key = next((key for key in _SETTINGS.get(scheme, ()) if settings.get(key, "").strip()), None)
    if key is None or proxy_bypass(f"{host}:{port or (443 if scheme in ('https', 'wss') else 80)}"):
        return None
    if any(_matches(entry, host.lower()) for entry in re.findall(r"[^,\s]+", settings.get("no", "").lower())):
        return None
    return _parse(key, settings[key])


def proxy_secrets() -> Iterator[str]:
    """The passwords in the proxy variables, which a proxy's error page or a child's stderr may repeat."""
    for name in os.environ:
        if name.lower().endswith("_proxy") and (parts := _PROXY.fullmatch(os.environ[name].strip())) and parts["user"]:
            password = parts["password"] or ""
            basic = unquote(f"{parts['user']}:{password}").encode(errors="replace")
            yield from (password, unquote(password), base64.b64encode(basic).decode())


def _matches(entry: str, host: str) -> bool:
    """Networks and globs, which are usual in NO_PROXY and which the standard library does not read."""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    return fnmatchcase(host, entry.rpartition("://")[2])


def _parse(key: str, text: str) -> Proxy:
    variables = (name for name in (f"{key.upper()}_PROXY", f"{key}_proxy") if os.environ.get(name) == text)
    source = next(variables, "the system's settings")
    # The setting is never quoted: where it is malformed, any part of it may be a password.
    unusable = NetworkError(
        f"the proxy in {source} cannot be used",
        "Write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT, with any USER:PASSWORD@ before HOST.",
    )
    parts = _PROXY.fullmatch(text.strip())
    if parts is None:
        raise unusable
    scheme = (parts["scheme"] or "http").lower()
    # The proxy resolves names, since a network that needs one often has no other way to.
    scheme = "socks5h" if key == "socks" or scheme in ("socks", "socks5") else scheme
    try:
        address = urlsplit(f"//{parts['address']}")
        host, port = (address.hostname or "").encode("idna").decode(), address.port
    except ValueError:
        raise unusable from None
    if scheme not in _DEFAULT_PORTS or not re.fullmatch(r"[\w.:-]+", host):
        raise unusable
    credentials = (unquote(parts["user"]), unquote(parts["password"] or "")) if parts["user"] else None
    return Proxy(
        scheme, f"{f'[{host}]' if ':' in host else host}:{port or _DEFAULT_PORTS[scheme]}", source, credentials
    )
