"""The last step of the pipeline, and the only one that reaches a server."""

from collections.abc import Callable
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from meshtui.calls.call import Call
from meshtui.catalog.validation import find_breach_fully
from meshtui.events import Events
from meshtui.servers.errors import RejectedAnswerError
from meshtui.servers.notices import ViolationSeen
from meshtui.servers.pool import Servers
from meshtui.servers.protocol.peer import RequestOptions
from meshtui.servers.protocol.violations import result_violations
from meshtui.values import JsonObject
from meshtui.workspace.masking import Masker


class Sender(Protocol):
    """Its methods raise ServerError. A call has passed the gate, and any log entry, before a sender sees it."""

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        """Send one request, once, and give its result."""

    async def list_all(self, call: Call) -> list[JsonObject]:
        """The items on every page of a list."""


class LiveSender(Struct, frozen=True):
    servers: Servers

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        definition = call.tool.definition if call.tool else None
        return await self.servers[call.server].request(call.method, call.params, options, tool=definition)

    async def list_all(self, call: Call) -> list[JsonObject]:
        connection = self.servers[call.server]
        capabilities = (await connection.ready()).info.capabilities
        return await connection.list_all(call.method) if call.method.split("/")[0] in capabilities else []


class StrictSender(Struct, frozen=True):
    """Fails any sender's result that official clients would reject. A strict connection judges the frames around it."""

    sender: Sender
    events: Events
    mask: Masker

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        result = await self.sender.send(call, options)
        if found := result_violations(result, call.method) or await schema_violations(call, result):
            self.events.emit(ViolationSeen(call.server, self.mask.value(found)))
            raise RejectedAnswerError(self.mask.value(found), result, tool=call.tool.name if call.tool else call.server)
        return result

    async def list_all(self, call: Call) -> list[JsonObject]:
        return await self.sender.list_all(call)


class WatchedSender(Struct, frozen=True):
    """For a call that a person is watching: asks for the server's logs, and tells of violations as they come."""

    sender: Sender
    on_violation: Callable[[str], None]

    async def send(self, call: Call, options: RequestOptions) -> JsonObject:
        return await self.sender.send(call, replace(options, on_violation=self.on_violation, wants_logs=True))

    async def list_all(self, call: Call) -> list[JsonObject]:
        return await self.sender.list_all(call)


async def schema_violations(call: Call, result: JsonObject) -> list[str]:
    """How a result breaks its tool's `outputSchema`, in the form that `violations` gives."""
    if call.tool is None or (result.get("isError") is True and result.get("structuredContent") is None):
        return []
    breach = await find_breach_fully(call.tool, result)
    return [f"The result breaks the tool's outputSchema: {breach}."] if breach else []
