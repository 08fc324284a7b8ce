"""A conversation as the person sees it, and as it is kept between sessions."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from meshtui.errors import ConfigError
from meshtui.values import JsonObject
from meshtui.workspace.files import write_text

Kind = Literal["question", "text", "thinking", "call", "notice", "error"]


@dataclass(eq=False)
class Entry:
    kind: Kind
    text: str = ""
    """For a call, the answer that the model got; empty until there is one."""
    tool: str = ""
    arguments: JsonObject = field(default_factory=dict)
    state: str = ""
    """For a call: a run's status, or `completed` or `failed`."""

    @property
    def code(self) -> str | None:
        code = self.arguments.get("code")
        return code if self.tool == "execute-code" and isinstance(code, str) else None


@dataclass
class Transcript:
    entries: list[Entry] = field(default_factory=list)
    messages: str = "[]"
    """What the model is sent, in the client library's own JSON."""
    unfinished: list[str] = field(default_factory=list)
    """The runs whose end the model has not been told of."""
    tokens: int = 0
    """How much of the model's context the conversation filled at its last step."""
    context_tokens: int | None = None
    is_unanswered: bool = False
    """The model was stopped, or failed, before it had answered."""

    @classmethod
    def load(cls, path: Path) -> "Transcript":
        try:
            return TypeAdapter(cls).validate_json(path.read_bytes()) if path.exists() else cls()
        except (OSError, ValidationError) as error:
            kept = path.replace(path.with_suffix(".unreadable"))
            raise ConfigError(f"The last conversation could not be read. It was moved to {kept}.") from error

    def save(self, path: Path) -> None:
        write_text(path, TypeAdapter(Transcript).dump_json(self).decode(), private=True)
