"""Writes that wait for a person. Each change of state is one compare-and-set, with its audit entry."""

import json
import secrets
import time
from dataclasses import dataclass, field
from sqlite3 import Row
from typing import Literal

from meshtui.errors import RefusedError, UnknownNameError
from meshtui.events import Events, ProposalsChanged
from meshtui.text import clip
from meshtui.trust.audit import RETENTION_DAYS, Audit
from meshtui.trust.identity import SYSTEM_ACTOR, Identity
from meshtui.values import JsonObject, compact
from meshtui.workspace.config.settings import PolicyConfig
from meshtui.workspace.store import Store

State = Literal[
    "pending", "approved", "running", "applied", "failed", "unknown", "rejected", "expired", "stale", "withdrawn"
]

OPEN_STATES: tuple[State, ...] = ("pending", "approved", "running")
NOTE_TOOL = "add-augmentation"
MAX_OUTCOME_CHARACTERS = 10_000

_COMES_FROM: dict[State, tuple[State, ...]] = {
    "approved": ("pending",),
    "rejected": ("pending",),
    "running": ("approved",),
    "applied": ("running",),
    "failed": ("running",),
    "unknown": ("running",),
    "expired": ("pending", "approved"),
    "stale": ("pending", "approved"),
    "withdrawn": ("pending", "approved"),
}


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


