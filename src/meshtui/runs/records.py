"""What is known about a run, and the report that callers get."""

import dataclasses
from typing import Literal

from msgspec import Struct, field

from meshtui.sandbox.steps import SavedState
from meshtui.servers.media import Media
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.settings import Rule

Status = Literal["completed", "failed", "pending", "running", "cancelled"]
CallState = Literal["running", "held", "ok", "error", "refused", "unknown", "not sent"]

MAX_CODE_CHARACTERS = 1_000_000
RUNS_KEPT = 1_000


class RunRequest(Struct, frozen=True):
    """Stored with the run, so that its limits hold in whichever process resumes it."""

    code: str
    timeout: float
    memory_mb: int
    reason: str = ""
    inputs: JsonObject = field(default_factory=dict)
    only_server: str | None = None
    only_tools: list[list[str]] | None = None
    """Pairs of server id and wire name."""
    read_only: bool = False
    """Refuses writes, whatever the policy allows."""


@dataclasses.dataclass(frozen=True)
class RunError:
    type: str
    message: str
    line: int | None = None

    def with_message(self, message: str) -> "RunError":
        return RunError(self.type, message, self.line)

    def to_json(self) -> JsonObject:
        fields: JsonObject = {"type": self.type, "message": self.message}
        return fields if self.line is None else fields | {"line": self.line}

    def __str__(self) -> str:
        return f"{f'line {self.line}: ' if self.line else ''}{self.type}: {self.message}"


class CallRecord(Struct):
    server: str
    tool: str
    line: int | None
    started_at: float
    ended_at: float | None = None
    state: CallState = "running"
    access: Rule = "read"
    arguments: str = ""
    """The start of its JSON."""
    result: str = ""
    """The start of the result, or the error."""
    progress: float | None = None
    """From 0 to 1, where the server reports a total."""
    proposal_id: str | None = None
    target: str = ""
    """For a write: a few masked words on what it is aimed at."""

    @property
    def is_write(self) -> bool:
        return self.access != "read"


class RunRecord(Struct):
    id: str
    agent: str | None
    request: RunRequest
    started_at: float
    status: Status = "running"
    """Only `lifecycle.py` changes it."""
    ended_at: float | None = None
    output: str = ""
    result: Json = None
    error: RunError | None = None
    calls: list[CallRecord] = field(default_factory=list)
    """Every write, and the first reads."""
    call_count: int = 0
    warnings: list[str] = field(default_factory=list)
    media: list[Media] = field(default_factory=list)
    """What its calls sent beside `structuredContent`, and so is in no value."""
    secret: bool = False
    """It has called a tool with the `secret` rule."""
    is_stored: bool = False
    """Whether other processes may have seen it."""
    is_test: bool = False

    @property
    def is_kept(self) -> bool:
        """A test is on record only if it writes. Hundreds of them would push agents' runs out of the history."""
        return not self.is_test or any(call.is_write for call in self.calls)

    @property
    def writes(self) -> list[CallRecord]:
        """Those that took effect, or may have."""
        return [call for call in self.calls if call.is_write and call.state in ("ok", "unknown")]


class Suspension(Struct, frozen=True):
    """All that a held run needs in order to go on."""

    sandbox: SavedState
    code: str
    """Exact, where the record's copy is masked."""
    seconds_used: float
    held: dict[str, int]
    """The sandbox's call id for each proposal that waits."""
    fingerprints: dict[str, dict[str, str]]
    raw_calls: list[int]
    """The held calls that were made with `mesh.raw`."""


class Notebook(Struct):
    """Variables that last from one of a person's runs to the next. A run that is stopped leaves them as they were."""

    state: SavedState = field(default_factory=SavedState)

    @property
    def names(self) -> list[str]:
        """The variables that earlier snippets may have set."""
        return list(self.state.variables)

    def reset(self) -> None:
        self.state = SavedState()


class RunSummary(Struct, frozen=True):
    """A row in a list of runs."""

    id: str
    status: Status
    agent: str | None
    title: str
    started_at: float
    ended_at: float | None
    call_count: int


@dataclasses.dataclass(frozen=True)
class RunReport:
    """How a run stands. `to_json` gives the form that the CLI and the gateway print."""

    status: Status
    run_id: str
    result: Json = None
    output: str = ""
    error: RunError | None = None
    calls: int = 0
    proposals: list[JsonObject] = dataclasses.field(default_factory=list)
    writes: list[JsonObject] = dataclasses.field(default_factory=list)
    """The writes that were done, or may have been. Left out for a run that has completed and is on record."""
    warnings: list[str] = dataclasses.field(default_factory=list)
    media: list[Media] = dataclasses.field(default_factory=list)
    """The latest images, audio and blobs that its calls sent beside `structuredContent`. Not in `to_json`."""
    has_secret: bool = False
    """The run has called a `secret` tool, or waits to, so this report must not be kept anywhere."""

    def to_json(self) -> JsonObject:
        error = self.error.to_json() if self.error else None
        optional = {
            "output": self.output,
            "error": error,
            "calls": self.calls,
            "proposals": self.proposals,
            "writes": self.writes,
            "warnings": self.warnings,
        }
        result = {} if self.result is None else {"result": self.result}
        return {
            "status": self.status,
            "runId": self.run_id,
            **result,
            **{key: item for key, item in optional.items() if item},
        }
