"""A connection that is answered from a recording. It has no way to start, load or reach its server."""

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from meshtui.errors import ServerError, UsageError
from meshtui.offload import in_thread
from meshtui.servers.connect import Connector
from meshtui.servers.connection import Connection
from meshtui.servers.context import ConnectionContext
from meshtui.servers.errors import RpcError
from meshtui.servers.protocol.interaction import Interaction
from meshtui.servers.recordings.matching import Matcher
from meshtui.servers.recordings.player import Player, handshake_of
from meshtui.servers.recordings.recording import read_recording, recording_path
from meshtui.servers.transports.base import Receiver, Send, deliver
from meshtui.values import JsonObject
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.settings import ServerConfig


class ReplayedConnection(Connection):
    def __init__(self, folder: Path, server_id: str, config: ServerConfig, context: ConnectionContext) -> None:
        super().__init__(server_id, config, context)
        self._path = recording_path(folder, server_id)
        self._matcher: Matcher | None = None
        """It outlasts a restart, as the order of repeats did while they were recorded."""

    def credentials(self) -> NoReturn:
        raise UsageError(f"{self.id}: is being replayed, so it has no sign-in. Leave out --replay.")

    def _resolve(self) -> Launch:
        # A variable that is not set stops nothing here. Those that are set are still masked.
        return replace(super()._resolve(), problem=None)

    async def _connector(self) -> Connector:
        self.tap.reset()
        self._matcher = self._matcher or await in_thread("recordings", self._load)
        self.tap.note(f"replaying {self._path}")
        config, context = self.config, self._context
        if config.protocol == "auto" and handshake_of(self._matcher.recording).method == "initialize":
            config = config.model_copy(update={"protocol": "legacy"})
        interaction = Interaction(self.launch, context.person, context.agents, context.mask, self._notices.tell)
        player = partial(_open_player, self._matcher)
        return Connector(config, self.launch, self.tap, interaction, self._notices, self.credentials, stand_in=player)

    def _load(self) -> Matcher:
        if not self._path.exists():
            raise ServerError(f"has no recording, and a replay starts no server.\n  Make {self._path} with --record.")
        recording = read_recording(self._path)
        handshake_of(recording)
        return Matcher(recording)


@asynccontextmanager
async def _open_player(matcher: Matcher, receiver: Receiver) -> AsyncIterator[Send]:
    player = Player(
        matcher,
        lambda message: deliver(json.dumps(message).encode(), receiver),
        lambda request_id, error: receiver.failed(request_id, RpcError(error["message"], error["code"])),
    )

    def send(message: JsonObject, data: bytes, headers: Mapping[str, str]) -> None:
        asyncio.get_running_loop().call_soon(player.receive, json.loads(data))

    yield send
