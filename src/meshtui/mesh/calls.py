"""Single calls, outside any snippet."""

from collections.abc import Callable
from dataclasses import dataclass

from meshtui.calls.call import Caller, Outcome
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.resources import Resources
from meshtui.catalog.tool import Tool
from meshtui.sandbox.values import to_argument
from meshtui.servers.protocol.peer import Progress
from meshtui.trust.identity import Scope
from meshtui.values import JsonObject

__all__ = ["Calls", "Outcome", "Progress", "Resources"]


@dataclass(frozen=True)
class Calls:
    _scope: Scope
    _pipeline: Pipeline

    async def live_tool(self, server_id: str, spelling: str, *, wire_first: bool = True) -> Tool:
        """The tool as its server defines it now. It starts the server if need be."""
        return await self._pipeline.live_tool(self._scope, server_id, spelling, wire_first=wire_first)

    async def send(
        self, tool: Tool, arguments: JsonObject, on_progress: Callable[[Progress], None] | None = None
    ) -> Outcome:
        """Raises a MeshError if the call is not sent, as a call that needs approval is not."""
        call = await self._pipeline.prepare(self._scope, tool, [to_argument(arguments)], {})
        return await self._pipeline.send(call, Caller(on_progress))

    async def send_unless_held(self, tool: Tool, arguments: JsonObject) -> Outcome | None:
        call = await self._pipeline.prepare(self._scope, tool, [to_argument(arguments)], {})
        return None if call.verdict.action == "hold" else await self._pipeline.send(call)

    def resources(self, server_id: str) -> Resources:
        return Resources(self._pipeline, self._scope, server_id)
