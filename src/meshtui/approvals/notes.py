"""An agent's note is a write: it follows the mode, and is bound to the text that it replaces."""

import time
from dataclasses import dataclass

from meshtui.errors import MeshError, RefusedError, UsageError
from meshtui.notes.store import Target
from meshtui.runs.services import Services
from meshtui.trust.identity import Identity
from meshtui.trust.proposals import NOTE_TOOL, Proposal, Request


@dataclass(frozen=True)
class NoteOutcome:
    target: Target
    proposal: Proposal | None
    """Set where the note waits for approval; otherwise it has been saved."""


def submit_note(services: Services, identity: Identity, target: Target, markdown: str) -> NoteOutcome:
    body = services.notes.prepare(target, markdown)
    if not body:
        raise UsageError("The note is empty. Describe what the tool returns, with an example.")
    verdict = services.gate.judge_note(identity)
    if verdict.action == "refuse":
        raise RefusedError(f"The note was refused: {verdict.reason}.")
    arguments = {"toolName": str(target), "markdown": body}
    if verdict.action != "hold":
        services.notes.save(target, body, author=identity.actor)
        if verdict.action == "log":
            services.audit.record(identity.actor, "applied", server=target.server, tool=NOTE_TOOL, arguments=arguments)
        return NoteOutcome(target, None)
    request = Request(
        server=target.server,
        tool=NOTE_TOOL,
        arguments=arguments,
        name=str(target),
        held_because=verdict.reason,
        note_pattern=target.pattern,
        before=services.notes.current_text(target),
        bound_to_before=True,
    )
    policy = services.source.current.policy
    with services.store.transaction(durable=True):
        services.proposals.check_room(policy, 1)
        return NoteOutcome(target, services.proposals.add(identity, None, request, policy))


def apply_approved_notes(services: Services) -> None:
    """Save every approved note, those of an approver that was killed halfway included."""
    if all(proposal.state == "pending" for proposal in services.proposals.open_notes()):
        return
    # Whoever holds this lock is the only one applying notes, so one found "running" was abandoned.
    with services.source.workspace.lock("note-proposals"):
        for proposal in services.proposals.open_notes():
            if proposal.state != "pending":
                _apply(services, proposal)


def _apply(services: Services, proposal: Proposal) -> None:
    request, proposals, identity = proposal.request, services.proposals, Identity(proposal.agent)
    target = Target(request.server, request.note_pattern or "")
    if proposal.state == "approved":
        if time.time() >= proposal.expires_at:
            proposals.move(proposal, "expired", outcome="It was not applied in time.")
        elif why := _why_stale(services, proposal, target):
            proposals.move(proposal, "stale", outcome=why)
        if not proposals.move(proposal, "running", identity.actor):
            return
    try:
        if services.notes.current_text(target) != services.notes.prepare(target, proposal.arguments["markdown"]):
            services.notes.save(target, proposal.arguments["markdown"], author=identity.actor, replacing=request.before)
    except MeshError as error:
        proposals.move(proposal, "failed", identity.actor, outcome=str(error))
    else:
        proposals.move(proposal, "applied", identity.actor)


def _why_stale(services: Services, proposal: Proposal, target: Target) -> str | None:
    verdict = services.gate.judge_note(Identity(proposal.agent))
    if verdict.action == "refuse":
        return f"Policy now refuses it: {verdict.reason}."
    if target.server not in services.servers:
        return f"The server {target.server} has been removed."
    if services.notes.current_text(target) != proposal.request.before:
        return f"The note on {target} has changed since this was proposed."
    return None
