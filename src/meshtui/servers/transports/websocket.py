"""The WebSocket transport, which the SDK no longer has."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException
from websockets.frames import CloseCode
from websockets.typing import Subprotocol

from meshtui.errors import ServerError
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, Send, deliver
from meshtui.workspace.config.launch import Launch


class _ConnectWithoutRedirects(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        # Following one would hand the configured headers to whichever host it names.
        return exc


@asynccontextmanager
async def open_websocket(launch: Launch, receiver: Receiver) -> AsyncIterator[Send]:
    url = launch.settings.url or ""
    try:
        socket = await _ConnectWithoutRedirects(
            "ws" + url[4:] if url.lower().startswith("http") else url,
            subprotocols=[Subprotocol("mcp")],
            additional_headers=launch.settings.headers,
            max_size=MAX_FRAME_BYTES,
            open_timeout=None,
            close_timeout=1,
            # A server that blocks its loop during a long call answers no ping, and is still alive.
            ping_timeout=None,
        )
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
