"""A person's decisions on proposals."""

import glob
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from meshtui.approvals.notes import apply_approved_notes
from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import check_arguments
from meshtui.errors import ArgumentError, ConflictError, RefusedError
from meshtui.notes.store import Target
from meshtui.runs.delivery import launch_has_changed
from meshtui.runs.records import RunReport, report_of
from meshtui.runs.runner import Runner
from meshtui.runs.services import Services
from meshtui.trust.identity import Identity
from meshtui.trust.proposals import Proposal, State
from meshtui.values import JsonObject, compact, digest
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.masking import MASK


@dataclass(frozen=True)
class Decision:
    proposal: Proposal
    """As it stands once its call has an outcome."""
    took_over: bool = False
    """The agent's process had gone, so this one carried its run on."""
    run: RunReport | None = None
    """Set after a takeover."""

    def to_json(self) -> JsonObject:
        return self.proposal.to_json() | ({"run": self.run.to_json()} if self.run else {})


class Review:
    """Deciding raises ConflictError where a proposal is already decided or stale, and RefusedError where it must stay
    pending. When several are decided together, either all are or none is."""

    def __init__(self, services: Services, runner: Runner, editor: ConfigEditor, identity: Identity) -> None:
        identity.require_person("review proposals")
        self._services = services
        self._runner = runner
        self._editor = editor
        self._identity = identity
        proposals = services.proposals
        self.get, self.everything, self.of_run = proposals.get, proposals.everything, proposals.of_run
        self.pending, self.pending_ids, self.decided = proposals.pending, proposals.pending_ids, proposals.decided

    def agent_has_left(self, proposal: Proposal) -> bool:
        """Whether deciding it would make this process take its run over."""
        return proposal.run_id is not None and proposal.is_open and self._runner.is_ownerless(proposal.run_id)

    def check_edit(self, proposal: Proposal, arguments: JsonObject) -> None:
        """Raises ArgumentError if these could not take the place of the agent's arguments."""
        request = proposal.request
        try:
            text = json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode().decode()
        except (ValueError, TypeError, RecursionError) as error:
            raise ArgumentError(f"The edit cannot be sent as JSON: {error}.") from error
        masks_secrets = self._services.mask.value(request.arguments) != request.arguments
        if masks_secrets and text.count(MASK) > compact(request.arguments).count(MASK):
            raise ArgumentError(f"The edit holds {MASK}, which stands for a secret. Write the value itself.")
        if not proposal.is_note:
            check_arguments(_tool_of(proposal), arguments)
        elif not isinstance(arguments.get("markdown"), str) or arguments.get("toolName", request.name) != request.name:
            raise ArgumentError('Only the text of a note can be edited: give {"markdown": "..."}.')
        else:
            target = Target(request.server, request.note_pattern or "")
            if not self._services.notes.prepare(target, arguments["markdown"]):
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

    def can_always_allow(self, proposal: Proposal) -> bool:
        server = proposal.request.server
        if proposal.is_note or proposal.request.secret or server not in self._services.source.current.servers:
            return False
        return self._services.gate.access(_tool_of(proposal)) not in ("secret", "deny")

    async def always_allow(self, proposal_id: str) -> Decision:
        """Approve, and write a rule so that this tool's calls are logged and no longer queued."""
        proposal = self.get(proposal_id)
        await self._admit(proposal, "approved", None)
        if not self.can_always_allow(proposal):
            raise RefusedError("Notes, and tools with a secret or deny rule, cannot be always allowed.")
        # Escaped, or a tool named `*` would get a rule that allows all the others.
        self._editor.set_rule(proposal.request.server, glob.escape(proposal.request.tool), "allow")
        return await self.approve(proposal_id)

    async def _decide(
        self, proposal_ids: Sequence[str], state: State, *, edited: JsonObject | None = None, reason: str = ""
    ) -> list[Decision]:
        services = self._services
        self._runner.sweep()
        proposals = [self.get(proposal_id) for proposal_id in dict.fromkeys(proposal_ids)]
        for proposal in proposals:
            await self._admit(proposal, state, edited)
        with services.store.transaction(durable=True):
            for proposal in proposals:
                # By digest, since Python takes 1 and true for the same.
                change = edited if edited is not None and digest(edited) != digest(proposal.request.arguments) else None
                if not services.proposals.move(
                    proposal, state, self._identity.actor, outcome=reason or None, edited=change
                ):
                    raise _conflict(self.get(proposal.id))
        apply_approved_notes(services)
        taken: set[str] = set()
        return [await self._await_outcome(proposal, taken) for proposal in proposals]

    async def _admit(self, proposal: Proposal, state: State, edited: JsonObject | None) -> None:
        services = self._services
        if proposal.state != "pending":
            if proposal.is_open and self.agent_has_left(proposal):
                # Its approver died before the call was sent. The decision stands, so it is carried out.
                with suppress(RefusedError):
                    await self._await_outcome(proposal, set())
            raise _conflict(self.get(proposal.id))
        if state == "approved":
            if not proposal.is_note and (why := launch_has_changed(services, proposal)):
                services.proposals.move(proposal, "stale", outcome=why)
                raise _conflict(self.get(proposal.id))
            if edited is not None:
                self.check_edit(proposal, edited)
            agent, arguments = Identity(proposal.agent), proposal.arguments if edited is None else edited
            gate = services.gate
            verdict = gate.judge_note(agent) if proposal.is_note else gate.judge(agent, _tool_of(proposal), arguments)
            if verdict.action == "refuse":
                raise RefusedError(
                    f"{proposal.id} cannot be approved: {verdict.reason}. Change the policy, or reject it."
                )
        if proposal.run_id and self.agent_has_left(proposal):
            self._runner.check_variables(proposal.run_id)
            server = proposal.request.server
            if state == "approved" and (standing := services.servers[server].state) in ("unaccepted", "disabled"):
                raise RefusedError(
                    f"{proposal.id} stays pending: its agent has left, and {server} is {standing} here. "
                    f"{'Enable it' if standing == 'disabled' else 'Accept its launch settings'}, then approve again."
                )

    async def _await_outcome(self, proposal: Proposal, taken: set[str]) -> Decision:
        run_id = proposal.run_id
        while run_id is not None:
            if self._runner.rescue(run_id):
                taken.add(run_id)
            if not self.get(proposal.id).is_open and not (run_id in taken and self._runner.is_executing(run_id)):
                break
            await self._runner.next_change()
        if run_id not in taken:
            return Decision(self.get(proposal.id))
        record = self._services.history.load(run_id)
        if record.secret:
            # It is the agent's to collect, and is erased once the agent has.
            record = replace(record, output="", result=None, error=record.error and replace(record.error, message=""))
        return Decision(self.get(proposal.id), True, report_of(record, self.of_run(run_id)))


def _tool_of(proposal: Proposal) -> Tool:
    request = proposal.request
    server_name, _, function_name = request.name.partition(".")
    return Tool(request.server, request.tool, server_name, function_name, request.definition)


def _conflict(proposal: Proposal) -> ConflictError:
    if proposal.state in ("stale", "expired", "withdrawn"):
        return ConflictError(f"{proposal.id} is {proposal.state}. {proposal.outcome}")
    return ConflictError(f"{proposal.id} was already decided by {proposal.decided_by}, and is now {proposal.state}.")
