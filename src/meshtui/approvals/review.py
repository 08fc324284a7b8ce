"""A person's decisions on proposals."""

import json
from collections.abc import Callable, Sequence

from meshtui.approvals.decision import Decision
from meshtui.approvals.waiting import OutcomeWaiter
from meshtui.calls.binding import Bindings
from meshtui.catalog.validation import check_arguments
from meshtui.errors import ArgumentError, ConflictError, RefusedError
from meshtui.notes.note import Target
from meshtui.notes.store import Notes
from meshtui.runs.takeover import Takeover
from meshtui.servers.pool import Servers
from meshtui.trust.gate import Gate
from meshtui.trust.identity import PERSON, Identity, Scope
from meshtui.trust.proposal import Proposal, State
from meshtui.trust.proposals import ProposalStore
from meshtui.values import JsonObject, compact, digest
from meshtui.workspace.masking import MASK, Masker
from meshtui.workspace.state import StateStore


class Review:
    """When several proposals are decided together, either all are or none is.

    Deciding raises ConflictError where a proposal is already decided or stale, RefusedError where it must stay pending,
    and StorageError where the decision could not be stored.
    """

    def __init__(
        self,
        proposals: ProposalStore,
        gate: Gate,
        bindings: Bindings,
        takeover: Takeover,
        waiter: OutcomeWaiter,
        servers: Servers,
        notes: Notes,
        store: StateStore,
        mask: Masker,
    ) -> None:
        self._proposals = proposals
        self._gate = gate
        self._bindings = bindings
        self._takeover = takeover
        self._waiter = waiter
        self._servers = servers
        self._notes = notes
        self._store = store
        self._mask = mask
        self.get, self.everything, self.of_run = proposals.get, proposals.everything, proposals.of_run
        self.pending, self.pending_ids = proposals.pending, proposals.pending_ids
        self.decided_states = proposals.decided_states

    def agent_has_left(self, proposal: Proposal) -> bool:
        """Whether deciding it would make this process take its run over."""
        return proposal.run_id is not None and proposal.is_open and self._takeover.is_ownerless(proposal.run_id)

    def check_edit(self, proposal: Proposal, arguments: JsonObject) -> None:
        """Raises ArgumentError if these could not take the place of the agent's arguments."""
        request = proposal.request
        try:
            text = json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode().decode()
        except (ValueError, TypeError, RecursionError) as error:
            raise ArgumentError(f"The edit cannot be sent as JSON: {error}.") from error
        masks_secrets = self._mask.value(request.arguments) != request.arguments
        if masks_secrets and text.count(MASK) > compact(request.arguments).count(MASK):
            raise ArgumentError(f"The edit holds {MASK}, which stands for a secret. Write the value itself.")
        if not proposal.is_note:
            check_arguments(proposal.request.as_tool, arguments)
        elif not isinstance(arguments.get("markdown"), str) or arguments.get("toolName", request.name) != request.name:
            raise ArgumentError('Only the text of a note can be edited: give {"markdown": "..."}.')
        else:
            target = Target(request.server, request.note_pattern or "")
            if not self._notes.prepare(target, arguments["markdown"]):
                raise ArgumentError("The edited note is empty. To do without it, reject the proposal.")

    async def approve(self, proposal_id: str, arguments: JsonObject | None = None) -> Decision:
        """Returns once the call has an outcome, or a run that this process took over has ended or is held again."""
        return (await self._decide([proposal_id], "approved", edited=arguments))[0]

    async def approve_together(self, proposal_ids: Sequence[str]) -> list[Decision]:
        return await self._decide(proposal_ids, "approved")

    async def reject(self, proposal_id: str, reason: str = "") -> Decision:
        return (await self._decide([proposal_id], "rejected", reason=reason))[0]

    async def reject_together(self, proposal_ids: Sequence[str], reason: str = "") -> list[Decision]:
        return await self._decide(proposal_ids, "rejected", reason=reason)

    async def skip(self, proposal_ids: Sequence[str], reason: str = "") -> list[Decision]:
        """The writes are not sent, and the snippet gets None for each and goes on."""
        return await self._decide(proposal_ids, "skipped", reason=reason)

    def left_waiting(self, proposals: Sequence[Proposal]) -> int:
        """How many other writes of these proposals' runs wait. A rejection that is not caught withdraws them."""
        runs = {proposal.run_id for proposal in proposals if proposal.run_id}
        waiting = {key for run_id in runs for key in self._proposals.waiting_in(run_id)}
        return len(waiting - {proposal.id for proposal in proposals})

    def can_always_allow(self, proposal: Proposal) -> bool:
        server = proposal.request.server
        if (
            proposal.is_note
            or proposal.request.secret
            or server not in self._servers
            or self._servers[server].is_provided
        ):
            return False
        access = self._gate.access(proposal.request.as_tool)
        return not access.is_secret and access.permission != "deny"

    async def approve_with(
        self, proposal_id: str, *, before: Callable[[], None] | None = None, during: Callable[[], list[Proposal]] = list
    ) -> list[Decision]:
        """`before` runs once the proposal is known to be approvable, so that its run's next call meets what that did.

        `during` runs in the approval's transaction, and gives any other proposals that it has approved there.
        """
        if before:
            await self._admit([proposal_id], "approved", None)
            before()
        return await self._decide([proposal_id], "approved", during=during)

    async def _decide(
        self,
        proposal_ids: Sequence[str],
        state: State,
        *,
        edited: JsonObject | None = None,
        reason: str = "",
        during: Callable[[], list[Proposal]] = list,
    ) -> list[Decision]:
        proposals = await self._admit(proposal_ids, state, edited)

        def decide() -> list[Proposal]:
            for proposal in proposals:
                # By digest, since Python takes 1 and true for the same.
                change = edited if edited is not None and digest(edited) != digest(proposal.request.arguments) else None
                if not self._proposals.move(proposal, state, PERSON.actor, outcome=reason or None, edited=change):
                    raise _conflict(self.get(proposal.id))
            return during()

        others = await self._store.write(decide, durable=True)
        taken: set[str] = set()
        return [await self._waiter.wait(proposal, taken) for proposal in [*proposals, *others]]

    async def _admit(self, proposal_ids: Sequence[str], state: State, edited: JsonObject | None) -> list[Proposal]:
        """The proposals, if each of them can be decided this way now."""

        def check_all() -> tuple[list[Proposal], Proposal | None]:
            self._takeover.sweep()
            proposals = [self.get(proposal_id) for proposal_id in dict.fromkeys(proposal_ids)]
            for proposal in proposals:
                if proposal.state == "pending":
                    self.check(proposal, state, edited)
                elif self.agent_has_left(proposal) and not self._takeover.obstacle(proposal.run_id or ""):
                    return proposals, proposal
                else:
                    raise _conflict(proposal)
            return proposals, None

        proposals, abandoned = await self._store.retry(check_all)
        if abandoned:
            # Its approver died before the call was sent. That decision stands, so it is carried out.
            raise _conflict((await self._waiter.wait(abandoned, set())).proposal)
        return proposals

    def check(self, proposal: Proposal, state: State, edited: JsonObject | None) -> None:
        """Raises unless a waiting proposal can be decided this way now."""
        if state == "skipped" and proposal.is_note:
            raise self._refusal(proposal, "a note has no run that could go on without it. Reject it")
        if state == "approved":
            request = proposal.request
            if not proposal.is_note and (
                why := self._bindings.why_launch_differs(request.server, request.launch_digest)
            ):
                with self._store.transaction(durable=True):
                    self._proposals.move(proposal, "stale", outcome=why)
                raise _conflict(self.get(proposal.id))
            if edited is not None:
                self.check_edit(proposal, edited)
            gate, scope = self._gate, Scope(Identity(proposal.agent))
            arguments = proposal.arguments if edited is None else edited
            verdict = (
                gate.judge_note(scope) if proposal.is_note else gate.judge(scope, proposal.request.as_tool, arguments)
            )
            if verdict.action == "refuse":
                raise self._refusal(proposal, f"{verdict.reason}. Change the policy, or reject it")
        self.check_takeover(proposal, needs_server=state == "approved")

    def check_takeover(self, proposal: Proposal, *, needs_server: bool) -> None:
        """Raises RefusedError if its agent has left, and this process cannot stand in for the agent's."""
        if proposal.run_id and self.agent_has_left(proposal):
            if obstacle := self._takeover.obstacle(proposal.run_id):
                raise self._refusal(proposal, obstacle)
            server = proposal.request.server
            if (
                needs_server
                and server in self._servers
                and (standing := self._servers[server].state) in ("unaccepted", "disabled")
            ):
                way_out = "Enable it" if standing == "disabled" else "Accept its launch settings"
                raise self._refusal(
                    proposal, f"its agent has left, and {server} is {standing} here. {way_out}, then approve again"
                )

    def _refusal(self, proposal: Proposal, reason: str) -> RefusedError:
        request, scope = proposal.request, Scope(PERSON, proposal.run_id)
        subject = f"{proposal.id} stays pending, as that decision"
        return self._gate.refuse(scope, request.server, request.tool, reason, subject=subject, proposal_id=proposal.id)


def _conflict(proposal: Proposal) -> ConflictError:
    if proposal.state in ("stale", "expired", "withdrawn"):
        return ConflictError(f"{proposal.id} is {proposal.state}. {proposal.outcome}")
    return ConflictError(f"{proposal.id} was already decided by {proposal.decided_by}, and is now {proposal.state}.")
