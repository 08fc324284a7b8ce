"""Keeps the `web` server on the public internet."""

import asyncio
import ipaddress
import socket
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

import httpx2

from meshtui.errors import ConfigError, ToolError
from meshtui.network.errors import NetworkError, cause_of
from meshtui.network.proxies import Proxy, proxy_for
from meshtui.network.route import Route
from meshtui.network.transport import RouteTransport

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_NAT64 = ipaddress.IPv6Network("64:ff9b::/96")


async def resolve(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return list(dict.fromkeys(str(entry[4][0]) for entry in found))


def is_public(address: Address) -> bool:
    if isinstance(address, ipaddress.IPv6Address):
        # These kinds of address carry an IPv4 one, which is where a connection ends up.
        if address in _NAT64:
            return is_public(ipaddress.IPv4Address(address.packed[-4:]))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


class PublicTransport(httpx2.AsyncBaseTransport):
    """Connects to the very address that it has checked, so a second answer from DNS cannot lead elsewhere.

    A proxy is asked for that address too. It is given a name to resolve only where the config allows that name.
    """

    def __init__(self, allowed: "AllowedHosts") -> None:
        self._allowed = allowed
        self._used: list[RouteTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        url = request.url
        if url.scheme not in ("http", "https") or not url.host:
            raise ToolError(f"{url} is not an http or https address.")
        host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        proxy = await asyncio.to_thread(proxy_for, url.scheme, host, port)
        if proxy and self._allowed.names(host, port):
            return await self._send(request, host, proxy)
        way_out = f"To have {proxy} look it up and fetch it, add {host} to this server's allow_hosts."
        try:
            addresses = await resolve(host, port)
        except (OSError, UnicodeError, OverflowError) as error:
            raise ToolError(f"{host} cannot be found: {error}." + (f"\n  {way_out}" if proxy else "")) from error
        for address in addresses:
            self._allowed.check(host, port, ipaddress.ip_address(address))
        # Without a tunnel, a proxy would put the address in place of the Host header, and so ask for another site.
        can_tunnel = proxy is not None and (url.scheme == "https" or proxy.is_socks)
        failure: Exception = ToolError(f"{host} has no address.")
        for address in addresses:
            extensions = {**request.extensions, "sni_hostname": host}
            pinned = httpx2.Request("GET", url.copy_with(host=address), headers=request.headers, extensions=extensions)
            tunnel = await asyncio.to_thread(proxy_for, url.scheme, address, port) if can_tunnel else None
            try:
                return await self._send(pinned, host, tunnel)
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                failure = error
        if proxy:
            raise NetworkError(cause_of(failure), way_out) from failure
        raise failure

    async def aclose(self) -> None:
        for transport in self._used:
            await transport.aclose()

    async def _send(self, request: httpx2.Request, host: str, proxy: Proxy | None) -> httpx2.Response:
        # Connections are pooled by address, so a kept one could serve a name that its certificate does not cover.
        transport = await asyncio.to_thread(lambda: RouteTransport(Route.to(request.url.scheme, host, proxy)))
        self._used.append(transport)
        return await transport.handle_async_request(request)


class AllowedHosts:
    """The `allow_hosts` setting: names, globs, `name:port`, addresses and networks."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._names = [entry.lower().rstrip(".") for entry in entries]
        self._networks = []
        for entry in entries:
            with suppress(ValueError):
                self._networks.append(ipaddress.ip_network(entry.strip("[]"), strict=False))
                continue
            if "/" in entry:
                raise ConfigError(f"allow_hosts: {entry} is not a host or network. Write wiki.lan or 10.0.0.0/8.")

    def names(self, host: str, port: int) -> bool:
        """Whether the host is allowed whatever its address is."""
        name = host.lower().rstrip(".")
        return any(fnmatchcase(spelling, glob) for glob in self._names for spelling in (name, f"{name}:{port}"))

    def check(self, host: str, port: int, address: Address) -> None:
        """Raises ToolError for an address that is neither public nor allowed."""
        if not (self.names(host, port) or is_public(address) or any(address in net for net in self._networks)):
            raise ToolError(
                f"{host} is refused: {address} is a loopback, private or link-local address.\n"
                "  To allow it, add it to this server's allow_hosts."
            )
