"""What search knows about one tool."""

import re
from functools import cached_property

from msgspec import Struct

from meshtui.catalog.search.words import indexed, spaced
from meshtui.catalog.tool import Tool
from meshtui.values import as_list, as_object, as_text

MAX_QUESTIONS = 20
_DESCRIPTION_CHARACTERS = 4000
_SENTENCE_CHARACTERS = 240
_PARAMETERS = 100

_SENTENCE_END = re.compile(r"(?<=[.!?])\s|(?<=。)|\n\s*\n")
_QUESTIONS = re.compile(
    r"^#{1,6} +(?:example +)?(?:questions|queries|requests):? *\n(.*?)(?=^#{1,6} |\Z)",
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_BULLET = re.compile(r"^\s*(?:[-*+•]|\d+[.)])\s+")


class Document(Struct, frozen=True, eq=False, dict=True):
    tool: Tool
    note: str = ""

    def reads_like(self, other: "Document") -> bool:
        own, others = self.tool, other.tool
        return (self.note, own.name, own.definition) == (other.note, others.name, others.definition)

    @property
    def questions(self) -> list[str]:
        """The lines under the note's "Example Questions" heading."""
        lines = (line for section in _QUESTIONS.findall(self.note) for line in section.splitlines())
        questions = filter(None, (_BULLET.sub("", line).strip()[:_SENTENCE_CHARACTERS] for line in lines))
        return list(questions)[:MAX_QUESTIONS]

    def headline(self) -> list[str]:
        """The little that says what the tool is for: its name, its server, and its first sentence and title."""
        definition = self.tool.definition
        title = as_text(definition.get("title")) or as_text(as_object(definition.get("annotations")).get("title"))
        about = " ".join([self._first_sentence(), title[:_SENTENCE_CHARACTERS], *self.questions])
        return [indexed(text) for text in (self.tool.wire_name, self.tool.server, about)]

    def body(self) -> list[str]:
        """Name, server, description, parameters and note."""
        declared = as_object(as_object(self.tool.definition.get("inputSchema")).get("properties"))
        parameters = []
        for key in list(declared)[:_PARAMETERS]:
            schema = as_object(declared[key])
            parameters += [key, as_text(schema.get("description"))[:_SENTENCE_CHARACTERS]]
            parameters += map(as_text, as_list(schema.get("enum"))[:30])
        description = self.tool.description[:_DESCRIPTION_CHARACTERS]
        texts = (self.tool.wire_name, self.tool.server, description, " ".join(parameters), self.note)
        return [indexed(text) for text in texts]

    @cached_property
    def passages(self) -> list[tuple[str, ...]]:
        """Each becomes one vector, the mean of its texts. The tool is as close to a query as its closest passage."""
        name, sentence = spaced(f"{self.tool.server} {self.tool.wire_name}"), self._first_sentence()
        own = (f"{name}: {self.tool.description[:800]}", f"{name}: {sentence}", sentence or name)
        return [own, *((question,) for question in self.questions)]

    def _first_sentence(self) -> str:
        return _SENTENCE_END.split(self.tool.description[:_SENTENCE_CHARACTERS], maxsplit=1)[0]
