"""What becomes of runs that have no living owner."""

from meshtui.runs.lifecycle import Lifecycle
from meshtui.runs.records import RunError
from meshtui.runs.runner import Runner
from meshtui.runs.store import RunStore, Standing
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.origin import Origin
from meshtui.trust.owners import Owners
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.state import StateStore

_OWNER_DIED = RunError("Interrupted", "The process that was executing this run ended. The run will not be resumed.")
_NOTHING_LEFT = RunError("Expired", "Its proposals lapsed after the agent had left, so the run was not resumed.")
_COPIED = RunError("Interrupted", "This workspace is a copy. What was waiting can be decided only in the original.")


class Takeover:
    """Each method makes one attempt, and raises StorageError if that fails. Trying again is always safe."""

    def __init__(
        self,
        runner: Runner,
        lifecycle: Lifecycle,
        runs: RunStore,
        proposals: ProposalStore,
        gate: Gate,
        owners: Owners,
        store: StateStore,
    ) -> None:
        self._runner = runner
        self._lifecycle = lifecycle
        self._runs = runs
        self._proposals = proposals
        self._gate = gate
        self._owners = owners
        self._store = store

    def is_ownerless(self, run_id: str) -> bool:
        standing = self._runs.stored_standing(run_id)
        return standing is not None and standing.status == "pending" and not self._owners.is_alive(standing.owner)

    def is_mine(self, run_id: str) -> bool:
        return self._runs.standing(run_id).owner == self._owners.id

    def describe_owner(self, run_id: str) -> str | None:
        """None if it is this process."""
        owner = self._runs.standing(run_id).owner
        return None if owner in ("", self._owners.id) else self._owners.describe(owner)

    def obstacle(self, run_id: str) -> str | None:
        """Why this process may not take a held run over, if its variables differ from those of the agent."""
        if (past := self._runs.suspension(run_id)) is None:
            return None
        scope = Scope(Identity(), run_id, variables=past.fingerprints)
        servers = self._proposals.servers_of(run_id, past.held)
        return next(filter(None, (self._gate.variables_differ(scope, server) for server in servers)), None)

    def rescue(self, run_id: str) -> bool:
        """If its owner has gone: fail a run that was executing, and take over one that has a decision to act on."""
        if self._runner.is_active(run_id):
            return False
        status, owner = standing = self._runs.standing(run_id)
        if status not in ("running", "pending") or self._owners.is_alive(owner):
            return False
        if status == "running":
            self._end(run_id, standing, _OWNER_DIED)
            return False
        return run_id in self._runs.with_decisions(owner) and self._take_over(run_id, owner)

    def adopt_ownerless(self) -> None:
        self._owners.prune()
        for run_id, (status, owner) in self._runs.unfinished().items():
            if status == "pending" and not self._owners.is_alive(owner):
                self._take_over(run_id, owner)

    def sweep(self) -> None:
        """Close what nobody else will: overdue proposals, and the runs of dead owners that cannot go on."""
        if overdue := self._proposals.overdue():
            with self._store.transaction(durable=True):
                for proposal in overdue:
                    self._proposals.move(proposal, "expired", outcome="Nobody approved it in time.")
        unfinished = self._runs.unfinished()
        dead = {owner for owner in {item.owner for item in unfinished.values()} if not self._owners.is_alive(owner)}
        awaited = self._proposals.awaited_runs() if dead else set()
        for run_id, standing in unfinished.items():
            if standing.owner in dead and standing.status == "running":
                self._end(run_id, standing, _OWNER_DIED)
            elif standing.owner in dead and run_id not in awaited:
                self._end(run_id, standing, _NOTHING_LEFT)

    def disown_if_copied(self, origin: Origin) -> None:
        """In a transaction: a copy of a workspace does not inherit what was waiting in the original."""
        if origin.record():
            self._proposals.close_out(None, _COPIED.message)
            for run_id, standing in self._runs.unfinished().items():
                self._proposals.close_out(run_id, _COPIED.message)
                self._lifecycle.end_stored(run_id, standing, "failed", _COPIED)

    def _end(self, run_id: str, standing: Standing, error: RunError) -> None:
        with self._store.transaction(durable=True):
            self._lifecycle.end_stored(run_id, standing, "failed", error)

    def _take_over(self, run_id: str, owner: str) -> bool:
        if self.obstacle(run_id):
            return False
        with self._store.transaction():
            is_taken = self._lifecycle.change_owner(run_id, owner)
        self._runner.look_for_decisions()
        return is_taken
