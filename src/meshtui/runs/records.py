"""What is known about a run, and the report that callers get."""

from dataclasses import dataclass, field
from typing import Literal

from meshtui.trust.proposals import Proposal
from meshtui.values import Json, JsonObject, digest
from meshtui.workspace.config.settings import Rule

Status = Literal["completed", "failed", "pending", "running", "cancelled"]
CallState = Literal["running", "held", "ok", "error", "refused", "unknown", "not sent"]


@dataclass(frozen=True)
class RunRequest:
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


@dataclass(frozen=True)
class RunError:
    type: str
    message: str
    line: int | None = None

    def __str__(self) -> str:
        return f"{f'line {self.line}: ' if self.line else ''}{self.type}: {self.message}"


@dataclass
class CallRecord:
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

    @property
    def is_write(self) -> bool:
        return self.access != "read"


@dataclass
class RunRecord:
    id: str
    agent: str | None
    request: RunRequest
    started_at: float
    status: Status = "running"
    ended_at: float | None = None
    output: str = ""
    result: Json = None
    error: RunError | None = None
    calls: list[CallRecord] = field(default_factory=list)
    """Every write, and the first reads."""
    call_count: int = 0
    warnings: list[str] = field(default_factory=list)
    secret: bool = False
    """It has called a tool with the `secret` rule."""

    @property
    def writes(self) -> list[CallRecord]:
        """Those that took effect, or may have."""
        return [call for call in self.calls if call.is_write and call.state in ("ok", "unknown")]


@dataclass(frozen=True)
class RunSummary:
    """A row in a list of runs."""

    id: str
    status: Status
    agent: str | None
    title: str
    started_at: float
    ended_at: float | None
    call_count: int


@dataclass(frozen=True)
class RunReport:
    """How a run stands. `to_json` gives the form that the CLI and the gateway print."""

    status: Status
    run_id: str
    result: Json = None
    output: str = ""
    error: RunError | None = None
    calls: int = 0
    proposals: list[JsonObject] = field(default_factory=list)
    writes: list[JsonObject] = field(default_factory=list)
    """For a run that has not completed: the writes that were done, or may have been."""
    warnings: list[str] = field(default_factory=list)

    def to_json(self) -> JsonObject:
        error = self.error and {key: value for key, value in vars(self.error).items() if value is not None}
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


def report_of(record: RunRecord, proposals: list[Proposal]) -> RunReport:
    writes = [
        {
            "server": call.server,
            "tool": call.tool,
            "line": call.line,
            "state": "applied" if call.state == "ok" else "unknown",
        }
        for call in (record.writes if record.status != "completed" else ())
    ]
    summaries = [_summarise(proposal) for proposal in proposals]
    return RunReport(
        record.status,
        record.id,
        record.result,
        record.output,
        record.error,
        record.call_count,
        summaries,
        writes,
        record.warnings,
    )


def _summarise(proposal: Proposal) -> JsonObject:
    request = proposal.request
    summary: JsonObject = {"id": proposal.id, "server": request.server, "tool": request.tool, "state": proposal.state}
    if proposal.outcome:
        summary["outcome"] = proposal.outcome
    if proposal.edited is not None:
        changed = [
            key
            for key in request.arguments | proposal.edited
            if key not in request.arguments.keys() & proposal.edited.keys()
            or digest(request.arguments[key]) != digest(proposal.edited[key])
        ]
        summary["editedByUser"] = {
            "proposed": {key: request.arguments[key] for key in changed if key in request.arguments},
            "approved": {key: proposal.edited[key] for key in changed if key in proposal.edited},
        }
    return summary
