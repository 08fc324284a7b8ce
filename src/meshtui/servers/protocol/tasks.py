"""Tool calls that run as tasks: the server answers with a handle, and is then asked until the work has ended.

Once there is a handle the server is acting, so from then on only its own word makes a call a plain failure. Every
other end is an OutcomeUnknownError, and the call is never sent again.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec.structs import replace

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.errors import (
    ConnectionLostError,
    HttpStatusError,
    RejectedAnswerError,
    RpcError,
    SignInRequiredError,
)
from meshtui.servers.protocol.jobs import Job
from meshtui.servers.protocol.peer import Progress, RequestOptions, rpc_error
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, as_object, as_text

CANCEL_SECONDS = 1.0
"""How long a caller that has stopped waiting is kept, so that the server hears of it."""
_USUAL_POLL_SECONDS = 0.5
_SHORTEST_POLL_SECONDS = 0.05
ENDED = ("completed", "failed", "cancelled")

Request = Callable[[str, JsonObject, RequestOptions], Awaitable[JsonObject]]
AnswerAll = Callable[[JsonObject], Awaitable[JsonObject]]


def must_run_as_task(tool: JsonObject, capabilities: JsonObject) -> bool:
    """For the older generation, where the client has to ask. A tool that leaves the choice gets a plain call."""
    if as_object(tool.get("execution")).get("taskSupport") != "required":
        return False
    return "call" in as_object(as_object(as_object(capabilities.get("tasks")).get("requests")).get("tools"))


class _Task:
    """What the two generations share."""

    def __init__(self, request: Request, job: Job) -> None:
        self._request = request
        self._job = job
        self._options = replace(job.options, on_progress=None)
        self._said: tuple[Json, Json] | None = None
        self._steps = 0

    async def follow(self, task: JsonObject) -> JsonObject:
        """The tool's result, given the handle."""
        self._job.task_id = as_text(task.get("taskId"))
        if not self._job.task_id:
            raise OutcomeUnknownError("answered with a task that has no taskId, so its result cannot be fetched.")
        try:
            task = await self._until_ended(task)
        except (asyncio.CancelledError, ServerError) as error:
            await self._cancel()
            if isinstance(error, asyncio.CancelledError | OutcomeUnknownError):
                raise
            raise OutcomeUnknownError(f"began a task, which could not be followed: {error}") from error
        if task["status"] == "cancelled":
            raise OutcomeUnknownError(f"cancelled its task before the end.{_remark(task)}")
        return await self._result(task)

    async def _until_ended(self, task: JsonObject) -> JsonObject:
        while not self._has_ended(task):
            self._report(task)
            if task.get("status") == "input_required":
                await self._give_input(task)
            await self._job.pause(_poll_seconds(task))
            task = await self._poll() or task
            if not self._has_ended(task):
                self._report(task)
                self._job.check_time()
        return task

    async def _poll(self) -> JsonObject | None:
        """None for a fault of the network, which the task may well outlast."""
        try:
            return await self._ask("tasks/get")
        except ServerError as error:
            is_outage = isinstance(error, HttpStatusError) and (error.status >= 500 or error.status == 429)
            if not is_outage and isinstance(error, _LASTING):
                raise
            return None

    def _report(self, task: JsonObject) -> None:
        """A change of status counts as progress. To say the same again does not."""
        said = task.get("status"), task.get("statusMessage")
        if said != self._said:
            self._said, self._steps = said, self._steps + 1
            message = as_text(task.get("statusMessage")) or as_text(task.get("status")).replace("_", " ")
            self._job.advance(replace(self._job.progress or Progress(self._steps, None, ""), message=message))

    async def _cancel(self) -> None:
        with suppress(ServerError, TimeoutError):
            async with asyncio.timeout(CANCEL_SECONDS):
                await self._ask("tasks/cancel")

    async def _ask(self, method: str, **params: Json) -> JsonObject:
        return await self._request(method, {"taskId": self._job.task_id, **params}, self._options)

    def _has_ended(self, task: JsonObject) -> bool:
        return task.get("status") in ENDED

    async def _give_input(self, task: JsonObject) -> None:
        raise NotImplementedError

    async def _result(self, task: JsonObject) -> JsonObject:
        raise NotImplementedError


