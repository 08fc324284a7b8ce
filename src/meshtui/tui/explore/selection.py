"""What the detail pane can be about."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from textual.message import Message

from meshtui.catalog.tool import Tool
from meshtui.values import JsonObject, as_text


@dataclass(frozen=True)
class Server:
    id: str | None
    """None stands for all of them."""


@dataclass(frozen=True)
class Offering:
    server: str
    kind: Literal["resource", "template", "prompt"]
    definition: JsonObject

    @property
    def address(self) -> str:
        """What the server knows it by."""
        return as_text(self.definition.get({"resource": "uri", "template": "uriTemplate", "prompt": "name"}[self.kind]))

    @property
    def description(self) -> str:
        return as_text(self.definition.get("description")) or as_text(self.definition.get("title"))


Subject: TypeAlias = Server | Tool | Offering


def identify(subject: Subject | None) -> str:
    """The same for a subject that has been listed again."""
    if isinstance(subject, Tool):
        return repr(("tool", subject.server, subject.wire_name))
    if isinstance(subject, Offering):
        return repr((subject.kind, subject.server, subject.address))
    return repr(subject)


class Moved(Message):
    """A list's cursor is on something else, or what it is on has changed."""


@dataclass
class Opened(Message):
    """The person wants to be in the detail pane, in this view."""

    view: str
