"""The transport under every HTTP client. The library does the connecting; this chooses the route and explains it."""

import asyncio
from typing import Any

import httpx2

from meshtui.network.errors import NetworkError, cause_of, network_cause
from meshtui.network.proxies import proxy_for
from meshtui.network.route import Route

_RELAYED_BY = "meshtui.proxy"
_PROXY_AUTHENTICATION_REQUIRED = 407
_LIMITS = httpx2.Limits(max_connections=100, max_keepalive_connections=20)


class RoutedTransport(httpx2.AsyncBaseTransport):
    """Sets nothing up until an origin is asked for, so a setting that does not apply to it cannot break it.

    A failure of the route is a `ConnectError`, for `describe`. The transport can be used again after it is closed.
    """

    def __init__(self, limits: httpx2.Limits = _LIMITS) -> None:
        self._limits = limits
        self._pools: dict[tuple[str, str, int | None], RouteTransport] = {}
        self._setting_up = asyncio.Lock()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        origin = (request.url.scheme, request.url.raw_host.decode(), request.url.port)
        async with self._setting_up:
            if origin not in self._pools:
                try:
                    self._pools[origin] = await asyncio.to_thread(self._set_up, *origin)
                except NetworkError as error:
                    raise httpx2.ConnectError(str(error)) from error
        return await self._pools[origin].handle_async_request(request)

    async def aclose(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].aclose()

    def _set_up(self, scheme: str, host: str, port: int | None) -> "RouteTransport":
        return RouteTransport(Route.to(scheme, host, proxy_for(scheme, host, port)), self._limits)


class RouteTransport(httpx2.AsyncHTTPTransport):
    """Sends every request by one route."""

    def __init__(self, route: Route, limits: httpx2.Limits = _LIMITS) -> None:
        proxy = None
        if route.proxy:
            proxy = httpx2.Proxy(route.proxy.url, ssl_context=route.tls if route.proxy.scheme == "https" else None)
        super().__init__(verify=route.tls, proxy=proxy, limits=limits)
        self._route = route

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        proxy = self._route.proxy
        tunnel = _Tunnel(request.extensions.get("timeout", {}).get("connect"))
        try:
            if proxy is None:
                return await super().handle_async_request(request)
            async with tunnel.time_limit:
                request.extensions["trace"] = tunnel.trace
                response = await super().handle_async_request(request)
        # The SOCKS library's own errors come through unwrapped.
        except Exception as error:
            was_connecting = not tunnel.is_open if proxy else isinstance(error, httpx2.ConnectError)
            if was_connecting and (failure := self._route.explain(error)):
                raise httpx2.ConnectError(str(failure)) from failure
            if proxy and isinstance(error, httpx2.TransportError):
                error.args = (f"{cause_of(error)}, through {proxy}",)
            raise
        if request.url.scheme == "http" and not proxy.is_socks:
            if response.status_code == _PROXY_AUTHENTICATION_REQUIRED:
                await response.aclose()
                failure = proxy.failure("407 Proxy Authentication Required", self._route.host)
                raise httpx2.ConnectError(str(failure)) from failure
            response.extensions[_RELAYED_BY] = proxy
        return response


class _Tunnel:
    """Tells talking to the proxy from sending the request. The library would time and report both as the latter."""

    def __init__(self, seconds: float | None) -> None:
        self.is_open = False
        self.time_limit = asyncio.timeout(None)
        self._seconds = seconds

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        if self.is_open or self.time_limit.expired():
            return
        if event.endswith("connect_tcp.started") and self._seconds is not None:
            self.time_limit.reschedule(asyncio.get_running_loop().time() + self._seconds)
        elif event.endswith("send_request_headers.started") and details["request"].method != b"CONNECT":
            self.is_open = True
            self.time_limit.reschedule(None)


def describe(error: Exception, advice: str = "") -> str:
    """The cause of a failed request as a sentence, and the way out: the route's own, or else `advice`."""
    if cause := network_cause(error):
        return str(cause)
    return f"{cause_of(error)}.\n  {advice}".rstrip()


def proxy_note(response: httpx2.Response) -> str:
    """A further line for an error status. Without a tunnel, a proxy's refusal looks like the server's."""
    proxy = response.extensions.get(_RELAYED_BY)
    if proxy is None or not (response.status_code in (401, 403) or response.is_server_error):
        return ""
    return f"\n  This answer may be from {proxy}. To connect directly, add {response.url.host} to NO_PROXY."
