"""One snippet in one worker, driven from suspension to suspension."""

import asyncio
import bisect
import copy
import re
import uuid
import weakref
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

from msgspec.structs import replace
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
from meshtui.sandbox.compat.modules import NATIVE_BUILTINS
from meshtui.sandbox.compat.rewriting import rewritten
from meshtui.sandbox.compat.signals import MAX_WAITERS, Signals
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import (
    Answer,
    Finished,
    Host,
    HostCall,
    Outcome,
    SavedState,
    Sleep,
    SnippetError,
    Step,
    Waiting,
)
from meshtui.sandbox.values import take_arguments, take_result
from meshtui.text import clip
from meshtui.values import Json, JsonObject

MAX_OPEN_CHARACTERS = 128 * 2**20
"""For the arguments of all the calls that have no outcome yet. The host keeps a copy for each call."""
MAX_ERROR_CHARACTERS = 1_000_000
MAX_NAME_CHARACTERS = 1_000
MAX_SNAPSHOT_BYTES = 128 * 2**20

_CALL_WEIGHT = 1_000
"""What the host keeps for a call with no arguments, counted as characters."""


class Server:
    """What a snippet holds in place of a server. Every method call on it comes back to the host by name.

    So a snippet costs the same however many tools there are, and sees a changed tool list at once.
    """

    def __repr__(self) -> str:
        return "<server>"


