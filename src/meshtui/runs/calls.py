"""The one way that a call travels: names, argument check, gate, connection, wire."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from meshtui.catalog.arguments import bind
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.results import ResultSeen, error_detail, result_value
from meshtui.catalog.search import Search
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import check_arguments
from meshtui.errors import MeshError, RefusedError, ToolError
from meshtui.events import Events
from meshtui.servers.errors import may_have_acted
from meshtui.servers.pool import Servers
from meshtui.servers.protocol.peer import Progress, RequestOptions
from meshtui.text import clip
from meshtui.trust.audit import Audit
from meshtui.trust.gate import Gate
from meshtui.trust.identity import PERSON, Identity
from meshtui.trust.policy import Verdict
from meshtui.values import Json, JsonObject
from meshtui.workspace.masking import Masker


@dataclass(frozen=True)
class Call:
    """A call that has been checked against the live schema, with the gate's verdict."""

    identity: Identity
    tool: Tool
    arguments: JsonObject
    verdict: Verdict


@dataclass(frozen=True)
class Calls:
    servers: Servers
    catalog: Catalog
    search: Search
    gate: Gate
    audit: Audit
    events: Events
    mask: Masker

    async def live_tool(self, server_id: str, spelling: str, *, wire_first: bool, identity: Identity = PERSON) -> Tool:
        """The tool as its server defines it now, never as it was cached."""
        await self.servers[server_id].ready()
        tools = self.catalog.server(server_id)
        find = tools.wire_first if wire_first else tools.named
        return find(spelling, may_suggest=lambda tool: not self.gate.hides(identity, tool))

    def prepare(self, identity: Identity, tool: Tool, positional: Sequence[Json], keywords: JsonObject) -> Call:
        """Raises ArgumentError or RefusedError, and then nothing may be sent."""
        if self.gate.hides(identity, tool):
            raise self._refusal(identity, tool, "a rule denies it")
        arguments = bind(tool, positional, keywords)
        check_arguments(tool, arguments)
        verdict = self.gate.judge(identity, tool, arguments)
        if verdict.action == "refuse":
            raise self._refusal(identity, tool, verdict.reason)
        self.search.before_call(tool, identity.agent)
        return Call(identity, tool, arguments, verdict)

    async def send(
        self,
        call: Call,
        *,
        run_id: str | None = None,
        private: bool = False,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> JsonObject:
        """The tool's whole result. A held call must first have been approved, and then carries the action `run`."""
        if call.verdict.action not in ("run", "log"):
            raise RefusedError(f"{call.tool.name} has not been approved.")
        tool = call.tool
        options = RequestOptions(on_progress=on_progress, private=private or call.verdict.access == "secret")
        params = {"name": tool.wire_name, "arguments": call.arguments}
        if call.verdict.action == "run":
            return await self.servers[tool.server].request("tools/call", params, options, tool=tool.definition)

        def log(event: str, **detail: Json) -> None:
            shown = {} if options.private else detail
            self.audit.record(
                call.identity.actor, event, server=tool.server, tool=tool.wire_name, run_id=run_id, **shown
            )

        # Logged before it is sent, so that a crash cannot leave a write off the record.
        log("sent", arguments=call.arguments)
        try:
            result = await self.servers[tool.server].request("tools/call", params, options, tool=tool.definition)
        except BaseException as error:
            log(
                "failed" if isinstance(error, MeshError) and not may_have_acted(error) else "unknown",
                outcome=str(error),
            )
            raise
        failed = result.get("isError") is True
        log("failed" if failed else "applied", outcome=clip(error_detail(result), 500) if failed else None)
        return result

    def value(self, call: Call, result: JsonObject, *, private: bool = False) -> Json:
        """What a snippet gets for this result. Raises ToolError where the tool reports one."""
        try:
            value = result_value(call.tool, result)
        except ToolError as error:
            raise ToolError(self.mask(str(error))) from None
        if not private and call.verdict.access != "secret":
            self.events.emit(ResultSeen(call.tool, result, value))
        return value

    def preview(self, tool: Tool, arguments: JsonObject) -> tuple[str, str] | None:
        """The text before and after a write, from an in-process server that has a `preview` method."""
        preview = getattr(self.servers[tool.server].server_object, "preview", None)
        texts: tuple[str, str] | None = preview(tool.wire_name, arguments) if preview else None
        return texts

    def _refusal(self, identity: Identity, tool: Tool, reason: str) -> RefusedError:
        self.audit.record(identity.actor, "refused", server=tool.server, tool=tool.wire_name, outcome=reason)
        return RefusedError(f"{tool.name} was refused: {reason}.")
