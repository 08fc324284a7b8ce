"""One snippet in one worker, driven from suspension to suspension."""

import asyncio
import bisect
import copy
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from pydantic_monty import (
    AsyncFunctionSnapshot,
    AsyncFutureSnapshot,
    AsyncMontySession,
    AsyncNameLookupSnapshot,
    AsyncSnapshot,
    ClassInstance,
    ExternalSettledResult,
    MontyComplete,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
)

from meshtui.errors import ArgumentError
from meshtui.sandbox.compat.loading import SIGNAL, setup_for
from meshtui.sandbox.compat.rewriting import rewrite
from meshtui.sandbox.compat.signals import MAX_WAITERS, Signals
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import Finished, Host, HostCall, Outcome, SavedState, Sleep, SnippetError, Step, Waiting
from meshtui.sandbox.values import to_result
from meshtui.values import JsonObject


class Server:
    """What a snippet holds in place of a server. Every method call on it comes back to the host by name.

    So a snippet costs the same however many tools there are, and sees a changed tool list at once.
    """

    def __repr__(self) -> str:
        return "<server>"


class Execution:
    """Its methods raise SnippetError when the snippet fails."""

    def __init__(self, session: AsyncMontySession, host: Host) -> None:
        self._session = session
        self._host = host
        self._state = SavedState()
        self._source = b""
        self._waiting: AsyncFutureSnapshot | None = None
        self._sleeping: set[int] = set()

    async def start(
        self, code: str, scopes: Scopes | None, inputs: JsonObject, variables: SavedState | None = None
    ) -> Step:
        """`scopes` is the code as parsed, and `variables` what `save_variables` gave after an earlier snippet."""
        if variables and variables.dump:
            await self._session.load_session(variables.dump)
            self._state = replace(copy.deepcopy(variables), waiters={}, woken=[], marks=[])
        state = self._state
        state.variables |= dict.fromkeys(inputs)
        state.rewritten = (
            rewrite(scopes, state, lambda name: self._host.namespace(name) is not None) if scopes else None
        )
        if state.rewritten and (setup := setup_for(state.rewritten, state.modules)):
            state.feeds += 1
            try:
                await self._advance(self._session.feed_start(setup[0], inputs=setup[1], print_callback=self._print))
            except SnippetError as error:
                raise SnippetError(error.kind, str(error)) from error
        code = state.rewritten or code
        self._source = code.encode()
        state.feeds += 1
        return await self._advance(self._session.feed_start(code, inputs=inputs, print_callback=self._print))

    async def restore(self, code: str, state: SavedState) -> Step:
        """Go on from what `suspend` gave, in any process. Nothing runs again."""
        self._source, self._state = (state.rewritten or code).encode(), state
        try:
            snapshot = await self._session.load_snapshot(state.dump, print_callback=self._print)
        except (MontyError, ValueError) as error:
            raise SnippetError("Expired", f"The stored run cannot be loaded by this version: {error}") from error
        return await self._advance(asyncio.sleep(0, snapshot))

    async def resume(self, outcomes: Mapping[int, Outcome]) -> Step:
        assert self._waiting is not None
        self._sleeping.difference_update(outcomes)
        results: dict[int, ExternalSettledResult] = {
            call_id: {"exception": outcome.error} if outcome.error else {"return_value": outcome.value}
            for call_id, outcome in outcomes.items()
        }
        return await self._advance(self._waiting.resume(results))

    async def expire(self, deadline: float) -> Step:
        """Go on from a wait whose deadline has come."""
        Signals(self._state).take_due(deadline)
        return await self._advance(asyncio.sleep(0, self._waiting))

    async def suspend(self) -> SavedState:
        """The waiting snippet, as bytes."""
        return replace(self._state, dump=await self._session.dump())

    save_variables = suspend

    def close(self) -> None:
        # A snapshot holds the print callback, and so this object, in a cycle that Python's collector cannot see.
        self._waiting = None

    async def _advance(self, next_snapshot: Awaitable[AsyncSnapshot | None]) -> Step:
        try:
            while True:
                snapshot = await next_snapshot
                assert snapshot is not None
                if isinstance(snapshot, AsyncFutureSnapshot):
                    signals, pending = Signals(self._state), snapshot.pending_call_ids
                    if woken := signals.take_woken(pending):
                        next_snapshot = snapshot.resume({call_id: {"return_value": None} for call_id in woken})
                        continue
                    self._waiting = snapshot
                    return Waiting(signals.others(pending), signals.deadline)
                if isinstance(snapshot, MontyComplete):
                    return Finished(to_result(snapshot.output))
                if isinstance(snapshot, AsyncNameLookupSnapshot):
                    next_snapshot = self._look_up(snapshot)
                elif snapshot.is_os_function:
                    next_snapshot = self._system_call(snapshot)
                else:
                    next_snapshot = self._call(snapshot)
        except MontyError as error:
            raise self._explain(error) from error
        except ArgumentError as error:
            raise SnippetError("ValueError", str(error), state_is_sound=True) from error

    def _look_up(self, snapshot: AsyncNameLookupSnapshot) -> Awaitable[AsyncSnapshot]:
        name = snapshot.variable_name
        if snapshot.object_id is not None:
            return snapshot.resume(value=_function_named(f"{snapshot.object_id}.{name}"))
        if name == "ToolError":
            return snapshot.resume(value=RuntimeError)
        namespace = self._host.namespace(name)
        if namespace is None:
            return snapshot.resume()
        object_id = uuid.uuid5(uuid.NAMESPACE_OID, namespace)
        self._state.namespaces[str(object_id)] = namespace
        return snapshot.resume(value=ClassInstance(Server(), id=object_id))

    def _call(self, snapshot: AsyncFunctionSnapshot) -> Awaitable[AsyncSnapshot]:
        function, receiver = snapshot.function_name, str(snapshot.object_id)
        if snapshot.object_id is None:
            receiver, _, function = function.rpartition(".")
        if receiver not in self._state.namespaces:
            if function == SIGNAL:
                return self._signal(snapshot)
            if function == "ToolError":
                return snapshot.resume({"return_value": RuntimeError(*snapshot.args)})
            return snapshot.resume({"exception": NameError(f"name '{function}' is not defined")})
        position = snapshot.position
        line = None
        if position.filename == self._filename:
            column = position.start - self._source.rfind(b"\n", 0, position.start) - 1
            line = self._own_line(self._source.count(b"\n", 0, position.start) + 1, column)
        namespace = self._state.namespaces[receiver]
        self._host.called(
            HostCall(
                snapshot.call_id, namespace, function, snapshot.args, snapshot.kwargs, line, snapshot.allow_eager_await
            )
        )
        return snapshot.resume({"future": ...})

    def _signal(self, snapshot: AsyncFunctionSnapshot) -> Awaitable[AsyncSnapshot]:
        try:
            stays_open = Signals(self._state).handle(snapshot.call_id, snapshot.args, self._host.seconds_used())
        except ValueError as error:
            return snapshot.resume({"exception": error})
        return snapshot.resume({"future": ...}) if stays_open else snapshot.resume({"return_value": None})

    def _own_line(self, line: int, column: int) -> int:
        """The snippet's line for a line and byte column of the text that runs."""
        marks = self._state.marks
        return marks[max(0, bisect.bisect(marks, [line, column + 1]) - 1)][2] if marks else line

    async def _system_call(self, snapshot: AsyncFunctionSnapshot) -> AsyncSnapshot:
        if snapshot.function_name == "asyncio.sleep":
            # Each is a task of the host's, which the snippet's memory limit does not cover.
            if len(self._sleeping) >= MAX_WAITERS:
                error = ValueError(f"At most {MAX_WAITERS:,} tasks may sleep at once.")
                return await snapshot.resume({"exception": error})
            self._sleeping.add(snapshot.call_id)
            self._host.called(Sleep(snapshot.call_id, snapshot.args[0]))
            return await snapshot.resume({"future": ...})
        if snapshot.function_name == "time.sleep":
            await asyncio.sleep(snapshot.args[0])
            return await snapshot.resume({"return_value": None})
        # Files, the environment and unknown modules: Monty raises the fitting error.
        return await snapshot.resume_not_handled()

    def _print(self, stream: str, text: str) -> None:
        self._host.printed(text)

    @property
    def _filename(self) -> str:
        return f"<python-input-{self._state.feeds - 1}>"

    def _explain(self, error: MontyError) -> SnippetError:
        if not isinstance(error, MontyRuntimeError | MontySyntaxError):
            return SnippetError("SandboxError", str(error))
        kind, _, message = error.display("type-msg").partition(": ")
        lines = [
            self._own_line(frame.line, len((frame.source_line or "")[: frame.column - 1].encode()))
            for frame in error.traceback()
            if frame.filename == self._filename
        ]
        if "errors" in self._state.facts and (own := re.fullmatch(r"(?s)<(\w+)> (.*)", message)):
            kind, message = own.groups()
        hit_limit = kind in ("MemoryError", "TimeoutError") and "limit exceeded" in message
        return SnippetError(kind, message, lines[-1] if lines else None, state_is_sound=not hit_limit)


def _function_named(name: str) -> Callable[[], None]:
    """A host function enters the sandbox as its name alone, and a call to it comes back under that name."""

    def function() -> None: ...

    function.__name__ = name
    return function
