"""The WebSocket transport, which the SDK no longer has."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, ProxyError, WebSocketException
from websockets.frames import CloseCode
from websockets.typing import Subprotocol
from websockets.uri import parse_uri

from meshtui.errors import ServerError
from meshtui.network.errors import NetworkError
from meshtui.network.headers import headers_to_send
from meshtui.network.proxies import proxy_for
from meshtui.network.route import Route
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, Send, deliver
from meshtui.workspace.config.launch import Launch

CONNECT_SECONDS = 30


class _Connect(connect):
    def __init__(self, url: str, headers: dict[str, str]) -> None:
        """Reads the disk, and raises NetworkError."""
        address = parse_uri(url)
        scheme = "wss" if address.secure else "ws"
        proxy = proxy_for(scheme, address.host, address.port)
        self._route = Route.to(scheme, address.host, proxy)
        tls: dict[str, Any] = {"ssl": self._route.tls} if address.secure else {}
        if proxy and proxy.scheme == "https":
            tls["proxy_ssl"] = self._route.tls
        super().__init__(
            url,
            subprotocols=[Subprotocol("mcp")],
            additional_headers=headers,
            proxy=proxy.url if proxy else None,
            max_size=MAX_FRAME_BYTES,
            open_timeout=None,
            close_timeout=1,
            # A server that blocks its loop during a long call answers no ping, and is still alive.
            ping_timeout=None,
            **tls,
        )

    async def open_tcp_connection(self) -> ClientConnection:
        try:
            async with asyncio.timeout(CONNECT_SECONDS if self._route.proxy else None):
                return await super().open_tcp_connection()
        except (OSError, ProxyError) as error:
            # The library's own error for a SOCKS proxy says only that it failed.
            if failure := self._route.explain(error.__cause__ or error if type(error) is ProxyError else error):
                raise failure from error
            raise

    def process_redirect(self, exc: Exception) -> Exception | str:
        # Following one would hand the configured headers to whichever host it names.
        return exc


@asynccontextmanager
async def open_websocket(launch: Launch, receiver: Receiver) -> AsyncIterator[Send]:
    url, headers = launch.settings.url or "", headers_to_send(launch.settings.headers)
    try:
        connecting = await asyncio.to_thread(
            _Connect, "ws" + url[4:] if url.lower().startswith("http") else url, headers
        )
        socket = await connecting
    except NetworkError as error:
        raise ServerError(f"cannot connect to {url}: {error}") from error
    except (OSError, ValueError, WebSocketException) as error:
        raise ServerError(f"cannot connect to {url}: {error}.\n  Check the URL, and that the server runs.") from error
    outgoing: asyncio.Queue[bytes] = asyncio.Queue()
    pumps = [asyncio.create_task(_read(socket, receiver)), asyncio.create_task(_write(socket, outgoing))]
    try:
        yield lambda message, data, headers: outgoing.put_nowait(data)
    finally:
        for pump in pumps:
            pump.cancel()
        await socket.close()


async def _read(socket: ClientConnection, receiver: Receiver) -> None:
    try:
        while True:
            deliver(await socket.recv(decode=False), receiver)
    except ConnectionClosed as error:
        too_large = error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG and not error.rcvd_then_sent
        receiver.closed(FRAME_TOO_LARGE if too_large else f"closed the WebSocket ({error})")


async def _write(socket: ClientConnection, outgoing: asyncio.Queue[bytes]) -> None:
    with suppress(ConnectionClosed):
        while True:
            await socket.send(await outgoing.get(), text=True)
