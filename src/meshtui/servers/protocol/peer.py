"""JSON-RPC over one transport: pairs answers with requests, and times them out."""

import asyncio
import itertools
import json
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from meshtui.errors import ArgumentError, OutcomeUnknownError, ServerError
from meshtui.servers.errors import INTERNAL_ERROR, ConnectionLostError, RejectedAnswerError, RpcError
from meshtui.servers.limits import MAX_FRAME_BYTES
from meshtui.servers.protocol.jobs import SLOW_ADVICE, Job, describe_timeout
from meshtui.servers.protocol.json_rules import MAX_FLAWS
from meshtui.servers.protocol.open_calls import MAY_ASK, OpenCalls, Waiting, own_id
from meshtui.servers.protocol.questions import Origin, Suspects
from meshtui.servers.protocol.unpaired_errors import UnpairedErrors
from meshtui.servers.protocol.violations import JUNK, violations
from meshtui.servers.tap import Tap
from meshtui.servers.transports.base import Send
from meshtui.text import clip
from meshtui.values import Json, JsonObject, as_object, as_text, compact

logger = logging.getLogger(__name__)

_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_NEVER_CANCELLED = ("initialize", "server/discover")
_MAX_OPEN_QUESTIONS = 100
_WITHHELD_JUNK = b"(withheld, because a call with a secret was open)"
_WITHHELD = "A frame of a call with a secret breaks the protocol. Where it does so is withheld."


class Progress(Struct, frozen=True):
    done: float
    total: float | None
    message: str

    def __str__(self) -> str:
        return f"{self.done:g}{f'/{self.total:g}' if self.total else ''} {self.message}"


class RequestOptions(Struct, frozen=True):
    idle_seconds: float | None = None
    total_seconds: float | None = None
    on_progress: Callable[[Progress], None] | None = None
    private: bool = False
    """Keeps the request's and the answer's content out of the tap."""
    purpose: str = ""
    """`preview` or `rehearsal` for a read that meshtui makes by itself, which Traffic then gives as its source."""
    on_violation: Callable[[str], None] | None = None
    """Told what official clients would reject in the answer, or in what else the server sends meanwhile."""
    wants_logs: bool = False
    """Asks for every log message, where the protocol lets one request do so and the config names no level."""
    origin: Origin | None = None
    progress_token: int | None = None
    """A job's, in place of the request's own id."""


class Violations(Struct, frozen=True):
    """What official clients would reject in one frame."""

    sentences: list[str]
    answered: str | None
    """The method of the request that the frame answers."""
    is_watched: bool
    """Whether a caller is told of them directly."""


