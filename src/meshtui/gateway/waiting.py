"""Waiting for a run on an agent's behalf, and passing its servers' questions to the agent's client meanwhile."""

import asyncio
from contextlib import suppress

from msgspec import Struct

from meshtui.errors import StorageError, UsageError
from meshtui.gateway.answers import Answer, answer_of
from meshtui.mesh import Mesh, View
from meshtui.mesh.runs import StartedRun
from meshtui.servers.protocol.questions import AgentClient, Inbox
from meshtui.values import JsonObject, as_object

MAX_ROUNDS = 8
"""Questions in answer to one call. The official clients give up after ten, so the rest wait for `get-run`."""
QUESTION_SECONDS = 5
"""The shortest wait of a request that has to carry a question to the client."""


class Waiter(Struct, frozen=True):
    """For an agent with no client to ask, such as the assistant."""

    view: View

    async def for_new(self, run: StartedRun, seconds: float) -> Answer:
        """Cancelling stops the run."""
        return answer_of(await run.outcome(seconds))

    async def for_any(self, run_id: str, seconds: float) -> Answer:
        return answer_of(await self.view.get_run(run_id, seconds))


class AskingWaiter(Waiter, frozen=True):
    """For one request of an MCP client."""

    mesh: Mesh
    client: AgentClient
    rounds: int = 0

    async def for_new(self, run: StartedRun, seconds: float) -> Answer:
        run_id = run.record.id
        inbox = self._inbox(run_id)
        assert inbox is not None
        if self.client.send:
            with inbox.sending(self.client.send):
                return await super().for_new(run, seconds)
        try:
            await _until_asked(inbox, run.settled, seconds)
        except asyncio.CancelledError:
            self._stop(run_id)
            raise
        return self._questions(run_id, inbox) or await super().for_new(run, 0)

    async def for_any(self, run_id: str, seconds: float) -> Answer:
        inbox = self._inbox(run_id)
        if inbox is None or self.rounds >= MAX_ROUNDS:
            return await super().for_any(run_id, 0 if inbox else seconds)
        if self.client.send:
            with inbox.sending(self.client.send):
                return await super().for_any(run_id, max(seconds, QUESTION_SECONDS) if inbox.questions else seconds)
        if not inbox.questions:
            report = asyncio.create_task(super().for_any(run_id, seconds))
            try:
                await _until_asked(inbox, report, None)
                if report.done():
                    return report.result()
            finally:
                report.cancel()
        return self._questions(run_id, inbox) or await super().for_any(run_id, 0)

    async def with_answers(self, run_id: str, answers: JsonObject, seconds: float, *, stops_run: bool) -> Answer:
        """For the repeat of a request that was answered with questions. It only waits, and runs no code again."""
        inbox = self._inbox(run_id)
        if inbox is None:
            raise UsageError("These questions were put to another client, so the answers were not passed on.")
        for key, answer in answers.items():
            inbox.answer(key, as_object(answer))
        try:
            return await self.for_any(run_id, seconds)
        except asyncio.CancelledError:
            if stops_run:
                self._stop(run_id)
            raise

    def _questions(self, run_id: str, inbox: Inbox) -> Answer | None:
        if not inbox.questions:
            return None
        return Answer("", questions=inbox.questions, state=f"{run_id}:{self.rounds + 1}")

    def _inbox(self, run_id: str) -> Inbox | None:
        return self.mesh.servers.agent_questions.inbox(self.view.identity.agent or "", run_id[:100], self.client)

    def _stop(self, run_id: str) -> None:
        with suppress(StorageError, UsageError):
            if self.mesh.history.record(run_id).agent == self.view.identity.agent:
                self.mesh.history.cancel(run_id)


def read_state(state: object) -> tuple[str, int]:
    """The run and the count of rounds in a `requestState`. It grants nothing that the run's id does not."""
    run_id, _, rounds = state.partition(":") if isinstance(state, str) else ("", "", "")
    if not (rounds.isdecimal() and len(rounds) < 4):
        raise UsageError("Answers need the requestState that came with their questions. Nothing was run.")
    return run_id, int(rounds)


async def _until_asked(inbox: Inbox, other: asyncio.Future[None] | asyncio.Task[Answer], seconds: float | None) -> None:
    asked = asyncio.create_task(inbox.until_asked())
    try:
        await asyncio.wait([asked, other], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        asked.cancel()
