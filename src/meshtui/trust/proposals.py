"""The proposals in the state database. Each change of state is one compare-and-set, with its audit entry."""

import secrets
import time
from collections.abc import Collection
from sqlite3 import Row

from msgspec.structs import replace

from meshtui.errors import UnknownNameError
from meshtui.events import Events, ProposalAdded, ProposalsChanged
from meshtui.trust.audit import RETENTION_DAYS, Audit
from meshtui.trust.identity import SYSTEM_ACTOR, Identity
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Proposal, Request, State, decode_proposal, encode_request
from meshtui.trust.replacements import ReplacementStore
from meshtui.values import JsonObject, compact
from meshtui.workspace.config.settings import PolicyConfig
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

MAX_OUTCOME_CHARACTERS = 10_000

_SELECT = "SELECT *, (SELECT preview FROM previews WHERE previews.id = proposals.id) AS preview FROM proposals"
_COMES_FROM: dict[State, tuple[State, ...]] = {
    "approved": ("pending",),
    "rejected": ("pending",),
    "skipped": ("pending",),
    "running": ("approved",),
    "applied": ("running",),
    "failed": ("running",),
    "unknown": ("running",),
    "expired": ("pending", "approved"),
    "stale": ("pending", "approved"),
    "withdrawn": ("pending", "approved"),
}


