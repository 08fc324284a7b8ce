"""The relay for a server on HTTP: a reverse proxy on loopback, which streams both ways and adds no credential."""

import asyncio
import logging
import signal
import socket
from collections.abc import Iterable
from contextlib import aclosing, suppress
from urllib.parse import urlsplit

import httpx2
import uvicorn
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from meshtui.errors import UsageError
from meshtui.network.errors import cause_of
from meshtui.network.transport import RoutedTransport, proxy_note
from meshtui.tap.asgi import FAILURE_KEY, target_of, watched
from meshtui.tap.observer import Observer, Subject

CONNECT_SECONDS = 30
_LOOPBACK_NAMES = ("127.0.0.1", "localhost")
_ONE_HOP = {b"connection", b"keep-alive", b"proxy-authorization", b"proxy-connection", b"te", b"trailer", b"upgrade"}
"""These describe one connection, and not the message."""


def parse_upstream(url: str, port: int) -> httpx2.URL:
    """Raises UsageError unless a tap on this port can relay to it."""
    try:
        upstream = httpx2.URL(url)
        urlsplit(url).port  # noqa: B018
    except (httpx2.InvalidURL, ValueError) as error:
        raise UsageError(f"--to is not a URL: {error}.") from error
    if upstream.scheme not in ("http", "https") or not upstream.host:
        raise UsageError("--to must be a URL that starts with http:// or https://.")
    if upstream.userinfo:
        raise UsageError("--to holds a credential, and the tap adds none. Have the client send it in a header.")
    if upstream.host in _LOOPBACK_NAMES and upstream.port == port:
        raise UsageError(f"--port {port} is the server's own. Choose another for the tap.")
    return upstream


def tap_http(
    upstream: httpx2.URL, listener: socket.socket, *, folder: str, name: str | None = None, record: str | None = None
) -> None:
    """Relay until a signal comes."""
    observer = Observer(Subject(folder, name, [], url=str(upstream), record=record))
    # Once it has shut down, uvicorn raises the signal again, which must not end the process before the observer.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: None)
    # It would log each stream that either side breaks off, which Traffic already shows.
    logging.getLogger("uvicorn.error").setLevel(logging.CRITICAL)
    try:
        asyncio.run(_serve(upstream, listener, observer))
    finally:
        observer.close()


async def _serve(upstream: httpx2.URL, listener: socket.socket, observer: Observer) -> None:
    # The client decides how long a call may take, and how many may be open.
    timeout, limits = httpx2.Timeout(None, connect=CONNECT_SECONDS), httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(transport=RoutedTransport(limits)) as client:
        app = _guarded(watched(_Proxy(client, upstream, timeout), lambda scope: observer), upstream)
        settings = uvicorn.Config(
            app,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            date_header=False,
            proxy_headers=False,
            timeout_keep_alive=600,
            timeout_graceful_shutdown=1,
        )
        await uvicorn.Server(settings).serve([listener])


def _guarded(app: ASGIApp, upstream: httpx2.URL) -> ASGIApp:
    """The server gets its own name as Host, so its defence against DNS rebinding has to be made here."""
    refusal = PlainTextResponse("The tap answers only to 127.0.0.1 and localhost.", 421)

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if Headers(scope=scope).get("host", "").lower().partition(":")[0] not in _LOOPBACK_NAMES:
            return await refusal(scope, receive, send)
        if scope["raw_path"] == b"/":
            scope["raw_path"] = upstream.raw_path.partition(b"?")[0]
        return await app(scope, receive, send)

    return guard


class _Proxy:
    def __init__(self, client: httpx2.AsyncClient, upstream: httpx2.URL, timeout: httpx2.Timeout) -> None:
        self._client = client
        self._upstream = upstream
        self._timeout = timeout

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The request is read whole, so that a server which answers before reading it cannot hide it from the record.
        body: list[bytes] = []
        while (message := await receive())["type"] == "http.request":
            body.append(message.get("body", b""))
            if not message.get("more_body"):
                break
        else:
            return
        # A client that hangs up cancels its request, and the server must see that.
        relaying, hang_up = (
            asyncio.create_task(self._relay(scope, b"".join(body), send)),
            asyncio.ensure_future(receive()),
        )
        try:
            await asyncio.wait([relaying, hang_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            hang_up.cancel()
            relaying.cancel()
        with suppress(asyncio.CancelledError):
            await relaying

    async def _relay(self, scope: Scope, body: bytes, send: Send) -> None:
        try:
            # Built by hand, a request gets none of the HTTP client's own headers or cookies.
            request = httpx2.Request(
                scope["method"],
                self._upstream.copy_with(raw_path=target_of(scope)),
                headers=_end_to_end(scope["headers"], b"host", b"expect"),
                content=body,
                extensions={"timeout": self._timeout.as_dict()},
            )
            response = await self._client.send(request, stream=True)
        except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
            failure = scope[FAILURE_KEY] = f"The tap got no response from {self._origin}: {cause_of(error)}."
            await send({"type": "http.response.start", "status": 502, "headers": [(b"content-type", b"text/plain")]})
            await send({"type": "http.response.body", "body": failure.encode(errors="replace")})
            return
        if note := proxy_note(response):
            scope[FAILURE_KEY] = f"HTTP {response.status_code}. {note.strip()}"
        async with aclosing(response):
            headers = [
                (name, self._for_client(scope, name, value)) for name, value in _end_to_end(response.headers.raw)
            ]
            await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
            try:
                async for data in response.aiter_raw():
                    await send({"type": "http.response.body", "body": data, "more_body": True})
            except httpx2.HTTPError as error:
                # Left unfinished, the response breaks off for the client too.
                scope[FAILURE_KEY] = f"The server broke off its response: {cause_of(error)}."
                return
        await send({"type": "http.response.body", "body": b""})

    @property
    def _origin(self) -> str:
        return f"{self._upstream.scheme}://{self._upstream.netloc.decode()}"

    def _for_client(self, scope: Scope, name: bytes, value: bytes) -> bytes:
        """A redirect within the server, as from /mcp to /mcp/, must not lead the client around the tap."""
        origin = self._origin.encode()
        if name.lower() == b"location" and value.startswith(origin + b"/"):
            return b"http://" + Headers(scope=scope)["host"].encode("latin-1") + value.removeprefix(origin)
        return value


def _end_to_end(headers: Iterable[tuple[bytes, bytes]], *others: bytes) -> list[tuple[bytes, bytes]]:
    left_out = {*_ONE_HOP, b"transfer-encoding", *others}
    return [(name, value) for name, value in headers if name.lower() not in left_out]