class Peer:
    def __init__(self, tap: Tap, on_violations: Callable[[Violations], None]) -> None:
        self.tap = tap
        self.is_strict = False
        """Whether a request fails for a violation in its answer, or one that comes while it waits."""
        self.send: Send | None = None
        self.headers: Mapping[str, str] = {}
        """For messages that bring none of their own."""
        self.on_request: Callable[[str, JsonObject, Suspects], Awaitable[JsonObject]] | None = None
        self.on_notification: Callable[[str, JsonObject], None] | None = None
        self.on_closed: Callable[[], None] | None = None
        self.read_nothing = False
        self.ended = asyncio.Event()
        self.end_reason = ""
        self._loop = asyncio.get_running_loop()
        self._ids = itertools.count(1)
        self._open = OpenCalls()
        self._answering: dict[int | str, asyncio.Task[None]] = {}
        self._on_violations = on_violations
        self._unpaired = UnpairedErrors(self.failed)
        self._notified_at = -1.0
        """When the last notification was sent, until the server has answered something later."""

    @property
    def is_idle(self) -> bool:
        return not self._open.due() and not self._open.jobs

    async def request(
        self, method: str, params: JsonObject, options: RequestOptions, headers: Mapping[str, str] | None = None
    ) -> JsonObject:
        """Send a request once, and return its result.

        Raises:
            RpcError: The server answered with an error.
            OutcomeUnknownError: It was sent, and no answer came.
            ServerError: It could not be sent.
        """
        if self.ended.is_set():
            raise ServerError(f"{self.end_reason}.")
        request_id = next(self._ids)
        if options.idle_seconds is not None:
            token = options.progress_token or request_id
            params = {**params, "_meta": {**as_object(params.get("_meta")), "progressToken": token}}
        message = {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}
        now = self._loop.time()
        waiting = Waiting(method, options, self._loop.create_future(), now, now)
        self._open.add(request_id, waiting)
        try:
            self._send(message, headers, private=options.private, purpose=options.purpose)
            self._watch(request_id, waiting)
            return await waiting.answer
        except asyncio.CancelledError:
            self._cancel(request_id, waiting, "The caller stopped waiting.")
            raise
        finally:
            del self._open.waiting[request_id]
            self._unpaired.clear(request_id)
            if waiting.timer:
                waiting.timer.cancel()

    @contextmanager
    def job(self, options: RequestOptions) -> Iterator[Job]:
        """Count a call as open between its requests too."""
        job = Job(next(self._ids), options, lambda: bool(self._answering))
        self._open.jobs[job.token] = job
        if self.ended.is_set():
            job.disconnect(self.end_reason)
        try:
            yield job
        except (asyncio.CancelledError, OutcomeUnknownError):
            self._open.give_up(options)
            raise
        finally:
            self._open.end_job(job)

    async def drain(self, seconds: float) -> None:
        """Give the requests that are waiting this long to be answered."""
        if answers := [waiting.answer for waiting in self._open.waiting.values()]:
            await asyncio.wait(answers, timeout=seconds)

    def notify(self, method: str, params: JsonObject | None = None) -> None:
        self._notified_at = self._loop.time()
        self._send({"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {}))

    def received(self, message: JsonObject, data: bytes) -> None:
        method, message_id = message.get("method"), message.get("id")
        if not isinstance(message_id, int | str):
            message_id = None
        if not isinstance(method, str):
            self._settle(message_id, message, data)
            return
        params = as_object(message.get("params"))
        private = self._open.is_private(params)
        self.tap.record("received", data, method=method, request_id=message_id, private=private)
        self._report(violations(message, sender="server"), private=private)
        if message_id is not None and len(self._answering) >= _MAX_OPEN_QUESTIONS:
            refusal = {"code": INTERNAL_ERROR, "message": f"{_MAX_OPEN_QUESTIONS} requests are already waiting."}
            self._send({"jsonrpc": "2.0", "id": message_id, "error": refusal})
        elif message_id is not None:
            # Judged now: the very next message may end the call that it is about, and leave only another agent's.
            suspects = self._open.suspects(params, private=private)
            answering = self._answer(message_id, method, params, suspects, private)
            self._answering[message_id] = asyncio.create_task(answering)
        elif method == "notifications/progress":
            self._progress(params)
        elif method == "notifications/cancelled":
            if isinstance(target := params.get("requestId"), int | str) and target in self._answering:
                self._answering[target].cancel()
        elif method == "notifications/tasks/status":
            for job in self._open.jobs.values():
                if job.task_id == params.get("taskId"):
                    job.wake()
        elif self.on_notification:
            self.on_notification(method, params)

    def junk(self, data: bytes) -> None:
        self.tap.record("junk", _WITHHELD_JUNK if self._open.has_secret() else data)
        self._report([JUNK])

    def malformed(self, violation: str) -> None:
        self._report([violation])

    def failed(self, request_id: int | str, error: ServerError) -> None:
        waiting = self._open.waiting.get(request_id)
        if waiting and not waiting.answer.done():
            seconds = self._loop.time() - waiting.sent_at
            self.tap.record(
                "note",
                str(error).encode(errors="replace"),
                method=waiting.method,
                request_id=request_id,
                seconds=seconds,
                is_error=True,
                private=waiting.options.private,
            )
            waiting.answer.set_exception(error)

    def closed(self, reason: str) -> None:
        if self.ended.is_set():
            return
        self.end_reason = reason
        self.ended.set()
        for request_id in self._open.waiting:
            self.failed(request_id, ConnectionLostError(f"{reason} before answering."))
        for job in self._open.jobs.values():
            job.disconnect(reason)
        for task in self._answering.values():
            task.cancel()
        if self.on_closed:
            self.on_closed()

    def _send(
        self, message: JsonObject, headers: Mapping[str, str] | None = None, *, private: bool = False, purpose: str = ""
    ) -> None:
        if self.send is None or self.ended.is_set():
            return
        data = _encode(message).encode()
        if len(data) > MAX_FRAME_BYTES:
            raise ArgumentError(f"The request is over the limit of {MAX_FRAME_BYTES // 2**20} MiB, so it was not sent.")
        method, request_id = message.get("method"), message.get("id")
        self.tap.record("sent", data, method=method, request_id=request_id, private=private, purpose=purpose)
        self.send(message, data, self.headers if headers is None else headers)

    def _report(self, found: list[str], own: Waiting | None = None, *, private: bool = False) -> None:
        """A frame that is no request's `own` answer counts against all that wait."""
        if not found:
            return
        found = [_WITHHELD] if private else found
        affected = [own] if own else list(self._open.due().values())
        is_watched = any(waiting.options.on_violation for waiting in affected)
        self._on_violations(Violations(found, own.method if own else None, is_watched))
        for waiting in affected:
            for text in found:
                if text not in waiting.violations and len(waiting.violations) < MAX_FLAWS:
                    waiting.violations.append(text)
                    if waiting.options.on_violation:
                        waiting.options.on_violation(text)

    def _judge_answer(self, message: JsonObject, waiting: Waiting | None) -> None:
        if waiting is None:
            # Clients of the older generation never send the probe, so they would not see how it is refused.
            if not any(other.method == "server/discover" for other in self._open.waiting.values()):
                self._report(violations(message, sender="server"), private=self._open.has_secret())
        elif waiting.method != "server/discover" or "supportedVersions" in as_object(message.get("result")):
            found = violations(message, sender="server", method=waiting.method)
            self._report(found, waiting, private=waiting.options.private)

    def _settle(self, request_id: int | str | None, message: JsonObject, data: bytes) -> None:
        waiting = self._open.waiting.get(own_id(request_id))
        result, error = message.get("result"), message.get("error")
        self.tap.record(
            "received",
            data,
            method=waiting.method if waiting else None,
            request_id=request_id,
            seconds=self._loop.time() - waiting.sent_at if waiting else None,
            is_error=not isinstance(result, dict) or result.get("isError") is True,
            # An answer that comes after its call gave up may be a secret's.
            private=waiting.options.private if waiting else request_id is not None or self._open.has_secret(),
        )
        self._judge_answer(message, waiting)
        if request_id is None and error is not None:
            self._unpaired.add(rpc_error(error), self._unpaired_suspects(), after_notification=self._notified_at >= 0)
        if waiting is None or waiting.answer.done():
            return
        if waiting.sent_at >= self._notified_at:
            self._notified_at = -1.0
        if error is not None:
            waiting.answer.set_exception(rpc_error(error))
        elif isinstance(result, dict) and self.is_strict and waiting.violations:
            waiting.answer.set_exception(RejectedAnswerError(waiting.violations, result))
        elif isinstance(result, dict):
            waiting.answer.set_result(result)
        else:
            reason = f"answered {waiting.method} with {clip(compact(result), 100)} where a result object was due."
            waiting.answer.set_exception(OutcomeUnknownError(reason))

    def _unpaired_suspects(self) -> list[int | str]:
        """An error that may be about a call with a secret must not be shown to another caller."""
        calls = self._open.due()
        is_mixed = len({waiting.options.private for waiting in calls.values()}) > 1
        return [] if is_mixed else list(calls)

    def _progress(self, params: JsonObject) -> None:
        token, done, total = own_id(params.get("progressToken")), params.get("progress"), params.get("total")
        total = total if isinstance(total, int | float) else None
        progress = Progress(done, total, as_text(params.get("message"))) if isinstance(done, int | float) else None
        if waiting := self._open.waiting.get(token):
            self._unpaired.clear(token)
            waiting.heard_at = self._loop.time()
            if waiting.options.on_progress and progress:
                waiting.options.on_progress(progress)
        elif job := self._open.jobs.get(token):
            job.progress = progress or job.progress
            job.advance(progress)
            for waiting in self._open.waiting.values():
                if waiting.options.progress_token == token:
                    waiting.heard_at = self._loop.time()

    def _watch(self, request_id: int, waiting: Waiting) -> None:
        idle, total = waiting.options.idle_seconds, waiting.options.total_seconds
        if idle is None or total is None:
            return
        now = self._loop.time()
        if self._answering:
            # The server is waiting for us, and we perhaps for a person.
            waiting.heard_at = now
        deadline = min(waiting.heard_at + idle, waiting.sent_at + total)
        if now < deadline:
            waiting.timer = self._loop.call_at(deadline, self._watch, request_id, waiting)
            return
        reason = describe_timeout(waiting.options, is_total=deadline == waiting.sent_at + total)
        self._cancel(request_id, waiting, "Timed out.")
        advice = SLOW_ADVICE
        if unpaired := self._unpaired.explain(request_id):
            advice = f"It {unpaired}"
        elif waiting.violations:
            advice = f"What it sent meanwhile may have been meant as the answer. {waiting.violations[0]}"
        self.failed(request_id, OutcomeUnknownError(f"{reason}\n  {advice}"))

    def _cancel(self, request_id: int, waiting: Waiting, reason: str) -> None:
        if waiting.method in MAY_ASK:
            self._open.give_up(waiting.options)
        if waiting.method not in _NEVER_CANCELLED:
            self.notify("notifications/cancelled", {"requestId": request_id, "reason": reason})

    async def _answer(
        self, request_id: int | str, method: str, params: JsonObject, suspects: Suspects, private: bool
    ) -> None:
        try:
            result = await self.on_request(method, params, suspects) if self.on_request else {}
            self._send({"jsonrpc": "2.0", "id": request_id, "result": result}, private=private)
        except RpcError as error:
            self._send({"jsonrpc": "2.0", "id": request_id, "error": {"code": error.code, "message": str(error)}})
        except Exception:
            # The server would wait for ever.
            logger.exception("Answering %s failed", method)
            failure = {"code": INTERNAL_ERROR, "message": f"meshtui could not answer {method}."}
            self._send({"jsonrpc": "2.0", "id": request_id, "error": failure})
        finally:
            self._answering.pop(request_id, None)
            for waiting in self._open.waiting.values():
                waiting.heard_at = self._loop.time()
            for job in self._open.jobs.values():
                job.advance()


def rpc_error(error: Json) -> RpcError:
    fields = as_object(error)
    message = as_text(fields.get("message")) or compact(error)
    detail = f" {clip(compact(fields['data']), 1000)}" if fields.get("data") not in (None, "") else ""
    return RpcError(
        f"{clip(message, 4000)} (error {fields.get('code')}){detail}", fields.get("code"), fields.get("data")
    )
