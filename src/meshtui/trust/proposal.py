"""A write that waits for a person, and its stored form."""

import json
from sqlite3 import Row
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from meshtui.catalog.tool import Tool
from meshtui.trust.preview import Preview, decode_preview
from meshtui.values import JsonObject

State = Literal[
    "pending",
    "approved",
    "running",
    "applied",
    "failed",
    "unknown",
    "rejected",
    "skipped",
    "expired",
    "stale",
    "withdrawn",
]

OPEN_STATES: tuple[State, ...] = ("pending", "approved", "running")
NOTE_TOOL = "add-augmentation"
PLAN_LAPSED = "its run's plan has lapsed"
"""How `held_because` begins after a lapse. It is stored, so its words must stay."""


class Request(Struct, frozen=True):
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
    """For a note: the text that it would replace."""
    preview: Preview | None = None
    """For a call: what it would replace, where its server can be asked. It is stored apart, and for less long."""
    uploads: dict[str, str] | None = None
    """For a server that sends files from disk: the SHA-256 of each that this call would send, by its path."""
    rule: str = ""
    """The rule that the call met, in words."""
    doubt: str = ""
    """What that rule could not judge, or why a rule or grant that might have let the call through did not."""

    @property
    def follows_lapse(self) -> bool:
        return self.held_because.startswith(PLAN_LAPSED)

    @property
    def as_tool(self) -> Tool:
        """The tool as it was defined when this was asked for."""
        server_name, _, function_name = self.name.partition(".")
        return Tool(self.server, self.tool, server_name, function_name, self.definition)


class Proposal(Struct, frozen=True):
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
    plan_id: str | None = None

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

    @property
    def preview(self) -> Preview | None:
        """What the arguments that are sent would replace, if that was read."""
        preview = self.request.preview
        return preview if preview and preview.covers(self.arguments) else None

    def to_json(self) -> JsonObject:
        """Not masked."""
        fields = {"id": self.id, "runId": self.run_id, "agent": self.agent, "server": self.request.server}
        fields_after = {"tool": self.request.tool, "arguments": self.request.arguments, "state": self.state}
        optional = {"reason": self.request.reason or None, "editedArguments": self.edited, "outcome": self.outcome}
        optional["planId"] = self.plan_id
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
    }
    # Left out where not needed, as an older gateway that is still running refuses keys that it does not know.
    optional = {"uploads": request.uploads, "rule": request.rule or None, "doubt": request.doubt or None}
    return json.dumps(stored | {key: value for key, value in optional.items() if value is not None})


def decode_request(text: str, preview: str | None) -> Request:
    stored = json.loads(text)
    return Request(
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
        before=None if stored["note_pattern"] is None else stored["before"],
        preview=decode_preview(preview) if preview else _format_1_preview(stored),
        uploads=stored.get("uploads"),
        rule=stored.get("rule", ""),
        doubt=stored.get("doubt", ""),
    )


def decode_proposal(row: Row) -> Proposal:
    """The row also has the `preview` column of the table of previews."""
    return Proposal(
        id=row["id"],
        state=row["state"],
        run_id=row["run_id"],
        agent=row["agent"],
        request=decode_request(row["request"], row["preview"]),
        created_at=row["created_at"],
        expires_at=row["expires_at"],
        decided_at=row["decided_at"],
        decided_by=row["decided_by"],
        outcome=row["outcome"],
        edited=json.loads(row["edited"] or "null"),
        plan_id=row["plan_id"],
    )


def _format_1_preview(stored: JsonObject) -> Preview | None:
    """Format 1 kept the bundled filesystem's previous text in the request, with words for an empty or missing file."""
    if not stored.get("bound_to_before") or stored["note_pattern"] is not None:
        return None
    source, target = f"{stored['name'].partition('.')[0]}.read_file", {"path": stored["arguments"].get("path")}
    text, is_edit = stored["before"], stored["tool"] == "edit_file"
    found = Preview(source, "read_file", target, "edit" if is_edit else "file", None if is_edit else "content", "found")
    if not text:
        return replace(found, standing="missing")
    if text.startswith("(") and ", not UTF-8 text, with SHA-256 " in text and "\n" not in text:
        return replace(found, standing="opaque", content=text[1:-1])
    return replace(found, content="" if text == "(an empty file)" else text)
