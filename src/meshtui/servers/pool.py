"""All of a workspace's connections, kept in step with its config."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from meshtui.errors import ConfigError, ServerError, UnknownNameError
from meshtui.events import ConfigChanged, Event, Events, Notice, ServerChanged, ToolsChanged
from meshtui.servers.cache import ToolListCache
from meshtui.servers.connection import Connection
from meshtui.servers.context import ConnectionContext
from meshtui.servers.protocol.interaction import Person
from meshtui.servers.tap import Frame
from meshtui.text import did_you_mean
from meshtui.workspace.config.acceptance import Acceptance
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

if TYPE_CHECKING:
    from meshtui.servers.recordings.writer import RecordingWriter


class RecordingEnded(Event, frozen=True):
    lines: list[str]
    """What was recorded, replaced and left out."""
    failed: list[str]
    """The servers whose recordings are incomplete."""


class Servers:
    def __init__(
        self,
        source: ConfigSource,
        store: StateStore,
        events: Events,
        mask: Masker,
        *,
        provided: Mapping[str, Any],
        ask_first: bool,
        strict: bool = False,
    ) -> None:
        """`ask_first` is for a process with a person at it.

        There, even its first config waits for acceptance, and each start of a server reads that server's files anew.
        `strict` uses no cached tool list, since only a live one can be judged. Nor does a process that records.
        """
        self.tap_listeners: list[Callable[[Frame], None]] = []
        self._source = source
        self._events = events
        self._replay_folder, record_folder = source.workspace.replay_folder, source.workspace.record_folder
        self._writer = self._begin_recording(record_folder, mask) if record_folder else None
        self._acceptance = Acceptance(source.workspace)
        self._initial = {} if ask_first else {key: item.launch_digest for key, item in source.current.servers.items()}
        self._context = ConnectionContext(
            source.workspace.root,
            events,
            mask,
            ToolListCache(None if strict or record_folder else store),
            self._record,
            self._is_accepted,
            lambda config, launch: ask_first or self._acceptance.are_values_accepted(config, launch),
            is_strict=strict,
        )
        self.agent_questions = self._context.agents
        self._connections: dict[str, Connection] = {}
        self._leaving: set[asyncio.Task[None]] = set()
        self._starts_all = False
        for name, server in provided.items():
            if name in source.current.servers:
                raise ConfigError(f"{name} is both a provider and a server in {source.path}. Rename one.")
            self._connections[name] = Connection(name, ServerConfig(inline="provided"), self._context, server)
        self._follow_config()
        events.subscribe(ConfigChanged, lambda event: self._follow_config())

    def __iter__(self) -> Iterator[Connection]:
        return iter(list(self._connections.values()))

    def __contains__(self, server_id: str) -> bool:
        return server_id in self._connections

    def __getitem__(self, server_id: str) -> Connection:
        if server_id not in self._connections:
            raise UnknownNameError(f"No server is named {server_id}.{did_you_mean(server_id, self._connections)}")
        return self._connections[server_id]

    @property
    def is_replaying(self) -> bool:
        return self._replay_folder is not None

    def ids(self) -> tuple[str, ...]:
        return tuple(self._connections)

    def set_prompt_handler(self, person: Person) -> None:
        """Put servers' questions to this person. Applies to servers that start from now on."""
        self._context.person = person

    def start_all(self) -> None:
        """Start every server side by side, and from now on any that is added, changed or accepted."""
        self._starts_all = True
        self.start_waiting()

    def start_waiting(self) -> None:
        """After `start_all`, start what has become startable, such as a server that another process accepted."""
        if self._starts_all:
            for connection in self:
                if connection.state == "stopped":
                    connection.start()

    async def settle(self, server_ids: list[str] | None = None, *, patience: float | None = 0) -> None:
        """Start servers, and wait until each has a tool list or has failed.

        One with a cached list is waited for only `patience` seconds, or to the end if that is None.
        """

        async def wait(connection: Connection) -> None:
            if connection.state == "stopped":
                connection.start()
            if connection.state == "starting":
                with suppress(ServerError, TimeoutError):
                    await asyncio.wait_for(connection.ready(), None if connection.tools is None else patience)
            else:
                await connection.renew_tools()

        chosen = self if server_ids is None else [self[server_id] for server_id in server_ids]
        await asyncio.gather(*(wait(connection) for connection in chosen if not connection.is_settled))

    def unaccepted(self) -> dict[str, ServerConfig]:
        return {connection.id: connection.config for connection in self if connection.state == "unaccepted"}

    def accept(self, servers: Mapping[str, ServerConfig]) -> None:
        """Record consent to exactly these settings, which are the ones that the person was shown."""
        if self.is_replaying:
            return
        self._acceptance.accept(servers)
        for server_id in servers:
            self._events.emit(ServerChanged(server_id))
        self.start_waiting()

    async def test(self, server_id: str, config: ServerConfig) -> Connection:
        """Try settings that are not saved. The connection comes back stopped, with its `info` and `tools`.

        Raises:
            ServerError: It did not start.
        """
        context = replace(
            self._context,
            events=Events(),
            cache=ToolListCache(None),
            record=self._tell_listeners,
            is_accepted=lambda *_: True,
            launches={},
        )
        connection = self._connect(server_id, config.model_copy(update={"enabled": True}), context)
        try:
            await connection.ready()
            return connection
        finally:
            await connection.close()

    async def close(self) -> None:
        self._starts_all = False
        await asyncio.gather(*(connection.close() for connection in self), *self._leaving)
        if self._writer:
            lines = await asyncio.to_thread(self._writer.close)
            self._events.emit(RecordingEnded(lines, self._writer.failed))

    def _begin_recording(self, folder: Path, mask: Masker) -> "RecordingWriter":
        from meshtui.servers.recordings.writer import RecordingWriter, prepare_folder

        prepare_folder(folder, self._source.current.servers)
        soon = asyncio.get_running_loop().call_soon_threadsafe
        return RecordingWriter(folder, mask, lambda text: soon(self._events.emit, Notice(text, "warning")))

    def _connect(self, server_id: str, config: ServerConfig, context: ConnectionContext) -> Connection:
        if self._replay_folder is None:
            return Connection(server_id, config, context)
        from meshtui.servers.recordings.replay import ReplayedConnection

        return ReplayedConnection(self._replay_folder, server_id, config, context)

    def _record(self, frame: Frame) -> None:
        if self._writer:
            self._writer.record(frame)
        self._tell_listeners(frame)

    def _tell_listeners(self, frame: Frame) -> None:
        for listener in self.tap_listeners:
            listener(frame)

    def _is_accepted(self, server_id: str, config: ServerConfig) -> bool:
        if self.is_replaying:
            # Nothing is launched, so there is nothing to accept.
            return True
        return self._initial.get(server_id) == config.launch_digest or self._acceptance.is_accepted(server_id, config)

    def _follow_config(self) -> None:
        old = self._connections
        self._connections = {key: connection for key, connection in old.items() if connection.is_provided}
        for server_id, config in self._source.current.servers.items():
            if server_id not in self._connections:
                self._connections[server_id] = old.get(server_id) or self._connect(server_id, config, self._context)
        for server_id, connection in old.items():
            if server_id not in self._connections:
                task = asyncio.create_task(connection.close())
                self._leaving.add(task)
                task.add_done_callback(self._leaving.discard)
            elif not connection.is_provided:
                connection.configure(self._source.current.servers[server_id])
        for server_id in old.keys() ^ self._connections.keys():
            self._events.emit(ServerChanged(server_id))
            self._events.emit(ToolsChanged(server_id))
        self.start_waiting()
