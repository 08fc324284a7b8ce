"""The path of every call: names, argument check, gate, record, sender, outcome."""

import time
from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from meshtui.calls.binding import Bindings
from meshtui.calls.call import Call, Caller, Outcome
from meshtui.calls.ledger import Ledger, NotSentError
from meshtui.calls.previews import Previews
from meshtui.calls.senders import Sender
from meshtui.calls.turns import Turns
from meshtui.catalog.arguments import bind
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.results import ResultSeen, error_detail, result_value
from meshtui.catalog.search.log import CallEnded, CallStatus
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import verify_arguments
from meshtui.errors import MeshError, ServerError, ToolError, UnknownNameError
from meshtui.events import Events
from meshtui.servers.errors import RejectedAnswerError
from meshtui.servers.pool import Servers
from meshtui.servers.protocol.peer import RequestOptions
from meshtui.servers.protocol.questions import Origin
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Scope
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Proposal, Request
from meshtui.trust.targets import path_in
from meshtui.values import UPLOADS_KEY, Json, JsonObject, compact
from meshtui.workspace.masking import Masker

MAX_HELD_CHARACTERS = 8 * 2**20
MAX_ERROR_CHARACTERS = 8_000

_ANYONE = Caller()


class Pipeline(Struct, frozen=True):
    """The `prepare` methods raise a MeshError if nothing may be sent. `replace` swaps the sender."""

    sender: Sender
    servers: Servers
    catalog: Catalog
    gate: Gate
    bindings: Bindings
    ledger: Ledger
    events: Events
    mask: Masker
    previews: Previews
    turns: Turns
    check: Callable[[Tool, JsonObject], Awaitable[None]] = verify_arguments

    async def live_tool(
        self, scope: Scope, server: str, spelling: str, *, wire_first: bool, caller: Caller = _ANYONE
    ) -> Tool:
        """The tool as its server defines it now, never as it was cached."""
        # The spelling is any text that the snippet chose, so after a secret it stays out of the log.
        self.gate.admit_server(scope, server, "(withheld)" if caller.has_secret() else spelling)
        await self._reach(server, caller)
        try:
            return self._find(scope, server, spelling, wire_first)
        except UnknownNameError:
            if not self.servers[server].reports_changes_apart:
                raise
        # The call before may have added the tool, and the report of that may still be on its way.
        self.servers[server].invalidate_tools()
        await self._reach(server, caller)
        return self._find(scope, server, spelling, wire_first)

    def _find(self, scope: Scope, server: str, spelling: str, wire_first: bool) -> Tool:
        tools = self.catalog.server(server)
        find = tools.wire_first if wire_first else tools.named
        return find(spelling, may_suggest=lambda tool: not self.gate.hides(scope.identity, tool))

    async def prepare(self, scope: Scope, tool: Tool, positional: Sequence[Json], keywords: JsonObject) -> Call:
        self.gate.admit_tool(scope, tool)
        arguments = bind(tool, positional, keywords)
        await self.check(tool, arguments)
        await self.gate.study(scope, tool, arguments)
        verdict = self.gate.admit_call(scope, tool, arguments)
        return Call(scope, tool.server, "tools/call", {"name": tool.wire_name, "arguments": arguments}, verdict, tool)

    async def prepare_request(
        self, scope: Scope, server: str, method: str, params: JsonObject, caller: Caller = _ANYONE
    ) -> Call:
        """Any request as it stands, with no check of its arguments."""
        self.gate.admit_server(scope, server, method)
        await self._reach(server, caller)
        verdict = self.gate.admit_request(scope, server, method, params)
        tool = self.catalog.server(server).by_wire_name.get(str(params.get("name"))) if method == "tools/call" else None
        return Call(scope, server, method, params, verdict, tool)

    async def hold(self, call: Call, caller: Caller = _ANYONE) -> Request:
        """What to propose for a call that the gate holds."""
        assert call.tool is not None
        if len(compact(call.arguments)) > MAX_HELD_CHARACTERS:
            reason = f"arguments over {MAX_HELD_CHARACTERS // 2**20} MiB cannot wait for review"
            raise self.gate.refuse_call(call.scope, call.tool, reason)
        with caller.waiting():
            preview = await self.preview(call.scope, call.tool, call.arguments, is_private=caller.has_secret())
        self._tell_ended(call, "held")
        return await self.bindings.request_for(call, call.tool, preview)

    async def preview(
        self, scope: Scope, tool: Tool, arguments: JsonObject, *, is_private: bool = False
    ) -> Preview | None:
        """What this call would replace at this moment, if its server can be asked."""
        way = None if self.gate.is_secret(scope, tool, arguments) else self.previews.locate(tool, arguments)
        return way and await self.previews.read(self.sender, scope, tool.server, way, is_private=is_private)

    async def send(self, call: Call, caller: Caller = _ANYONE) -> Outcome:
        """Raises RefusedError or StorageError if it was not sent. A held call is sent only by `deliver`."""
        outcome = await self.send_unless_held(call, caller)
        if isinstance(outcome, Call):
            raise self.gate.refuse(call.scope, call.server, call.params.get("name"), "it has not been approved")
        return outcome

    async def send_unless_held(self, call: Call, caller: Caller = _ANYONE) -> Outcome | Call:
        """Gives the call back, with its last verdict, if it needs approval. That may turn out only as it is logged."""
        if call.verdict.action == "log":
            return await self._send_logged(call, caller)
        return await self._transmit(call, caller, None) if call.verdict.action == "run" else call

    async def list_all(self, call: Call) -> list[JsonObject]:
        return await self.sender.list_all(call)

    async def deliver(self, scope: Scope, proposal: Proposal, caller: Caller = _ANYONE) -> Outcome:
        """Check an approved proposal once more, and send it at most once. It waits for storage as long as it must.

        Raises what `explain_unsent` gives if it will not be sent.
        """
        released, arguments = None, proposal.arguments
        target = proposal.preview.turn if proposal.preview else path_in(arguments)
        async with self.turns.take(proposal.request.server, target, caller):
            with caller.waiting():
                try:
                    while released is None:
                        released = await self._release(scope, proposal, caller)
                except NotSentError as error:
                    raise await self.ledger.close_unsent(proposal, error) from None
            return await self._replace(*released, caller, proposal)

    async def _send_logged(self, call: Call, caller: Caller) -> Outcome | Call:
        assert call.tool is not None
        way = None if caller.has_secret() else self.previews.locate(call.tool, call.arguments)
        async with self.turns.take(call.server, way.turn if way else None, caller):
            with caller.waiting():
                before = way and await self.previews.read(self.sender, call.scope, call.server, way, is_private=False)
                call = await self.ledger.open_logged(call, is_private=caller.has_secret(), has_waited=way is not None)
            return call if call.verdict.action == "hold" else await self._replace(call, before, caller, None)

    async def _replace(self, call: Call, before: Preview | None, caller: Caller, proposal: Proposal | None) -> Outcome:
        """Send a write, and keep what is needed to undo it."""
        launch_digest = self.servers[call.server].config.launch_digest
        outcome = await self._transmit(call, caller, proposal)
        if before and before.standing != "unknown" and not outcome.error and not caller.has_secret():
            with caller.waiting():
                after = await self.previews.read(self.sender, call.scope, call.server, before, is_private=False)
            self.ledger.keep_replaced(call, proposal, launch_digest, before, after)
        return outcome

    async def _release(self, scope: Scope, proposal: Proposal, caller: Caller) -> tuple[Call, Preview | None] | None:
        """None if storage has failed for so long that the slow checks are due again."""
        request = proposal.request
        if why := self.bindings.why_launch_differs(request.server, request.launch_digest):
            raise NotSentError("stale", why)
        try:
            self.servers[request.server].invalidate_tools()
            await self.servers[request.server].ready()
            tool = self.catalog.server(request.server).by_wire_name[request.tool]
        except (UnknownNameError, KeyError) as error:
            raise NotSentError("stale", f"{request.server} no longer has the tool {request.tool}.") from error
        except ServerError as error:
            raise NotSentError("failed", f"Not sent. {error}") from error
        uploads = await self.bindings.uploads(tool, request.arguments)
        await self.gate.study(scope, tool, proposal.arguments)
        now = await self.preview(scope, tool, proposal.arguments, is_private=caller.has_secret())
        params: JsonObject = {"name": tool.wire_name, "arguments": proposal.arguments}
        if uploads is not None and proposal.edited is None:
            # The server compares these with what it reads, so that a file cannot change after the check below.
            params["_meta"] = {UPLOADS_KEY: uploads}

        def check() -> Call:
            verdict = self.gate.judge(scope, tool, proposal.arguments)
            why = self.gate.variables_differ(scope, tool.server)
            if why := why or self.bindings.why_stale(proposal, tool, uploads, now):
                raise NotSentError("stale", why)
            if verdict.action == "refuse":
                raise NotSentError("stale", f"Policy now refuses it: {verdict.reason}.")
            if why := self.ledger.why_ungranted(scope, tool, proposal):
                raise NotSentError("stale", why)
            if time.time() >= proposal.expires_at:
                raise NotSentError("expired", "It was not carried out in time.")
            access = replace(verdict.access, is_secret=verdict.access.is_secret or request.secret)
            return Call(scope, tool.server, "tools/call", params, replace(verdict, access=access), tool)

        call = await self.ledger.open_approved(proposal, check)
        return (call, now) if call else None

    async def _reach(self, server: str, caller: Caller) -> None:
        connection = self.servers[server]
        if not connection.is_settled:
            with caller.waiting():
                await connection.ready()

    async def _transmit(self, call: Call, caller: Caller, proposal: Proposal | None) -> Outcome:
        caller.on_send(call)
        is_private = call.verdict.access.is_secret or caller.has_secret()
        agent, run_id = call.scope.identity.agent, call.scope.run_id
        origin = Origin(agent, run_id, caller.waiting, []) if agent and run_id and not call.scope.is_rehearsal else None
        started = time.perf_counter()
        try:
            options = RequestOptions(on_progress=caller.on_progress, private=is_private, origin=origin)
            result = await self.sender.send(call, options)
            outcome = self._answered(call, result)
        except MeshError as error:
            outcome = Outcome(call, error=error)
        except BaseException as error:
            detail = str(error) or "The run was stopped before the server answered."
            self.ledger.close(call, proposal, "unknown", None if is_private else detail)
            self._tell_ended(call, "unknown", started)
            raise
        self.ledger.close(call, proposal, outcome.state, None if is_private else self._detail(outcome))
        self._tell_ended(call, "unknown" if outcome.state == "unknown" else "error" if outcome.error else "ok", started)
        if call.tool and outcome.result and not outcome.error and not (is_private or caller.has_secret()):
            self.events.emit(ResultSeen(call.tool, outcome.result, outcome.value))
        is_told = call.tool and call.server in self.servers and not call.scope.is_rehearsal
        notices = self.servers[call.server].drain_notices() if is_told else []
        if origin and origin.notices:
            notices += map(self.mask, origin.notices)
        return replace(outcome, notices=tuple(notices)) if notices else outcome

    def _tell_ended(self, call: Call, status: CallStatus, started: float | None = None) -> None:
        if call.tool and not call.scope.is_rehearsal:
            seconds = None if started is None else time.perf_counter() - started
            self.events.emit(CallEnded(call.tool, call.scope.identity.agent, status, seconds))

    def _answered(self, call: Call, result: JsonObject) -> Outcome:
        if call.tool is None:
            return Outcome(call, result, result)
        if result.get("isError") is True:
            detail = self.mask.clip(error_detail(result), MAX_ERROR_CHARACTERS)
            return Outcome(call, result, error=ToolError(f"{call.tool.name}: {detail}"))
        try:
            return Outcome(call, result, result_value(call.tool, result))
        except RejectedAnswerError as error:
            error.args = (self.mask(str(error)),)
            return Outcome(call, result, error=error)

    def _detail(self, outcome: Outcome) -> str | None:
        """What the record says of a failure."""
        if outcome.error is None:
            return None
        if outcome.result is None or isinstance(outcome.error, RejectedAnswerError):
            return str(outcome.error)
        return self.mask.clip(error_detail(outcome.result), 500)
