"""A write that waits for a person, and its stored form."""

import json
from dataclasses import dataclass, field
from sqlite3 import Row
from typing import Literal

from meshtui.values import JsonObject

State = Literal[
    "pending", "approved", "running", "applied", "failed", "unknown", "rejected", "expired", "stale", "withdrawn"
]

OPEN_STATES: tuple[State, ...] = ("pending", "approved", "running")
NOTE_TOOL = "add-augmentation"


@dataclass(frozen=True)
class Request:
    """What an agent asks for, and all that the proposal is bound to."""

    server: str
    tool: str
    arguments: JsonObject
    """Exact, and so not masked."""
    name: str
    """The tool as a snippet writes it; for a note, its target."""
    definition: JsonObject = field(default_factory=dict)
    launch_digest: str = ""
    reason: str = ""
    """The agent's own words."""
    held_because: str = ""
    """Set where the mode alone would not have held it."""
    secret: bool = False
    """The tool has the `secret` rule."""
    after_secret: bool = False
    """The run had read a secret, so the arguments stay out of the audit log."""
    destructive: bool = False
    line: int | None = None
    note_pattern: str | None = None
    """Set for a note: the pattern of its target."""
    before: str | None = None
    """The text that it would replace, where that is known."""
    after: str | None = None
    bound_to_before: bool = False
    """Whether the proposal is stale once that text is no longer `before`."""
    uploads: dict[str, str] | None = None
    """For a server that sends files from disk: the SHA-256 of each that this call would send, by its path."""


@dataclass(frozen=True)
class Proposal:
    id: str
    state: State
    run_id: str | None
    agent: str
    request: Request
    created_at: float
    expires_at: float
    decided_at: float | None = None
    decided_by: str | None = None
    outcome: str | None = None
    """The reason for a rejection, a failure or staleness."""
    edited: JsonObject | None = None

    @property
    def is_note(self) -> bool:
        return self.request.note_pattern is not None

    @property
    def is_open(self) -> bool:
        return self.state in OPEN_STATES

    @property
    def arguments(self) -> JsonObject:
        """What is, or would be, sent."""
        return self.request.arguments if self.edited is None else self.edited

    def to_json(self) -> JsonObject:
        """Not masked."""
        fields = {"id": self.id, "runId": self.run_id, "agent": self.agent, "server": self.request.server}
        fields_after = {"tool": self.request.tool, "arguments": self.request.arguments, "state": self.state}
        optional = {"reason": self.request.reason or None, "editedArguments": self.edited, "outcome": self.outcome}
        return {**fields, **fields_after, **{key: value for key, value in optional.items() if value is not None}}


def encode_request(request: Request) -> str:
    stored = {
        "server": request.server,
        "tool": request.tool,
        "arguments": request.arguments,
        "name": request.name,
        "definition": request.definition,
        "launch_digest": request.launch_digest,
        "reason": request.reason,
        "held_because": request.held_because,
        "secret": request.secret,
        "after_secret": request.after_secret,
        "destructive": request.destructive,
        "line": request.line,
        "note_pattern": request.note_pattern,
        "before": request.before,
        "after": request.after,
        "bound_to_before": request.bound_to_before,
    }
    # Left out where it is not needed, as an older gateway that is still running refuses keys that it does not know.
    return json.dumps(stored if request.uploads is None else stored | {"uploads": request.uploads})


def decode_proposal(row: Row) -> Proposal:
    stored = json.loads(row["request"])
    request = Request(
        server=stored["server"],
        tool=stored["tool"],
        arguments=stored["arguments"],
        name=stored["name"],
        definition=stored["definition"],
        launch_digest=stored["launch_digest"],
        reason=stored["reason"],
        held_because=stored["held_because"],
        secret=stored["secret"],
        after_secret=stored["after_secret"],
        destructive=stored["destructive"],
        line=stored["line"],
        note_pattern=stored["note_pattern"],
        before=stored["before"],
        after=stored["after"],
        bound_to_before=stored["bound_to_before"],
        uploads=stored.get("uploads"),
    )
    return Proposal(
        id=row["id"],
        state=row["state"],
        run_id=row["run_id"],
        agent=row["agent"],
        request=request,
        created_at=row["created_at"],
        expires_at=row["expires_at"],
        decided_at=row["decided_at"],
        decided_by=row["decided_by"],
        outcome=row["outcome"],
        edited=json.loads(row["edited"] or "null"),
    )
