"""Many questions, each in a conversation of its own with writes off."""

import json
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from meshtui.assistant.conversation import MAX_QUESTION_CHARACTERS, Conversation
from meshtui.assistant.errors import ModelError
from meshtui.assistant.settings import Endpoint
from meshtui.errors import ConfigError, UsageError
from meshtui.mesh import Mesh
from meshtui.values import JsonObject, valid_json
from meshtui.workspace.files import read_text


class Batch:
    """Each answer is added to a file beside the questions as it comes, which is how a later run resumes."""

    def __init__(self, mesh: Mesh, endpoint: Endpoint, path: Path) -> None:
        self.answers_file = path.with_name(f"{path.name}.answers.jsonl")
        lines = {number: line.strip() for number, line in enumerate(read_text(path).split("\n"), 1)}
        self.questions = {number: line for number, line in lines.items() if line and not line.startswith("#")}
        """By line number."""
        if not self.questions:
            raise UsageError(f"{path}: holds no questions. Write one on each line.")
        for number, question in self.questions.items():
            if len(question) > MAX_QUESTION_CHARACTERS:
                raise UsageError(f"{path}, line {number}: over the limit of {MAX_QUESTION_CHARACTERS:,} characters.")
        self._mesh = mesh
        self._endpoint = endpoint

    def remaining(self) -> dict[int, str]:
        """Matched by text, so that the file may be edited between runs."""
        answered = self._answered()
        remaining = {}
        for number, question in self.questions.items():
            answered[self._mesh.mask(question)] -= 1
            if answered[self._mesh.mask(question)] < 0:
                remaining[number] = question
        return remaining

    async def run(self) -> AsyncIterator[JsonObject]:
        """Raises ModelError for a failure that every further question would meet too."""
        self._mesh.log_searches()
        self._append("")
        for number, question in self.remaining().items():
            record = self._mesh.mask.value(await self._ask(number, question))
            self._append(f"{valid_json(record)}\n")
            yield record

    async def _ask(self, number: int, question: str) -> JsonObject:
        # A name of its own, so that the decision log does not credit a call to another question's search.
        conversation = Conversation(self._mesh, name=f"batch {number}", read_only=True)
        transcript = conversation.transcript
        try:
            await conversation.ask(self._endpoint, question)
            while transcript.unfinished:
                await conversation.wait_for_a_run()
                await conversation.go_on(self._endpoint)
            outcome = {"answer": next((item.text for item in reversed(transcript.entries) if item.kind == "text"), "")}
        except ModelError as error:
            if not error.is_about_the_question:
                raise
            outcome = {"error": str(error)}
        finally:
            conversation.reset()
        calls = [
            {"tool": entry.tool, "arguments": entry.arguments, "state": entry.state}
            for entry in transcript.entries
            if entry.kind == "call"
        ]
        return {
            "question": question,
            "model": self._endpoint.model,
            **outcome,
            "calls": calls,
            "tokens": transcript.tokens,
            "notices": [entry.text for entry in transcript.entries if entry.kind == "notice"],
        }

    def _answered(self) -> Counter[str]:
        answered: Counter[str] = Counter()
        for line in self.answers_file.read_bytes().splitlines() if self.answers_file.is_file() else ():
            # A kill can leave half a line. That question is asked again.
            with suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                answered[record["question"]] += record["model"] == self._endpoint.model
        return answered

    def _append(self, text: str) -> None:
        try:
            with self.answers_file.open("a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                file.write((b"" if file.read(1) in (b"", b"\n") else b"\n") + text.encode())
        except OSError as error:
            raise ConfigError(f"{self.answers_file}: cannot be written: {error.strerror}.") from error
