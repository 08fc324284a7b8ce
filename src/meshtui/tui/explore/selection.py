"""What the detail pane can be about."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from msgspec import Struct
from textual.message import Message

from meshtui.catalog.tool import Tool
from meshtui.values import JsonObject, as_text


class Server(Struct, frozen=True):
    id: str | None
    """None stands for all servers."""


class Offering(Struct, frozen=True):
    server: str
    kind: Literal["resource", "template", "prompt"]
    definition: JsonObject

    @property
    def address(self) -> str:
        """The URI, URI template or name by which the server knows this offering."""
        return as_text(self.definition.get({"resource": "uri", "template": "uriTemplate", "prompt": "name"}[self.kind]))

    @property
    def description(self) -> str:
        return as_text(self.definition.get("description")) or as_text(self.definition.get("title"))


Subject: TypeAlias = Server | Tool | Offering


def identify(subject: Subject | None) -> str:
    """Give a key that stays the same when the server lists the subject again."""
    if isinstance(subject, Tool):
        return repr(("tool", subject.server, subject.wire_name))
    if isinstance(subject, Offering):
        return repr((subject.kind, subject.server, subject.address))
    return repr(subject)


class Moved(Message):
    """A list's cursor has moved, or the item under it has changed."""


@dataclass
class Opened(Message):
    """The person wants to be in the detail pane, in this view."""

    view: str
