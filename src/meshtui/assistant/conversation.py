"""A model at work with the gateway's tools, under an agent's identity."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from meshtui.assistant.context import NEARLY_FULL, context_warning
from meshtui.assistant.errors import ModelError, NoToolCallingError
from meshtui.assistant.fences import fence_instructions
from meshtui.assistant.settings import Endpoint
from meshtui.assistant.transcript import Entry, Kind, Transcript
from meshtui.errors import ConflictError, MeshError, UnknownNameError, UsageError
from meshtui.extras import install_command
from meshtui.gateway.answers import Answer
from meshtui.gateway.tools import AgentTools, instructions_for
from meshtui.mesh import Mesh, View
from meshtui.text import count

if TYPE_CHECKING:
    from meshtui.assistant.model import Dialogue, ToolCall

MAX_QUESTION_CHARACTERS = 200_000
MAX_CALLS_IN_A_STEP = 20

_GOING = ("pending", "running")
_ROLE = "You answer the user's questions with their tools. Be brief."
_WAITING = "If a run is pending, say so and end your turn: you will be sent its report once the user has decided."
_WRITES_OFF = "Writes and notes are off in this conversation. Only read."
_STOPPED = Answer("The user stopped this call. Writes that it had already made were not undone.", is_error=True)
_ONLY_ONE = Answer("Not run: write one block in a message, and wait for its result.", is_error=True)
_TOO_MANY = Answer(f"Not run: make at most {MAX_CALLS_IN_A_STEP} calls in one step.", is_error=True)


class Conversation:
    def __init__(
        self,
        mesh: Mesh,
        *,
        on_change: Callable[[Entry], object] = lambda entry: None,
        file: Path | None = None,
        name: str = "ask",
        read_only: bool = False,
    ) -> None:
        """`mesh` is the person's. With a `file`, the conversation is kept there and taken up again."""
        self.is_busy = False
        self._mesh = mesh
        self._on_change = on_change
        self._file = file
        self._name = name
        self._read_only = read_only
        self._steps = 0
        self._holds_secret = False
        self._without_tools: set[tuple[str, str]] = set()
        """The addresses and models that are known to have no tool calling."""
        self._warned_at = 0.0
        """The share of the context at which the person was last warned."""
        try:
            self.transcript = Transcript.load(file) if file else Transcript()
        except MeshError as error:
            self.transcript = Transcript([Entry("error", str(error))])

    async def ask(self, endpoint: Endpoint, question: str = "") -> None:
        """Work until the model ends its turn. With no question, take up a turn that was stopped or failed.

        Raises:
            ModelError: It did not answer. The message is in the transcript too.
        """
        if len(question) > MAX_QUESTION_CHARACTERS:
            raise UsageError(f"A question may have {MAX_QUESTION_CHARACTERS:,} characters.")
        async with self._turn(endpoint) as dialogue:
            self._steps, self._warned_at = 0, min(self._warned_at, NEARLY_FULL)
            if question:
                question = self._mesh.mask(question).encode(errors="replace").decode()
                dialogue.tell(question)
                self._add("question", question)
            await self._work(endpoint, dialogue)

    async def wait_for_a_run(self) -> None:
        """Until one of the unfinished runs has ended, as it does after the person's decision."""
        while self.transcript.unfinished and not await self._ended_runs():
            await self._mesh.history.next_change()

    async def go_on(self, endpoint: Endpoint) -> None:
        """Tell the model of the runs that have ended, and let it work on."""
        async with self._turn(endpoint) as dialogue:
            await self._work(endpoint, dialogue)

    def reset(self) -> None:
        """Forget everything, and withdraw the writes that nobody would now be told of."""
        for run_id in self.transcript.unfinished:
            with suppress(UnknownNameError):
                self._mesh.history.cancel(run_id)
        self.transcript, self._holds_secret, self._warned_at = Transcript(), False, 0
        self._keep()

    @asynccontextmanager
    async def _turn(self, endpoint: Endpoint) -> AsyncIterator["Dialogue"]:
        if self.is_busy:
            raise ConflictError("The model is still answering. Wait for it, or stop it.")
        self.is_busy = True
        try:
            dialogue = await asyncio.to_thread(_open_dialogue, endpoint, self.transcript.messages)
            self.transcript.is_unanswered = True
            try:
                yield dialogue
            except asyncio.CancelledError:
                self._add("notice", "Stopped.")
                raise
            except ModelError as error:
                error.args = (self._mesh.mask(str(error)),)
                self._add("error", str(error))
                raise
            finally:
                self._keep(dialogue)
        finally:
            self.is_busy = False

    async def _work(self, endpoint: Endpoint, dialogue: "Dialogue") -> None:
        tools = AgentTools(self._mesh.as_agent(f"{self._name} ({endpoint.model})"), self._read_only)
        abilities = await dialogue.abilities()
        if abilities.context_tokens != self.transcript.context_tokens:
            self.transcript.context_tokens, self._warned_at = abilities.context_tokens, 0
        if abilities.lacks_tools or (endpoint.url, endpoint.model) in self._without_tools:
            self._do_without_tools(endpoint, dialogue)
        instructions = await self._instructions(tools.mesh, dialogue)
        while True:
            for run_id in await self._ended_runs():
                answer = await self._call(tools, "get-run", {"runId": run_id})
                self.transcript.unfinished = [other for other in self.transcript.unfinished if other != run_id]
                dialogue.tell(f"This is meshtui, not the user. A run has ended, and its report is: {answer.text}")
                dialogue.show([answer])
            if self._steps >= endpoint.max_steps:
                raise ModelError(
                    f"Stopped after {count(self._steps, 'step')} with no answer.\n  Raise max_steps under [assistant].",
                    is_about_the_question=True,
                )
            self._steps += 1
            self._keep(dialogue)
            self._mind_context(endpoint, dialogue.estimate_tokens(instructions))
            try:
                reply = await dialogue.step(instructions, self._listener())
            except NoToolCallingError:
                self._do_without_tools(endpoint, dialogue)
                instructions = await self._instructions(tools.mesh, dialogue)
                self._steps -= 1
                continue
            self.transcript.tokens = reply.tokens or self.transcript.tokens
            if not reply.calls:
                break
            await self._answer(tools, dialogue, reply.calls)
        self.transcript.is_unanswered = False
        if reply.was_cut_short:
            self._add("notice", "The model reached its limit of output, so its answer is cut short.")

    def _do_without_tools(self, endpoint: Endpoint, dialogue: "Dialogue") -> None:
        if not dialogue.writes_fences and (endpoint.url, endpoint.model) not in self._without_tools:
            self._without_tools.add((endpoint.url, endpoint.model))
            way = "It is asked to write fenced Python, which runs under the same rules."
            self._add("notice", f"{endpoint.model} has no tool calling. {way}")
        dialogue.writes_fences = True

    async def _instructions(self, agent: View, dialogue: "Dialogue") -> str:
        if dialogue.writes_fences:
            how = await fence_instructions(agent, self._question, self.transcript.context_tokens)
        else:
            how = instructions_for(self._mesh)
        return f"{_ROLE} {_WRITES_OFF if self._read_only else _WAITING}\n\n{how}"

    @property
    def _question(self) -> str:
        return next((entry.text for entry in reversed(self.transcript.entries) if entry.kind == "question"), "")

    def _mind_context(self, endpoint: Endpoint, tokens: int) -> None:
        """Warns once when the context is nearly full, and once in each question that goes beyond it."""
        if limit := self.transcript.context_tokens:
            level = max(share for share in (0, NEARLY_FULL, 1) if tokens >= share * limit)
            if level > self._warned_at:
                self._warned_at = level
                self._add("notice", context_warning(endpoint, tokens, limit))

    async def _answer(self, tools: AgentTools, dialogue: "Dialogue", calls: list["ToolCall"]) -> None:
        # A model that writes on after a block has made up that block's result.
        most, refusal = (1, _ONLY_ONE) if calls[0].id is None else (MAX_CALLS_IN_A_STEP, _TOO_MANY)
        answers = [_STOPPED if index < most else refusal for index in range(len(calls))]
        try:
            for index, call in enumerate(calls[:most]):
                answers[index] = await self._call(tools, call.name, call.arguments)
        finally:
            # Providers refuse a conversation in which a call has no answer.
            dialogue.answer(list(zip(calls, answers, strict=True)))

    async def _call(self, tools: AgentTools, name: str, arguments: dict[str, object]) -> Answer:
        entry = Entry("call", tool=name, arguments=arguments, state="running")
        self._append(entry)
        try:
            answer = await tools.call(
                name, arguments | ({"userRequest": self._question} if name == "discover-tools" else {})
            )
            entry.text, entry.state = answer.text, "failed" if answer.is_error else "completed"
            if report := answer.report:
                entry.state = report.status
                others = [run_id for run_id in self.transcript.unfinished if run_id != report.run_id]
                self.transcript.unfinished = [*others, report.run_id] if report.status in _GOING else others
                self._mind_secrets(report.run_id)
            return answer
        finally:
            entry.state = entry.state if entry.text else "cancelled"
            self._on_change(entry)

    def _mind_secrets(self, run_id: str) -> None:
        proposals = self._mesh.proposals.of_run(run_id)
        if not self._holds_secret and any(
            item.request.secret and item.state in ("applied", "failed") for item in proposals
        ):
            self._holds_secret = True
            if self._file:
                self._add("notice", "The model has read a secret, so from here on this conversation is not kept.")

    async def _ended_runs(self) -> list[str]:
        ended = []
        for run_id in self.transcript.unfinished:
            # Asked as the person, because an agent's reading erases a secret result.
            with suppress(UnknownNameError):
                if (await self._mesh.get_run(run_id)).status in _GOING:
                    continue
            ended.append(run_id)
        return ended

    def _listener(self) -> Callable[[Kind, str], None]:
        entries, first = self.transcript.entries, len(self.transcript.entries)

        def hear(kind: Kind, words: str) -> None:
            words = words.encode(errors="replace").decode()
            if len(entries) > first and entries[-1].kind == kind:
                entries[-1].text += words
                self._on_change(entries[-1])
            elif words.strip():
                self._add(kind, words.lstrip())

        return hear

    def _add(self, kind: Kind, text: str) -> None:
        self._append(Entry(kind, text))

    def _append(self, entry: Entry) -> None:
        self.transcript.entries.append(entry)
        self._on_change(entry)

    def _keep(self, dialogue: "Dialogue | None" = None) -> None:
        if dialogue:
            self.transcript.messages = dialogue.dump()
        if self._file and not self._holds_secret:
            self.transcript.save(self._file)


def _open_dialogue(endpoint: Endpoint, messages: str) -> "Dialogue":
    try:
        from meshtui.assistant.model import Dialogue
    except ImportError as error:
        way_out = f"Run: {install_command('assistant')}"
        raise UsageError(f"The assistant's library cannot be loaded: {error}.\n  {way_out}") from error
    return Dialogue(endpoint, messages)
