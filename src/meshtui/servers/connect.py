"""From launch settings to a session: chooses the transport, and falls back where the first attempt shows the way."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from meshtui.errors import ServerError
from meshtui.servers.errors import DiedOnProbeError, HttpStatusError, SignInRequiredError, SseEndpointError, first_cause
from meshtui.servers.notices import Notices
from meshtui.servers.protocol.handshake import negotiate
from meshtui.servers.protocol.interaction import Interaction
from meshtui.servers.protocol.peer import Peer
from meshtui.servers.protocol.session import Session
from meshtui.servers.tap import Tap
from meshtui.servers.transports.base import OpenTransport
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.settings import ProtocolVersion, ServerConfig, Transport

if TYPE_CHECKING:
    from meshtui.servers.auth.credentials import Credentials

_NOT_STREAMABLE = (400, 404, 405)
_SLOW_MODULES = {"http": "http", "sse": "http", "inline": "inprocess", "openapi": "inprocess"}


class Connector(Struct):
    config: ServerConfig
    launch: Launch
    tap: Tap
    interaction: Interaction
    notices: Notices
    credentials: Callable[[], "Credentials"]
    server_object: Any = None
    """An SDK server in this process, for an inline, OpenAPI or provided server."""
    dies_on_probe: bool = False
    """Known from an earlier start, or learned in this one."""
    stand_in: OpenTransport | None = None
    """Answers in the server's place. With it, no other transport is ever opened."""

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Session]:
        """Must be left by the task that entered it, as the SDK's transports demand."""
        async with AsyncExitStack() as stack:
            yield await self._negotiate(stack)

    async def _negotiate(self, stack: AsyncExitStack) -> Session:
        transport, protocol = self.config.transport, self.config.protocol
        if self.stand_in:
            return await self._attempt(stack, "inline", protocol)
        if transport == "http" and (self.launch.settings.url or "").lower().startswith("ws"):
            transport = "websocket"
        if module := _SLOW_MODULES.get(transport):
            # Loading the SDK on the loop would freeze a screen for a second.
            await asyncio.to_thread(importlib.import_module, f"meshtui.servers.transports.{module}")
        if protocol == "auto" and (self.dies_on_probe or transport == "sse"):
            protocol = "legacy"
        try:
            return await self._attempt(stack, transport, protocol)
        except DiedOnProbeError:
            self.tap.note("went away after the server/discover probe; trying the older handshake alone")
            self.tap.reset()
            session = await self._attempt(stack, transport, "legacy")
            self.dies_on_probe = True
            return session
        except HttpStatusError as error:
            if transport != "http" or self.config.type is not None or error.status not in _NOT_STREAMABLE:
                raise
            self.tap.note(f"streamable HTTP was answered with {error}; trying SSE")
            try:
                return await self._attempt(stack, "sse", "legacy" if protocol == "auto" else protocol)
            except (SignInRequiredError, SseEndpointError):
                raise
            except Exception as second:
                raise ServerError(f"{error}\n  As SSE: {second}\n  Check the URL's path.") from second

    async def _attempt(self, stack: AsyncExitStack, transport: Transport, protocol: ProtocolVersion) -> Session:
        peer = Peer(self.tap, self.notices.violated)
        peer.on_request = self.interaction.answer
        try:
            async with AsyncExitStack() as attempt:
                open_transport = self.stand_in or self._opener(transport)
                peer.send = await attempt.enter_async_context(open_transport(peer))
                attempt.callback(peer.closed, "was stopped")
                info = await negotiate(peer, protocol, self.interaction.capabilities)
                stack.push_async_exit(attempt.pop_all())
        except ExceptionGroup as group:
            raise first_cause(group) from None
        return Session(peer, info, self.config, self.interaction, self.notices.warn, is_http=transport == "http")

    def _opener(self, transport: Transport) -> OpenTransport:
        # Imported on demand: the SDK takes about a second to load, and a stdio server needs none of it.
        match transport:
            case "stdio":
                from meshtui.servers.transports.stdio import open_stdio

                return partial(open_stdio, self.launch)
            case "websocket":
                from meshtui.servers.transports.websocket import open_websocket

                return partial(open_websocket, self.launch)
            case "http" | "sse":
                from meshtui.servers.transports.http import open_http, open_sse

                return partial(open_http if transport == "http" else open_sse, self.credentials())
            case "inline" | "openapi":
                from meshtui.servers.transports.inprocess import open_in_process

                return partial(open_in_process, self.server_object)
