"""The last step of the pipeline, and the only one that reaches a server."""

from dataclasses import dataclass
from typing import Protocol

from meshtui.calls.call import Call
from meshtui.servers.pool import Servers
from meshtui.servers.protocol.peer import RequestOptions
from meshtui.values import JsonObject


class Sender(Protocol):
    """Its methods raise ServerError. A call has passed the gate, and any log entry, before a sender sees it."""

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        """Send one request, once, and give its result."""

    async def list_all(self, call: Call) -> list[JsonObject]:
        """The items on every page of a list."""


@dataclass(frozen=True)
class LiveSender:
    servers: Servers

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        definition = call.tool.definition if call.tool else None
        return await self.servers[call.server].request(call.method, call.params, options, tool=definition)

    async def list_all(self, call: Call) -> list[JsonObject]:
        connection = self.servers[call.server]
        capabilities = (await connection.ready()).info.capabilities
        return await connection.list_all(call.method) if call.method.split("/")[0] in capabilities else []