class _Receiver(ClassInstance):
    """Monty's wrapper of a `Server`. When `resume_auto` asks, it hands over the answer to a call under way."""

    answer: Answer | None = None

    def call_method(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        async def give() -> Json:
            assert answer is not None
            outcome = await answer()
            if outcome.error:
                raise outcome.error
            return outcome.value

        answer, self.answer = self.answer, None
        return give()


class Execution:
    """Its methods raise SnippetError when the snippet fails."""

    def __init__(
        self, session: AsyncMontySession, host: Host, compute: Callable[[tuple[object, ...]], Awaitable[object]]
    ) -> None:
        self._compute = compute
        self._session = session
        self._host = host
        self._print = _print_callback(host)
        self._state = SavedState()
        self._line_starts = [0]
        self._waiting: AsyncFutureSnapshot | None = None
        self._sleeping: set[int] = set()
        self._open_calls: dict[int, int] = {}
        self._open_characters = 0
        self._receivers: dict[str, _Receiver] = {}
        """By their ids. Those that a snippet got before it was dumped are not among them."""

    async def start(
        self, code: str, scopes: Scopes | None, inputs: JsonObject, variables: SavedState | None = None
    ) -> Step:
        """`scopes` is the code as parsed, and `variables` what `save_variables` gave after an earlier snippet."""
        if variables and variables.dump:
            await self._session.load_session(variables.dump)
            self._state = copy.deepcopy(replace(variables, dump=b"", rewritten=None, waiters={}, woken=[], marks=[]))
        self._state.variables |= dict.fromkeys(inputs)
        if scopes:
            servers = frozenset(filter(self._is_server, scopes.reads))
            self._state = await rewritten(code, scopes, self._state, servers)
            if variables is None:
                inputs = self._receivers_named(servers.difference(NATIVE_BUILTINS, self._state.variables)) | inputs
        state = self._state
        if state.rewritten and (setup := setup_for(state.rewritten, state.modules)):
            state.feeds += 1
            try:
                await self._advance(self._session.feed_start(setup[0], inputs=setup[1], print_callback=self._print))
            except SnippetError as error:
                raise SnippetError(error.kind, str(error)) from error
        code = state.rewritten or code
        self._line_starts = _line_starts(code)
        state.feeds += 1
        return await self._advance(self._session.feed_start(code, inputs=inputs, print_callback=self._print))

    async def restore(self, code: str, state: SavedState) -> Step:
        """Go on from what `suspend` gave, in any process. Nothing runs again."""
        self._line_starts, self._state = _line_starts(state.rewritten or code), state
        try:
            snapshot = await self._session.load_snapshot(state.dump, print_callback=self._print)
        except (MontyError, ValueError) as error:
            raise SnippetError("Expired", f"The stored run cannot be loaded by this version: {error}") from error
        return await self._advance(asyncio.sleep(0, snapshot))

    async def resume(self, outcomes: Mapping[int, Outcome]) -> Step:
        assert self._waiting is not None
        self._sleeping.difference_update(outcomes)
        self._open_characters -= sum(self._open_calls.pop(call_id, 0) for call_id in outcomes)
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
        """The waiting snippet, as bytes that are small enough to store."""
        state = await self.save_variables()
        if len(state.dump) > MAX_SNAPSHOT_BYTES:
            raise SnippetError(
                "MemoryError",
                f"The run holds {len(state.dump) >> 20} MiB of data, and one that waits for approval may hold "
                f"{MAX_SNAPSHOT_BYTES >> 20} MiB. Drop what it no longer needs before the write.",
            )
        return state

    async def save_variables(self) -> SavedState:
        """These stay in memory, so only the snippet's memory limit bounds them."""
        return replace(self._state, dump=await self._session.dump())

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
                    return Finished(await take_result(snapshot.output))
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

    def _is_server(self, name: str) -> bool:
        try:
            return self._host.namespace(name) is not None
        except SnippetError:
            # The name could mean two servers. That is an error only if the snippet has not bound the name itself.
            return True

    def _look_up(self, snapshot: AsyncNameLookupSnapshot) -> Awaitable[AsyncSnapshot]:
        name = snapshot.variable_name
        if snapshot.object_id is not None:
            return snapshot.resume(value=_function_named(f"{snapshot.object_id}.{name}"))
        if name == "ToolError":
            return snapshot.resume(value=RuntimeError)
        namespace = self._host.namespace(name)
        if namespace is None:
            return snapshot.resume()
        return snapshot.resume(value=self._receiver(namespace))

    def _receivers_named(self, names: frozenset[str]) -> dict[str, _Receiver]:
        """Given to a snippet at its start, each saves the round trip of a look-up."""
        receivers = {}
        for name in names - {"ToolError"}:
            # A name that could mean two servers fails only if the snippet reaches it.
            with suppress(SnippetError):
                if namespace := self._host.namespace(name):
                    receivers[name] = self._receiver(namespace)
        return receivers

    def _receiver(self, namespace: str) -> _Receiver:
        object_id = _id_of(namespace)
        key = str(object_id)
        self._state.namespaces[key] = namespace
        return self._receivers.setdefault(key, _Receiver(Server(), id=object_id))

    async def _call(self, snapshot: AsyncFunctionSnapshot) -> AsyncSnapshot:
        function, object_id = snapshot.function_name, snapshot.object_id
        receiver = str(object_id)
        if object_id is None:
            receiver, _, function = function.rpartition(".")
        function = clip(function, MAX_NAME_CHARACTERS)
        if receiver not in self._state.namespaces:
            if function == SIGNAL:
                return await self._signal(snapshot)
            if function == "ToolError":
                return await self._make_tool_error(snapshot)
            return await snapshot.resume({"exception": NameError(f"name '{function}' is not defined")})
        args, kwargs, weight = await take_arguments(snapshot.args, snapshot.kwargs)
        weight += _CALL_WEIGHT
        if self._open_calls and self._open_characters + weight > MAX_OPEN_CHARACTERS:
            error = ValueError(
                f"The calls that are open at once may have {MAX_OPEN_CHARACTERS:,} characters of arguments in all. "
                "Await some of them before making more."
            )
            return await snapshot.resume({"exception": error})
        position = snapshot.position
        line = None
        if position.filename == self._filename:
            number = bisect.bisect(self._line_starts, position.start)
            line = self._own_line(number, position.start - self._line_starts[number - 1])
        namespace = self._state.namespaces[receiver]
        call = HostCall(snapshot.call_id, namespace, function, args, kwargs, line, snapshot.allow_eager_await)
        self._host.called(call)
        wrapper = self._receivers.get(receiver) if call.awaited and object_id else None
        if wrapper and (answer := await self._host.once_sent(call.id)):
            # This takes one round trip to the worker, where opening a future and settling it takes two. Monty needs
            # several turns of the loop to begin its wait, and those pass while the server works.
            wrapper.answer = answer
            return await snapshot.resume_auto()
        self._open_calls[call.id] = weight
        self._open_characters += weight
        return await snapshot.resume({"future": ...})

    async def _make_tool_error(self, snapshot: AsyncFunctionSnapshot) -> AsyncSnapshot:
        given = snapshot.args
        try:
            # Monty writes the arguments out as text, so they must be within the limits of any value.
            await take_result(given)
        except ArgumentError as error:
            return await snapshot.resume({"exception": ValueError(str(error))})
        return await snapshot.resume({"return_value": RuntimeError(*given)})

    async def _signal(self, snapshot: AsyncFunctionSnapshot) -> AsyncSnapshot:
        given = snapshot.args
        if given[:1] == ("compute",):
            # It is answered before the snippet goes on, so no snapshot of a held run has one open.
            return await snapshot.resume({"return_value": await self._compute(given[1:])})
        try:
            stays_open = Signals(self._state).handle(snapshot.call_id, given, self._host.seconds_used())
        except ValueError as error:
            return await snapshot.resume({"exception": error})
        return await (snapshot.resume({"future": ...}) if stays_open else snapshot.resume({"return_value": None}))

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
            self._host.called(Sleep(snapshot.call_id, self._host.sleep_for(snapshot.args[0])))
            return await snapshot.resume({"future": ...})
        if snapshot.function_name == "time.sleep":
            await asyncio.sleep(self._host.sleep_for(snapshot.args[0]))
            return await snapshot.resume({"return_value": None})
        # Files, the environment and unknown modules: Monty raises the fitting error.
        return await snapshot.resume_not_handled()

    @property
    def _filename(self) -> str:
        return f"<python-input-{self._state.feeds - 1}>"

    def _explain(self, error: MontyError) -> SnippetError:
        if not isinstance(error, MontyRuntimeError | MontySyntaxError):
            return SnippetError("SandboxError", str(error))
        kind, _, message = clip(error.display("type-msg"), MAX_ERROR_CHARACTERS).partition(": ")
        line = None
        if frame := next((item for item in reversed(error.traceback()) if item.filename == self._filename), None):
            line = self._own_line(frame.line, len((frame.source_line or "")[: frame.column - 1].encode()))
        if "errors" in self._state.facts and (own := re.fullmatch(r"(?s)<(\w+)> (.*)", message)):
            kind, message = own.groups()
        hit_limit = kind in ("MemoryError", "TimeoutError") and "limit exceeded" in message
        return SnippetError(clip(kind, MAX_NAME_CHARACTERS), message, line, state_is_sound=not hit_limit)


@lru_cache(256)
def _id_of(namespace: str) -> uuid.UUID:
    return uuid.uuid5(uuid.NAMESPACE_OID, namespace)


def _line_starts(code: str) -> list[int]:
    """The byte offset of each line, which is how Monty gives a position."""
    return list(accumulate(map(len, code.encode().splitlines(keepends=True)), initial=0))


def _print_callback(host: Host) -> Callable[[str, str], None]:
    """Python's collector cannot see that a snapshot holds this, so a strong reference would keep the run for ever."""
    reference = weakref.ref(host)

    def hand_on(stream: str, text: str) -> None:
        if listener := reference():
            listener.printed(text)

    return hand_on


def _function_named(name: str) -> Callable[[], None]:
    """A host function enters the sandbox as its name alone, and a call to it comes back under that name."""

    def function() -> None: ...

    function.__name__ = name
    return function
