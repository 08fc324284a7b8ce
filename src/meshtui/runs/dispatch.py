"""One run's calls: sends them side by side, holds those that need approval, and keeps their record."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from typing import Any

from meshtui.catalog.results import result_text
from meshtui.errors import ArgumentError, MeshError, RefusedError, UnknownNameError, UsageError
from meshtui.runs.builtins import MESH, OFFERINGS, bind_builtin, use_offering
from meshtui.runs.calls import Call
from meshtui.runs.clock import Clock
from meshtui.runs.delivery import carry_out, explain_refusal
from meshtui.runs.file_arguments import path_in, whole_text_read
from meshtui.runs.records import CallRecord, CallState, RunRecord
from meshtui.runs.services import Services
from meshtui.runs.store import Suspension
from meshtui.sandbox.steps import HostCall, Outcome, Sleep
from meshtui.sandbox.values import to_argument
from meshtui.servers.errors import may_have_acted
from meshtui.servers.protocol.peer import Progress
from meshtui.text import clip
from meshtui.trust.identity import Identity
from meshtui.trust.proposals import Proposal, Request
from meshtui.values import Json, JsonObject, compact

MAX_CALLS = 100_000
MAX_RECORDED_READS = 1_000
PREVIEW_CHARACTERS = 1_000
MAX_TEXTS_READ = 50
MAX_TEXT_READ = 1_000_000
MAX_HELD_CHARACTERS = 8 * 2**20

_HELD = object()


class Dispatcher:
    def __init__(
        self, services: Services, record: RunRecord, clock: Clock, changed: Callable[[], None], past: Suspension | None
    ) -> None:
        self.to_propose: dict[int, tuple[Request, CallRecord]] = {}
        self.held = dict(past.held) if past else {}
        """The sandbox's call id for each proposal that waits."""
        self.raw_calls = set(past.raw_calls) if past else set()
        """Held calls that were made with `mesh.raw`."""
        self.texts_read = {(server, path): text for server, path, text in (past.texts_read if past else ())}
        self.tool_errors: set[str] = set()
        self._services = services
        self._record = record
        self._identity = Identity(record.agent)
        self._clock = clock
        self._changed = changed
        self._fingerprints = past.fingerprints if past else {}
        self._unsent: dict[int, HostCall] = {}
        self._tasks: dict[int, tuple[asyncio.Task[None], CallRecord | None]] = {}
        self._outcomes: dict[int, Outcome] = {}
        self._progressed = asyncio.Event()

    def called(self, call: HostCall | Sleep) -> None:
        if isinstance(call, Sleep):
            self._spawn(call.id, None, asyncio.sleep(call.seconds))
        elif call.awaited:
            self._start(call)
        else:
            # Not sent until the snippet waits for something, so that a forgotten `await` at its end does nothing.
            self._unsent[call.id] = call

    async def outcomes(self, call_ids: list[int]) -> dict[int, Outcome]:
        """Wait until some of these calls have an outcome. Empty when all that remains is held."""
        for call_id in sorted(self._unsent.keys() & call_ids):
            self._start(self._unsent.pop(call_id))
        while True:
            # Only here, never while the snapshot is being taken, which would lose the outcome.
            if self.held:
                self._act_on_decisions()
            if ready := {key: self._outcomes.pop(key) for key in call_ids if key in self._outcomes}:
                return ready
            if not any(entry or key in call_ids for key, (_, entry) in self._tasks.items()):
                break
            self._progressed.clear()
            await self._progressed.wait()
        unknown = set(call_ids) - self.to_propose.keys() - set(self.held.values())
        return {
            key: Outcome(error=RuntimeError("This call belongs to an earlier run. Make it again.")) for key in unknown
        }

    def refuse_unproposed(self, error: RefusedError) -> dict[int, Outcome]:
        refused, self.to_propose = self.to_propose, {}
        for _, entry in refused.values():
            self._end(entry, "refused", str(error))
        return dict.fromkeys(refused, Outcome(error=PermissionError(str(error))))

    def wake(self) -> None:
        """Look for decisions on the held calls."""
        self._progressed.set()

    def _act_on_decisions(self) -> None:
        for proposal in self._services.proposals.take_decisions(self._record.id):
            if (call_id := self.held.pop(proposal.id, None)) is not None:
                entry = next(call for call in self._record.calls if call.proposal_id == proposal.id)
                self._spawn(call_id, entry, self._decided(proposal, entry, raw=call_id in self.raw_calls))

    async def finish_writes(self) -> None:
        """Let writes that are on their way end, so that the report can say what came of them."""
        if writes := [task for task, entry in self._tasks.values() if entry and entry.is_write]:
            await asyncio.wait(writes)

    async def abandon(self) -> None:
        if tasks := [task for task, _ in self._tasks.values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        for call in self._unsent.values():
            self.warn(
                f"line {call.line}: {call.function}() was never awaited, so it was not sent. Put await before it."
            )

    def warn(self, text: str) -> None:
        if text not in self._record.warnings and len(self._record.warnings) < 20:
            self._record.warnings.append(text)

    def _start(self, call: HostCall) -> None:
        entry = CallRecord(call.namespace or "mesh", call.function, call.line, time.time())
        self._record.call_count += 1
        if len(self._record.calls) < MAX_RECORDED_READS:
            self._record.calls.append(entry)
        self._spawn(call.id, entry, self._perform(call, entry))

    def _spawn(self, call_id: int, entry: CallRecord | None, work: Coroutine[Any, Any, object]) -> None:
        def settle(task: asyncio.Task[Any]) -> None:
            del self._tasks[call_id]
            self._progressed.set()
            if task.cancelled():
                if entry:
                    self._end(entry, "unknown" if entry.is_write else "error", "The run ended before this call did.")
            elif isinstance(error := task.exception(), Exception):
                self._outcomes[call_id] = Outcome(error=self._failed(entry, error))
            elif task.result() is not _HELD:
                self._outcomes[call_id] = Outcome(task.result())

        task: asyncio.Task[Any] = asyncio.create_task(work)
        task.add_done_callback(settle)
        self._tasks[call_id] = (task, entry)
        self._changed()

    async def _perform(self, host_call: HostCall, entry: CallRecord) -> object:
        if self._record.call_count > MAX_CALLS:
            raise RefusedError(f"A run may make at most {MAX_CALLS:,} calls.")
        server, name = host_call.namespace, host_call.function
        args, kwargs = to_argument(host_call.args), to_argument(host_call.kwargs)
        if is_builtin := server == MESH:
            server, given = bind_builtin(self._services.catalog, name, args, kwargs)
            entry.server = server
            if name in OFFERINGS:
                await self._reach(server, None)
                value = await use_offering(self._services, self._identity, server, name, given)
                self._end(entry, "ok", compact(value))
                return value
            name, args, kwargs = given["tool"], [given.get("arguments") or {}], {}
        await self._reach(server, name)
        tool = await self._services.calls.live_tool(server, name, wire_first=is_builtin, identity=self._identity)
        entry.tool, entry.started_at = tool.wire_name, time.time()
        request = self._record.request
        if request.only_tools is not None and [server, tool.wire_name] not in request.only_tools:
            raise RefusedError(f"{tool.name} is not among this run's toolNames.")
        call = self._services.calls.prepare(self._identity, tool, args, kwargs)
        if request.read_only and call.verdict.access != "read":
            raise RefusedError(f"{tool.name} was refused: it is a write, and writes are off for this run.")
        entry.access, entry.arguments = call.verdict.access, self._preview(compact(call.arguments))
        if entry.is_write and not any(other is entry for other in self._record.calls):
            self._record.calls.append(entry)
        raw = is_builtin and host_call.function == "raw"
        if call.verdict.action == "hold":
            self.to_propose[host_call.id] = (self._proposal_for(call, host_call.line), entry)
            self.raw_calls |= {host_call.id} if raw else set()
            entry.state = "held"
            return _HELD
        return self._value(call, await self._send(call, entry), entry, raw=raw)

    async def _decided(self, proposal: Proposal, entry: CallRecord, *, raw: bool) -> Json:
        if proposal.state != "approved":
            raise explain_refusal(proposal)
        entry.state, entry.started_at = "running", time.time()
        entry.arguments = self._preview(compact(proposal.arguments))
        call, result = await carry_out(self._services, proposal, lambda call: self._send(call, entry))
        return self._value(call, result, entry, raw=raw)

    async def _reach(self, server: str, tool: str | None) -> None:
        request = self._record.request
        if request.only_server not in (None, server) or (tool is None and request.only_tools is not None):
            raise RefusedError(f"{server} is outside this run's serverId or toolNames.")
        self._services.fingerprints.compare(self._fingerprints, server)
        connection = self._services.servers[server]
        if not connection.is_settled:
            with self._clock.paused():
                await connection.ready()

    async def _send(self, call: Call, entry: CallRecord) -> JsonObject:
        def on_progress(progress: Progress) -> None:
            entry.progress = min(1, progress.done / progress.total) if progress.total else None
            entry.result = self._preview(progress.message)
            self._changed()

        self._record.secret |= call.verdict.access == "secret"
        connection = self._services.servers[call.tool.server]
        try:
            return await self._services.calls.send(
                call, run_id=self._record.id, private=self._record.secret, on_progress=on_progress
            )
        finally:
            for news in connection.drain_notices():
                self.warn(news)

    def _value(self, call: Call, result: JsonObject, entry: CallRecord, *, raw: bool) -> Json:
        value = result if raw else self._services.calls.value(call, result, private=self._record.secret)
        text = result_text(result)
        self._end(entry, "error" if result.get("isError") is True else "ok", text or compact(value))
        if self._identity.agent is not None and (path := path_in(call.arguments)):
            self.texts_read.pop((call.tool.server, path), None)
            read = None if entry.is_write or self._record.secret else whole_text_read(call.arguments, value, text)
            if read is not None and len(read) <= MAX_TEXT_READ:
                self.texts_read[call.tool.server, path] = read
                if len(self.texts_read) > MAX_TEXTS_READ:
                    del self.texts_read[next(iter(self.texts_read))]
        return value

    def _proposal_for(self, call: Call, line: int | None) -> Request:
        tool = call.tool
        if len(compact(call.arguments)) > MAX_HELD_CHARACTERS:
            raise RefusedError(
                f"{tool.name}: arguments over {MAX_HELD_CHARACTERS // 2**20} MiB cannot wait for review."
            )
        preview = self._services.calls.preview(tool, call.arguments)
        before, after = preview or (self.texts_read.get((tool.server, path_in(call.arguments) or "")), None)
        return Request(
            server=tool.server,
            tool=tool.wire_name,
            arguments=call.arguments,
            name=tool.name,
            definition=tool.definition,
            launch_digest=self._services.servers[tool.server].config.launch_digest,
            reason=self._record.request.reason,
            held_because=call.verdict.reason,
            secret=call.verdict.access == "secret",
            after_secret=self._record.secret,
            destructive=tool.destructive_hint,
            line=line,
            before=before,
            after=after,
            bound_to_before=preview is not None,
        )

    def _failed(self, entry: CallRecord | None, error: Exception) -> Exception:
        """Record a call's failure, and give the builtin exception that the snippet sees."""
        message = self._services.mask(str(error) if isinstance(error, MeshError | TimeoutError) else repr(error))
        state: CallState = "refused" if isinstance(error, PermissionError) else "error"
        if entry and entry.is_write and may_have_acted(error):
            state, message = (
                "unknown",
                f"{message}\n  The write may or may not have taken effect. It was not sent again.",
            )
        if entry:
            self._end(entry, state, message)
        for own, builtin in _AS_BUILTIN:
            if isinstance(error, own):
                return builtin(message)
        self.tool_errors.add(message)
        return RuntimeError(message)

    def _end(self, entry: CallRecord, state: CallState, text: str) -> None:
        entry.state, entry.ended_at, entry.result, entry.progress = state, time.time(), self._preview(text), None
        self._changed()

    def _preview(self, text: str) -> str:
        return (
            "(withheld: this run has read a secret)"
            if self._record.secret
            else clip(self._services.mask(text), PREVIEW_CHARACTERS)
        )


_AS_BUILTIN: tuple[tuple[type[Exception], type[Exception]], ...] = (
    (PermissionError, PermissionError),
    (TimeoutError, TimeoutError),
    (UnknownNameError, AttributeError),
    (ArgumentError, TypeError),
    (UsageError, ValueError),
)
