"""A conversation as the person sees it, and as it is kept from one start of the TUI to the next."""

import json
from pathlib import Path
from typing import Literal

from msgspec import Struct, field

from meshtui.errors import ConfigError
from meshtui.values import JsonObject
from meshtui.workspace.files import write_text

Kind = Literal["question", "text", "thinking", "call", "notice", "error"]


class Entry(Struct, eq=False):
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


class Transcript(Struct):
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
            return _decode(json.loads(path.read_bytes())) if path.exists() else cls()
        except (OSError, ValueError, LookupError, TypeError) as error:
            kept = path.replace(path.with_suffix(".unreadable"))
            raise ConfigError(f"The last conversation could not be read. It was moved to {kept}.") from error

    def save(self, path: Path) -> None:
        write_text(path, json.dumps(_encode(self)), private=True)


def _encode(transcript: Transcript) -> JsonObject:
    return {
        "entries": [
            {"kind": item.kind, "text": item.text, "tool": item.tool, "arguments": item.arguments, "state": item.state}
            for item in transcript.entries
        ],
        "messages": transcript.messages,
        "unfinished": transcript.unfinished,
        "tokens": transcript.tokens,
        "context_tokens": transcript.context_tokens,
        "is_unanswered": transcript.is_unanswered,
    }


def _decode(stored: JsonObject) -> Transcript:
    return Transcript(
        entries=[
            Entry(item["kind"], item["text"], item["tool"], dict(item["arguments"]), item["state"])
            for item in stored["entries"]
        ],
        messages=stored["messages"],
        unfinished=list(stored["unfinished"]),
        tokens=stored["tokens"],
        context_tokens=stored["context_tokens"],
        is_unanswered=stored["is_unanswered"],
    )