class LegacyTask(_Task):
    """Revision 2025-11-25: the client asks for a task, and `tasks/result` brings its questions and its result."""

    _fetching: asyncio.Future[JsonObject] | None = None

    async def run(self, params: JsonObject) -> JsonObject:
        options = replace(self._job.options, progress_token=self._job.token)
        creating = asyncio.ensure_future(self._request("tools/call", {"task": {}, **params}, options))
        try:
            created = await asyncio.shield(creating)
        except asyncio.CancelledError:
            # Only its id can stop a task, and that is in the answer.
            with suppress(ServerError, TimeoutError):
                task = as_object((await asyncio.wait_for(creating, CANCEL_SECONDS)).get("task"))
                if task_id := as_text(task.get("taskId")):
                    self._job.task_id = task_id
                    await self._cancel()
            raise
        try:
            return await self.follow(as_object(created["task"])) if "task" in created else created
        finally:
            self._stop_fetching()

    async def _poll(self) -> JsonObject | None:
        try:
            return await super()._poll()
        except RpcError:
            # A server may forget a task as soon as it has handed out its result.
            if self._fetching and self._fetching.done() and not self._fetching.exception():
                return {"status": "completed"}
            raise

    async def _give_input(self, task: JsonObject) -> None:
        if self._fetching is None or (self._fetching.done() and self._fetching.exception()):
            # It is answered only at the task's end, and the job keeps the time until then.
            options = replace(self._options, idle_seconds=None)
            self._fetching = asyncio.ensure_future(
                self._request("tasks/result", {"taskId": self._job.task_id}, options)
            )

    async def _result(self, task: JsonObject) -> JsonObject:
        try:
            result = await self._fetch()
        except RejectedAnswerError:
            raise
        except ServerError as error:
            if task["status"] == "failed":
                raise ServerError(f"says that its task failed.{_remark(task)}\n  {error}") from error
            raise OutcomeUnknownError(f"completed its task, but did not give the result: {error}") from error
        return result | {"isError": True} if task["status"] == "failed" else result

    async def _fetch(self) -> JsonObject:
        if self._fetching:
            # A server may hand out a result only once, so the request that is already open comes first.
            with suppress(ServerError, TimeoutError):
                return await asyncio.wait_for(self._fetching, self._options.idle_seconds)
        return await self._ask("tasks/result")

    def _stop_fetching(self) -> None:
        if self._fetching and not self._fetching.cancel() and not self._fetching.cancelled():
            self._fetching.exception()


class ModernTask(_Task):
    """The extension for revision 2026-07-28: the server chooses, and each status holds its questions or its result."""

    def __init__(self, request: Request, job: Job, answer_all: AnswerAll) -> None:
        super().__init__(request, job)
        self._answer_all = answer_all
        self._answered: set[str] = set()

    def _has_ended(self, task: JsonObject) -> bool:
        # A handle may say that the work is done already, and yet only `tasks/get` has the result.
        return task.get("resultType") != "task" and super()._has_ended(task)

    async def _give_input(self, task: JsonObject) -> None:
        # A status may still list a question for a while after its answer.
        new = {key: item for key, item in as_object(task.get("inputRequests")).items() if key not in self._answered}
        if new:
            self._answered |= new.keys()
            await self._ask("tasks/update", inputResponses=await self._answer_all(new))
            self._job.advance()

    async def _result(self, task: JsonObject) -> JsonObject:
        if task["status"] == "failed":
            raise rpc_error(task["error"]) if task.get("error") else ServerError(f"failed its task.{_remark(task)}")
        if not isinstance(task.get("result"), dict):
            raise OutcomeUnknownError("completed its task, but did not give the result.")
        result: JsonObject = task["result"] | {"resultType": "complete"}
        return result


_LASTING = (RpcError, ConnectionLostError, RejectedAnswerError, SignInRequiredError)


def _poll_seconds(task: JsonObject) -> float:
    if task.get("status") in ENDED:
        return 0
    wanted = task.get("pollIntervalMs", task.get("pollInterval"))
    if not isinstance(wanted, int | float) or not wanted >= 0:
        return _USUAL_POLL_SECONDS
    return max(min(wanted, 10**9) / 1000, _SHORTEST_POLL_SECONDS)


def _remark(task: JsonObject) -> str:
    message = one_line(as_text(task.get("statusMessage")), 1000)
    return message and f" It says: {message}"