class ProposalStore:
    """`add`, `move` and the other methods that write are called inside a transaction of the store."""

    def __init__(
        self, store: StateStore, audit: Audit, replacements: ReplacementStore, events: Events, mask: Masker
    ) -> None:
        self._replacements = replacements
        self._store = store
        self._audit = audit
        self._events = events
        self._mask = mask
        self._unrecorded: dict[str, tuple[State, str | None]] = {}
        """The outcomes of calls that were sent, until storage has taken them."""

    def add(self, identity: Identity, run_id: str | None, request: Request, policy: PolicyConfig) -> Proposal:
        now = time.time()
        proposal_id = f"p_{secrets.token_hex(5)}"
        self._events.emit(ProposalAdded(proposal_id))
        return self.propose(
            Proposal(
                proposal_id, "pending", run_id, identity.agent or "", request, now, now + policy.expire_hours * 3600
            )
        )

    def propose(self, proposal: Proposal) -> Proposal:
        request = proposal.request
        self.insert(proposal)
        arguments = None if request.after_secret else request.arguments
        actor = Identity(proposal.agent).actor
        self._log(proposal, actor, "proposed", arguments=arguments, reason=request.reason, rule=request.rule)
        self._events.emit(ProposalsChanged())
        return proposal

    def insert(self, proposal: Proposal) -> None:
        """Store it as it stands, with no audit entry."""
        self._store.put(
            "proposals",
            id=proposal.id,
            state=proposal.state,
            run_id=proposal.run_id,
            agent=proposal.agent,
            server=proposal.request.server,
            tool=proposal.request.tool,
            created_at=proposal.created_at,
            expires_at=proposal.expires_at,
            decided_at=proposal.decided_at,
            decided_by=proposal.decided_by,
            outcome=proposal.outcome,
            edited=None if proposal.edited is None else compact(proposal.edited),
            request=encode_request(proposal.request),
            plan_id=proposal.plan_id,
        )
        if proposal.request.preview:
            self._replacements.keep_preview(proposal.id, proposal.run_id, proposal.request.preview)

    def join_plan(self, proposal: Proposal, plan_id: str, preview: Preview | None) -> Proposal:
        """Bind a waiting proposal to a plan, and to the previous content that the plan showed for it."""
        self._store.execute("UPDATE proposals SET plan_id = ? WHERE id = ?", plan_id, proposal.id)
        if preview and preview != proposal.request.preview:
            self._replacements.keep_preview(proposal.id, proposal.run_id, preview)
        return replace(proposal, plan_id=plan_id)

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
        outcome = self._storable(outcome)
        decided = state in ("approved", "rejected", "skipped")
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

    def settle(self, proposal: Proposal, state: State, outcome: str | None) -> None:
        """Record what came of a call that was sent. This process reports it at once, even if storage is failing."""
        actor = Identity(proposal.agent).actor
        recorded = self._store.defer(
            lambda: self.move(proposal, state, actor, outcome=outcome), durable=True, essential=True
        )
        if not recorded.done():
            self._unrecorded[proposal.id] = (state, self._storable(outcome))
            recorded.add_done_callback(lambda _: self._unrecorded.pop(proposal.id))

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

    def decided_states(self, limit: int, containing: str = "") -> dict[str, State]:
        """The state of those that no longer wait, by id, last decided first. No arguments are read."""
        text = "printf('%s %s %s %s.%s %s', id, state, agent, server, tool, outcome)"
        condition = f"state != 'pending' AND instr(lower({text}), lower(?)) ORDER BY decided_at DESC LIMIT ?"
        rows = self._store.rows(f"SELECT id, state FROM proposals WHERE {condition}", containing, limit)
        return {row["id"]: row["state"] for row in rows}

    def everything(self) -> list[Proposal]:
        return self._select("1 ORDER BY number")

    def of_run(self, run_id: str) -> list[Proposal]:
        """Without their previews, which may be large."""
        query = "SELECT *, NULL AS preview FROM proposals WHERE run_id = ? ORDER BY number"
        return self._store.decoded(self._decode, query, run_id)

    def states_of_run(self, run_id: str) -> dict[str, State]:
        """By id, oldest first. Cheap, where `of_run` reads every argument."""
        rows = self._store.rows("SELECT id, state FROM proposals WHERE run_id = ? ORDER BY number", run_id)
        return {key: self._unrecorded[key][0] if key in self._unrecorded else state for key, state in rows}

    def waiting_in(self, run_id: str) -> list[str]:
        return [key for key, state in self.states_of_run(run_id).items() if state == "pending"]

    def servers_of(self, run_id: str, ids: Collection[str]) -> list[str]:
        rows = self._store.rows("SELECT id, server FROM proposals WHERE run_id = ? ORDER BY number", run_id)
        return list(dict.fromkeys(server for key, server in rows if key in ids))

    def approved_servers(self, run_id: str) -> set[str]:
        query = "SELECT server FROM proposals WHERE run_id = ? AND state = 'approved'"
        return {row[0] for row in self._store.rows(query, run_id)}

    def awaited_runs(self) -> set[str]:
        """The runs with a proposal that is open, or with a rejection or a skip that has yet to reach them."""
        query = (
            "SELECT run_id FROM proposals WHERE state IN ('pending', 'approved', 'running')"
            " OR (state IN ('rejected', 'skipped') AND expires_at > ? AND NOT delivered)"
        )
        return {row[0] for row in self._store.rows(query, time.time())}

    def undelivered(self, run_id: str) -> list[Proposal]:
        """The run's proposals that have stopped waiting, and that it has not yet acted on."""
        return self._select("run_id = ? AND state != 'pending' AND NOT delivered ORDER BY number", run_id)

    def mark_delivered(self, proposals: list[Proposal]) -> None:
        self._store.execute_many("UPDATE proposals SET delivered = 1 WHERE id = ?", [(item.id,) for item in proposals])

    def open_notes(self) -> list[Proposal]:
        return self._select("state IN ('pending', 'approved', 'running') AND run_id IS NULL")

    def overdue(self) -> list[Proposal]:
        return self._select("state IN ('pending', 'approved') AND expires_at <= ?", time.time())

    def close_out(self, run_id: str | None, why: str) -> None:
        """Leave no proposal open on a run that has ended. None stands for the notes, which have no run."""
        for proposal in self._select("run_id IS ? AND state IN ('pending', 'approved', 'running')", run_id):
            if not self.move(proposal, "withdrawn", outcome=why):
                self.move(proposal, "unknown", outcome=f"{why} The call may or may not have taken effect.")

    def prune(self) -> None:
        self._store.execute(
            "DELETE FROM proposals WHERE state NOT IN ('pending', 'approved', 'running') AND expires_at < ?",
            time.time() - RETENTION_DAYS * 86400,
        )

    def _select(self, condition: str, *parameters: object) -> list[Proposal]:
        return self._store.decoded(self._decode, f"{_SELECT} WHERE {condition}", *parameters)

    def _decode(self, row: Row) -> Proposal:
        proposal = decode_proposal(row)
        if proposal.id not in self._unrecorded:
            return proposal
        state, outcome = self._unrecorded[proposal.id]
        return replace(proposal, state=state, outcome=outcome)

    def _storable(self, outcome: str | None) -> str | None:
        return outcome and self._mask.clip(outcome, MAX_OUTCOME_CHARACTERS).encode(errors="replace").decode()

    def _log(self, proposal: Proposal, actor: str, event: str, **detail: object) -> None:
        self._audit.record(
            actor,
            event,
            server=proposal.request.server,
            tool=proposal.request.tool,
            run_id=proposal.run_id,
            proposal_id=proposal.id,
            planId=proposal.plan_id,
            **detail,
        )
