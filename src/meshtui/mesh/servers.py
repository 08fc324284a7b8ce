"""Servers as a person manages them. Nothing here sends a call: that goes through the pipeline."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Iterator, Mapping

from msgspec import Struct

from meshtui.runs.runner import Runner
from meshtui.servers.connection import Connection, State
from meshtui.servers.notices import ViolationSeen
from meshtui.servers.pool import RecordingEnded, Servers
from meshtui.servers.protocol.handshake import ServerInfo
from meshtui.servers.protocol.interaction import Person
from meshtui.servers.protocol.questions import AgentQuestions
from meshtui.servers.watch import local_sources, relative_pattern
from meshtui.values import JsonObject
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.settings import ServerConfig

__all__ = [
    "ClockPausingHandler",
    "RecordingEnded",
    "ServerHandle",
    "ServerList",
    "State",
    "ViolationSeen",
    "local_sources",
    "relative_pattern",
]


class ServerHandle(Struct, frozen=True):
    """It shows the server as it is at each moment."""

    _connection: Connection
    _servers: Servers

    @property
    def id(self) -> str:
        return self._connection.id

    @property
    def config(self) -> ServerConfig:
        return self._connection.config

    @property
    def launch(self) -> Launch:
        return self._connection.launch

    @property
    def state(self) -> State:
        return self._connection.state

    @property
    def error(self) -> str | None:
        """Why it failed, masked."""
        return self._connection.error

    @property
    def info(self) -> ServerInfo | None:
        return self._connection.info

    @property
    def tools(self) -> list[JsonObject] | None:
        """The live list once it is ready, and before that the cached one, if any."""
        return self._connection.tools

    @property
    def warnings(self) -> list[str]:
        return self._connection.warnings

    @property
    def fatal_violation(self) -> str | None:
        return self._connection.fatal_violation

    @property
    def needs_sign_in(self) -> bool:
        return self._connection.needs_sign_in

    @property
    def is_provided(self) -> bool:
        return self._connection.is_provided

    @property
    def starting_since(self) -> float:
        return self._connection.starting_since

    @property
    def unwatched_sources(self) -> list[str]:
        """The local files that its command names, while it has no `watch`."""
        return [] if self.config.watch else local_sources(self.launch)

    def stderr(self, lines: int = 20) -> list[str]:
        return self._connection.stderr(lines)

    async def ready(self) -> None:
        """Start it if need be, and wait until it is up. Raises ServerError."""
        await self._connection.ready()

    def restart(self) -> None:
        """This also accepts the values that its files hold now, for gateways that have kept older ones."""
        if self.state != "unaccepted" and not self.is_provided:
            self._servers.accept({self.id: self.config})
        self._connection.restart()

    async def sign_in(self, open_url: Callable[[str], Awaitable[object]]) -> None:
        """`open_url` must show or open the URL and return. Cancel to stop waiting for the person."""
        await _load_sdk()
        from meshtui.servers.auth.signin import sign_in

        await sign_in(self._connection, open_url)

    async def sign_out(self) -> bool:
        """Says whether there were any tokens."""
        await _load_sdk()
        from meshtui.servers.auth.signin import sign_out

        return await sign_out(self._connection)


class ServerList(Struct, frozen=True):
    _servers: Servers

    def __iter__(self) -> Iterator[ServerHandle]:
        return (ServerHandle(connection, self._servers) for connection in self._servers)

    def __contains__(self, server_id: str) -> bool:
        return server_id in self._servers

    def __getitem__(self, server_id: str) -> ServerHandle:
        return ServerHandle(self._servers[server_id], self._servers)

    def ids(self) -> tuple[str, ...]:
        return self._servers.ids()

    def unaccepted(self) -> dict[str, ServerConfig]:
        return self._servers.unaccepted()

    def accept(self, servers: Mapping[str, ServerConfig]) -> None:
        """Record consent to exactly these settings, which are the ones that the person was shown."""
        self._servers.accept(servers)

    @property
    def agent_questions(self) -> AgentQuestions:
        return self._servers.agent_questions

    def declare_elicitation(self, modes: frozenset[str]) -> None:
        """For a gateway: one of its clients can show these kinds of question, which servers may therefore ask."""
        if not modes <= self.agent_questions.modes:
            self.agent_questions.modes |= modes
            for connection in self._servers:
                connection.declare_capabilities()

    async def test(self, server_id: str, config: ServerConfig) -> ServerHandle:
        """Try settings that are not saved. It comes back stopped, with its `info` and `tools`. Raises ServerError."""
        return ServerHandle(await self._servers.test(server_id, config), self._servers)


class ClockPausingHandler(Struct, frozen=True):
    """Stops the clocks of runs while a person answers a server's question."""

    _person: Person
    _runner: Runner

    async def elicit(self, server: str, request: JsonObject) -> JsonObject:
        with self._runner.clocks_paused():
            return await self._person.elicit(server, request)

    async def sample(self, server: str, request: JsonObject) -> str | None:
        with self._runner.clocks_paused():
            return await self._person.sample(server, request)


async def _load_sdk() -> None:
    """On the loop, importing it would freeze a screen for a second."""
    await asyncio.to_thread(importlib.import_module, "meshtui.servers.auth.signin")