class ProposalStore:
    def __init__(self, store: Store, audit: Audit, events: Events) -> None:
        self._store = store
        self._audit = audit
        self._events = events

    def check_room(self, policy: PolicyConfig, wanted: int) -> None:
        """Raises RefusedError if this many more proposals would pass the cap."""
        if self.count_pending() + wanted > policy.max_pending:
            raise RefusedError(
                f"The review queue is full: at most {policy.max_pending:,} proposals may wait. "
                "Ask the user to decide some in meshtui's Review tab, then try again."
            )

    def add(self, identity: Identity, run_id: str | None, request: Request, policy: PolicyConfig) -> Proposal:
        now = time.time()
        proposal_id = f"p_{secrets.token_hex(5)}"
        proposal = Proposal(
            proposal_id, "pending", run_id, identity.agent or "", request, now, now + policy.expire_hours * 3600
        )
        with self._store.transaction(durable=True):
            self._store.put(
                "proposals",
                id=proposal.id,
                state=proposal.state,
                run_id=run_id,
                agent=proposal.agent,
                server=request.server,
                tool=request.tool,
                created_at=proposal.created_at,
                expires_at=proposal.expires_at,
                request=json.dumps(vars(request)),
            )
            arguments = None if request.after_secret else request.arguments
            self._log(proposal, identity.actor, "proposed", arguments=arguments, reason=request.reason)
        self._events.emit(ProposalsChanged())
        return proposal

    def move(
        self,
        proposal: Proposal,
        state: State,
        actor: str = SYSTEM_ACTOR,
        *,
        outcome: str | None = None,
        edited: JsonObject | None = None,
    ) -> bool:
        """Take one step, and say whether this caller was the one that took it."""
        sources = _COMES_FROM[state]
        outcome = outcome and clip(outcome, MAX_OUTCOME_CHARACTERS).encode(errors="replace").decode()
        decided = state in ("approved", "rejected")
        with self._store.transaction(durable=True):
            moved = self._store.execute(
                "UPDATE proposals SET state = ?, outcome = ?, edited = coalesce(?, edited),"
                " decided_at = coalesce(decided_at, ?), decided_by = coalesce(decided_by, ?)"
                f" WHERE id = ? AND state IN ({', '.join('?' * len(sources))})",
                *(state, outcome, None if edited is None else compact(edited), time.time(), actor if decided else None),
                *(proposal.id, *sources),
            )
            if moved:
                shown = None if proposal.request.after_secret else edited
                self._log(proposal, actor, state, outcome=outcome, editedArguments=shown)
        if moved:
            self._events.emit(ProposalsChanged())
        return bool(moved)

    def get(self, proposal_id: str) -> Proposal:
        for proposal in self._select("id = ?", proposal_id):
            return proposal
        raise UnknownNameError(f"No proposal has the id {proposal_id}. List them with `meshtui proposals --all`.")

    def pending(self) -> list[Proposal]:
        """Oldest first."""
        return self._select("state = 'pending' ORDER BY number")

    def count_pending(self) -> int:
        return int(self._store.value("SELECT count(*) FROM proposals WHERE state = 'pending'"))

    def pending_ids(self) -> list[str]:
        return [row[0] for row in self._store.rows("SELECT id FROM proposals WHERE state = 'pending' ORDER BY number")]

    def decided(self, limit: int = 200, containing: str = "") -> list[Proposal]:
        """Those that no longer wait, last decided first."""
        text = "printf('%s %s %s %s.%s %s', id, state, agent, server, tool, outcome)"
        condition = f"state != 'pending' AND instr(lower({text}), lower(?)) ORDER BY decided_at DESC LIMIT ?"
        return self._select(condition, containing, limit)

    def everything(self) -> list[Proposal]:
        return self._select("1 ORDER BY number")

    def of_run(self, run_id: str) -> list[Proposal]:
        return self._select("run_id = ? ORDER BY number", run_id)

    def states_of_run(self, run_id: str) -> list[State]:
        """Cheap, where `of_run` reads every argument."""
        query = "SELECT state FROM proposals WHERE run_id = ? ORDER BY number"
        return [row[0] for row in self._store.rows(query, run_id)]

    def awaited_runs(self) -> set[str]:
        """The runs with a proposal that is open, or with a rejection that has yet to reach them."""
        query = (
            "SELECT run_id FROM proposals WHERE state IN ('pending', 'approved', 'running')"
            " OR (state = 'rejected' AND expires_at > ? AND NOT delivered)"
        )
        return {row[0] for row in self._store.rows(query, time.time())}

    def take_decisions(self, run_id: str) -> list[Proposal]:
        """The run's proposals that have stopped waiting since this was last asked."""
        condition = "run_id = ? AND state != 'pending' AND NOT delivered"
        with self._store.transaction():
            decided = self._select(f"{condition} ORDER BY number", run_id)
            self._store.execute(f"UPDATE proposals SET delivered = 1 WHERE {condition}", run_id)
        return decided

    def open_notes(self) -> list[Proposal]:
        return self._select("state IN ('pending', 'approved', 'running') AND run_id IS NULL")

    def expire_overdue(self) -> None:
        for proposal in self._select("state IN ('pending', 'approved') AND expires_at <= ?", time.time()):
            self.move(proposal, "expired", outcome="Nobody approved it in time.")

    def close_out(self, run_id: str, why: str) -> None:
        """Leave no proposal open on a run that has ended."""
        for proposal in self._select("run_id = ? AND state IN ('pending', 'approved', 'running')", run_id):
            if not self.move(proposal, "withdrawn", outcome=why):
                self.move(proposal, "unknown", outcome=f"{why} The call may or may not have taken effect.")

    def prune(self) -> None:
        self._store.execute(
            "DELETE FROM proposals WHERE state NOT IN ('pending', 'approved', 'running') AND expires_at < ?",
            time.time() - RETENTION_DAYS * 86400,
        )

    def _select(self, condition: str, *parameters: object) -> list[Proposal]:
        return [_proposal(row) for row in self._store.rows(f"SELECT * FROM proposals WHERE {condition}", *parameters)]

    def _log(self, proposal: Proposal, actor: str, event: str, **detail: object) -> None:
        self._audit.record(
            actor,
            event,
            server=proposal.request.server,
            tool=proposal.request.tool,
            run_id=proposal.run_id,
            proposal_id=proposal.id,
            **detail,
        )


def _proposal(row: Row) -> Proposal:
    plain = ("id", "state", "run_id", "agent", "created_at", "expires_at", "decided_at", "decided_by", "outcome")
    return Proposal(
        request=Request(**json.loads(row["request"])),
        edited=json.loads(row["edited"] or "null"),
        **{column: row[column] for column in plain},
    )
