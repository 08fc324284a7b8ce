"""One session's open and lately ended calls: which of them a server's message may be about, and if one has a secret."""

import asyncio
import math
from collections import deque
from typing import TYPE_CHECKING

from msgspec import Struct, field

from meshtui.servers.protocol.jobs import Job
from meshtui.servers.protocol.questions import Origin, Suspects
from meshtui.servers.protocol.versions import META
from meshtui.values import Json, JsonObject, as_object, as_text

if TYPE_CHECKING:
    from meshtui.servers.protocol.peer import RequestOptions

MAY_ASK = ("tools/call", "prompts/get", "resources/read")
_LATE_QUESTION_SECONDS = 60
"""How long a server may still ask about a call that was given up."""
_MAX_ENDED_TASKS = 1_000


class Waiting(Struct):
    method: str
    options: "RequestOptions"
    answer: asyncio.Future[JsonObject]
    sent_at: float
    heard_at: float
    timer: asyncio.TimerHandle | None = None
    violations: list[str] = field(default_factory=list)


class OpenCalls:
    def __init__(self) -> None:
        self.waiting: dict[int | str, Waiting] = {}
        self.jobs: dict[int, Job] = {}
        self._loop = asyncio.get_running_loop()
        self._given_up: deque[tuple[float, Origin | None]] = deque()
        self._secret_given_up_at = -math.inf
        self._ended_tasks: deque[str] = deque(maxlen=_MAX_ENDED_TASKS)
        self._has_had_secret = False
        self._has_served_agent = False

    def add(self, request_id: int, waiting: Waiting) -> None:
        self._has_had_secret |= waiting.options.private
        self._has_served_agent |= bool(waiting.options.origin or waiting.options.purpose)
        self.waiting[request_id] = waiting

    def end_job(self, job: Job) -> None:
        del self.jobs[job.token]
        job.ended.set_result(None)
        if job.task_id:
            self._ended_tasks.append(job.task_id)

    def give_up(self, options: "RequestOptions") -> None:
        now = self._loop.time()
        self._given_up.append((now, options.origin))
        if options.private:
            self._secret_given_up_at = now
        while self._given_up[0][0] < now - _LATE_QUESTION_SECONDS:
            self._given_up.popleft()

    def due(self) -> dict[int | str, Waiting]:
        """The requests whose answer is due. A subscription waits for as long as it lasts."""
        return {
            request_id: waiting
            for request_id, waiting in self.waiting.items()
            if not waiting.answer.done() and waiting.method != "subscriptions/listen"
        }

    def has_secret(self) -> bool:
        """Whether a call with a secret is open, or was given up so lately that the server may still be at it."""
        if not self._has_had_secret:
            return False
        is_recent = self._loop.time() - self._secret_given_up_at < _LATE_QUESTION_SECONDS
        in_job = any(job.options.private for job in self.jobs.values())
        return is_recent or in_job or any(waiting.options.private for waiting in self.waiting.values())

    def is_private(self, params: JsonObject) -> bool:
        """Whether a server's request or notification may be about a call with a secret."""
        return self.has_secret() or (self._has_had_secret and self._is_about_ended_call(params))

    def _is_about_ended_call(self, params: JsonObject) -> bool:
        if "progressToken" in params:
            token = own_id(params["progressToken"])
            return token not in self.waiting and token not in self.jobs
        task_id = _task_named(params)
        return task_id in self._ended_tasks and all(job.task_id != task_id for job in self.jobs.values())

    def suspects(self, params: JsonObject, *, private: bool) -> Suspects:
        """The calls that a server's request may be about. Unless it names its task, the protocol does not say which."""
        jobs, task_id = list(self.jobs.values()), _task_named(params)
        is_confidential = private or self._has_served_agent
        if named := [job for job in jobs if task_id and job.task_id == task_id]:
            return Suspects([job.options.origin for job in named], [], [job.ended for job in named], is_confidential)
        if task_id in self._ended_tasks:
            return Suspects([], is_confidential=is_confidential)
        calls = [waiting for waiting in self.due().values() if waiting.method in MAY_ASK]
        since = self._loop.time() - _LATE_QUESTION_SECONDS
        return Suspects(
            [*(waiting.options.origin for waiting in calls), *(job.options.origin for job in jobs)],
            [origin for at, origin in self._given_up if at > since],
            [*(waiting.answer for waiting in calls), *(job.ended for job in jobs)],
            is_confidential,
        )


def _task_named(params: JsonObject) -> str:
    related = as_object(as_object(params.get("_meta")).get(f"{META}related-task"))
    return as_text(related.get("taskId")) or as_text(params.get("taskId"))


def own_id(value: Json) -> int:
    """0 for what cannot be one of our ids. Some servers give a number back as text."""
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        return int(value)
    return value if isinstance(value, int) else 0
