"""Single calls, outside any snippet."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager

from msgspec import Struct
from msgspec.structs import replace

from meshtui.calls.call import Caller, Outcome
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.resources import Resources
from meshtui.calls.senders import WatchedSender, schema_violations
from meshtui.catalog.results import media_beside, text_beside
from meshtui.catalog.tool import Tool
from meshtui.sandbox.values import to_argument
from meshtui.servers.protocol.peer import Progress
from meshtui.servers.story import LINGER_SECONDS, Story
from meshtui.trust.identity import Scope
from meshtui.values import JsonObject

__all__ = ["Calls", "Outcome", "Progress", "Resources", "Story", "media_beside", "schema_violations", "text_beside"]


class Calls(Struct, frozen=True):
    _scope: Scope
    _pipeline: Pipeline

    async def live_tool(self, server_id: str, spelling: str, *, wire_first: bool = True) -> Tool:
        """The tool as its server defines it now. It starts the server if need be."""
        return await self._pipeline.live_tool(self._scope, server_id, spelling, wire_first=wire_first)

    async def send(
        self,
        tool: Tool,
        arguments: JsonObject,
        on_progress: Callable[[Progress], None] | None = None,
        *,
        unchecked: bool = False,
    ) -> Outcome:
        """Raises a MeshError if the call is not sent, as a call that needs approval is not.

        `unchecked` sends the arguments exactly as they are, which the gate lets only a person do.
        """
        if isinstance(self._pipeline.sender, WatchedSender):
            self._pipeline.catalog.observed.skip_warning(tool)
        if unchecked:
            params = {"name": tool.wire_name, "arguments": to_argument(arguments)}
            call = await self._pipeline.prepare_request(self._scope, tool.server, "tools/call", params)
        else:
            call = await self._pipeline.prepare(self._scope, tool, [to_argument(arguments)], {})
        return await self._pipeline.send(call, Caller(on_progress))

    async def send_unless_held(self, tool: Tool, arguments: JsonObject) -> Outcome | None:
        call = await self._pipeline.prepare(self._scope, tool, [to_argument(arguments)], {})
        outcome = await self._pipeline.send_unless_held(call)
        return outcome if isinstance(outcome, Outcome) else None

    @asynccontextmanager
    async def watched(self, server_id: str, story: Story) -> AsyncIterator["Calls"]:
        """Calls whose story is told: what the server says meanwhile, and what official clients would reject."""
        pipeline = self._pipeline
        with self._listening(server_id, story):
            yield Calls(self._scope, replace(pipeline, sender=WatchedSender(pipeline.sender, story.violations.append)))
            await asyncio.sleep(LINGER_SECONDS)

    async def send_with_stderr(
        self, tool: Tool, arguments: JsonObject, on_progress: Callable[[Progress], None], *, unchecked: bool
    ) -> tuple[Outcome, Story | None]:
        """Like `send`. For a call that fails and has no secret, it also gives what the server said meanwhile."""
        mask = self._pipeline.mask
        story = Story(mask)
        with self._listening(tool.server, story):
            outcome = await self.send(tool, arguments, on_progress, unchecked=unchecked)
            access, sent = outcome.call.verdict.access, outcome.call.arguments
            # A rule that denies a call may hide one that makes it secret.
            if outcome.error is None or access.is_secret or access.rule == "deny" or mask.value(sent) != sent:
                return outcome, None
            await asyncio.sleep(LINGER_SECONDS)
        return outcome, story

    def resources(self, server_id: str) -> Resources:
        return Resources(self._pipeline, self._scope, server_id)

    def _listening(self, server_id: str, story: Story) -> AbstractContextManager[object]:
        self._pipeline.gate.require_person(self._scope.identity, "read a server's stderr and logs")
        return story.listening(self._pipeline.servers, server_id)
