"""An agent's note is a write: it follows the mode, and is bound to the text that it replaces."""

import asyncio
import time

from msgspec import Struct

from meshtui.errors import MeshError, StorageError, UsageError
from meshtui.notes.note import Target
from meshtui.notes.store import Notes
from meshtui.servers.pool import Servers
from meshtui.trust.audit import Audit
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.proposal import NOTE_TOOL, Proposal, Request
from meshtui.trust.proposals import ProposalStore
from meshtui.values import Json
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.state import StateStore


class NoteOutcome(Struct, frozen=True):
    target: Target
    proposal: Proposal | None
    """Set where the note waits for approval; otherwise it has been saved."""


class NoteWriter:
    def __init__(
        self,
        notes: Notes,
        gate: Gate,
        proposals: ProposalStore,
        audit: Audit,
        servers: Servers,
        source: ConfigSource,
        store: StateStore,
    ) -> None:
        self._notes = notes
        self._gate = gate
        self._proposals = proposals
        self._audit = audit
        self._servers = servers
        self._source = source
        self._store = store
        self._applying = asyncio.Lock()

    async def submit(self, scope: Scope, target: Target, markdown: str) -> NoteOutcome:
        body = self._notes.prepare(target, markdown)
        if not body:
            raise UsageError("The note is empty. Describe what the tool returns, with an example.")
        verdict, actor = self._gate.admit_note(scope, target.server), scope.identity.actor
        arguments = {"toolName": str(target), "markdown": body}
        if verdict.action == "hold":
            request = Request(
                server=target.server,
                tool=NOTE_TOOL,
                arguments=arguments,
                name=str(target),
                held_because=verdict.reason,
                note_pattern=target.pattern,
                before=self._notes.current_text(target),
            )
            return NoteOutcome(target, await self._store.write(lambda: self._propose(scope, request), durable=True))

        def log(event: str, **detail: Json) -> None:
            self._audit.record(actor, event, server=target.server, tool=NOTE_TOOL, **detail)

        if verdict.action != "log":
            await self._notes.save(target, body, author=actor)
            return NoteOutcome(target, None)
        await self._store.write(lambda: log("sent", arguments=arguments))
        try:
            await self._notes.save(target, body, author=actor)
        except MeshError as error:
            outcome = str(error)
            self._store.defer(lambda: log("failed", outcome=outcome), essential=True)
            raise
        self._store.defer(lambda: log("applied", arguments=arguments), essential=True)
        return NoteOutcome(target, None)

    async def apply_approved(self) -> None:
        """Save every approved note, those of an approver that was killed halfway included.

        Raises:
            StorageError: Some remain, and the next call takes them up.
        """
        if all(proposal.state == "pending" for proposal in self._proposals.open_notes()):
            return
        # Whoever holds these locks is the only one applying notes, so one found "running" was abandoned.
        async with self._applying, self._store.locked("note-proposals"):
            for proposal in self._proposals.open_notes():
                if proposal.state != "pending":
                    await self._apply(proposal)

    def _propose(self, scope: Scope, request: Request) -> Proposal:
        self._gate.admit_proposals(scope, [(request.server, request.tool)], self._proposals.count_pending())
        return self._proposals.add(scope.identity, None, request, self._source.current.policy)

    async def _apply(self, proposal: Proposal) -> None:
        request, actor, text = proposal.request, Identity(proposal.agent).actor, proposal.arguments["markdown"]
        target = Target(request.server, request.note_pattern or "")

        def begin() -> bool:
            if time.time() >= proposal.expires_at:
                self._proposals.move(proposal, "expired", outcome="It was not applied in time.")
            elif why := self._why_stale(proposal, target):
                self._proposals.move(proposal, "stale", outcome=why)
            return self._proposals.move(proposal, "running", actor)

        if proposal.state == "approved" and not await self._store.write(begin, durable=True):
            return
        failure = None
        try:
            if self._notes.current_text(target) != self._notes.prepare(target, text):
                await self._notes.save(target, text, author=actor, replacing=request.before)
        except StorageError:
            raise
        except MeshError as error:
            failure = str(error)
        await self._store.write(
            lambda: self._proposals.move(proposal, "failed" if failure else "applied", actor, outcome=failure),
            durable=True,
        )

    def _why_stale(self, proposal: Proposal, target: Target) -> str | None:
        verdict = self._gate.judge_note(Scope(Identity(proposal.agent)))
        if verdict.action == "refuse":
            return f"Policy now refuses it: {verdict.reason}."
        if target.server not in self._servers:
            return f"The server {target.server} has been removed."
        if self._notes.current_text(target) != proposal.request.before:
            return f"The note on {target} has changed since this was proposed."
        return None
