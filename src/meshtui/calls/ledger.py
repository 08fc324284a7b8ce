"""The record of a write: on disk before the write leaves, and completed afterwards however long that takes."""

import asyncio
from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from meshtui.calls.call import Call
from meshtui.catalog.tool import Tool
from meshtui.errors import ServerError, StorageError
from meshtui.trust.audit import Audit
from meshtui.trust.gate import Gate
from meshtui.trust.grant import GRANT_ACTOR
from meshtui.trust.grants import GrantStore
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.origin import Origin
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Proposal
from meshtui.trust.proposals import ProposalStore
from meshtui.trust.replacements import Replacement, ReplacementStore
from meshtui.trust.targets import label_of
from meshtui.values import Json
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import QUIET_SECONDS, StateStore


class NotSentError(Exception):
    """An approved proposal cannot go ahead, and is to end in this state."""

    def __init__(self, state: Literal["stale", "expired", "failed"], why: str) -> None:
        super().__init__(why)
        self.state = state


class Ledger:
    def __init__(
        self,
        store: StateStore,
        gate: Gate,
        grants: GrantStore,
        audit: Audit,
        proposals: ProposalStore,
        replacements: ReplacementStore,
        origin: Origin,
        mask: Masker,
    ) -> None:
        self._mask = mask
        self._replacements = replacements
        self._store = store
        self._gate = gate
        self._grants = grants
        self._audit = audit
        self._proposals = proposals
        self._origin = origin

    async def open_logged(self, call: Call, *, is_private: bool, has_waited: bool) -> Call:
        """Log a write that is about to be sent, and give it with its last verdict.

        It must not be sent if this raises, or if that verdict is `hold`, as when a grant's last call has been taken.
        """
        assert call.tool is not None
        tool = call.tool

        def log() -> Call:
            nonlocal has_waited
            while True:
                verdict = self._gate.judge(call.scope, tool, call.arguments) if has_waited else call.verdict
                has_waited = True
                if verdict.action == "hold" and call.verdict.is_conditional:
                    return replace(call, verdict=verdict)
                if verdict.action not in ("run", "log"):
                    reason = "the policy changed while it waited to be logged"
                    raise self._gate.refuse_call(call.scope, tool, reason, rule=verdict.rule)
                with self._store.transaction():
                    target = "(withheld)" if is_private else label_of(call.arguments, self._mask)
                    # False if another process has taken the grant's last call since the verdict, or has revoked it.
                    if verdict.grant_id is None or self._grants.spend(verdict.grant_id, target):
                        arguments = None if is_private else call.arguments
                        self._log(call, "sent", arguments=arguments, rule=verdict.rule, grantId=verdict.grant_id)
                        return call

        try:
            return await self._store.retry(log)
        except StorageError as error:
            raise StorageError(f"{tool.name} was not sent, because it cannot be logged.\n  {error}") from error

    def why_ungranted(self, scope: Scope, tool: Tool, proposal: Proposal) -> str | None:
        """For a waiting write that a new grant approved, and that nobody looked at: why it is no longer covered."""
        decider = proposal.decided_by or ""
        if not decider.startswith(GRANT_ACTOR):
            return None
        grant = self._grants.find(decider.removeprefix(GRANT_ACTOR))
        verdict = self._gate.judge(scope, tool, proposal.arguments, grants=[grant] if grant else [])
        if verdict.action in ("run", "log"):
            return None
        return f"Its grant no longer covers it: {verdict.reason or verdict.doubt or verdict.rule}."

    async def open_approved(self, proposal: Proposal, check: Callable[[], Call]) -> Call | None:
        """Move a proposal to `running`, with nothing awaited since `check` passed. None while storage is failing."""

        def claim() -> tuple[Call, str] | None:
            call = check()
            # Recorded before sending: after a crash, "running" means the server may have acted.
            with self._store.transaction(durable=True):
                moved = self._proposals.move(proposal, "running", Identity(proposal.agent).actor)
                return (call, self._origin.marker(proposal)) if moved else None

        try:
            claimed = await self._store.retry(claim)
        except StorageError as error:
            self._store.report(error)
            await asyncio.sleep(QUIET_SECONDS)
            return None
        if claimed is None:
            raise NotSentError("stale", "It is no longer approved.")
        call, marker = claimed
        if not self._origin.spend(marker, proposal.expires_at):
            raise NotSentError("failed", "Not sent. It has already been sent from another copy of this workspace.")
        return call

    def close(
        self, call: Call, proposal: Proposal | None, state: Literal["applied", "failed", "unknown"], detail: str | None
    ) -> None:
        """Record what came of a call, if its sending was recorded."""
        if proposal is not None:
            self._proposals.settle(proposal, state, None if proposal.request.after_secret else detail)
        elif call.verdict.action == "log":
            self._store.defer(lambda: self._log(call, state, outcome=detail), essential=True)

    def keep_replaced(
        self, call: Call, proposal: Proposal | None, launch_digest: str, before: Preview, after: Preview
    ) -> None:
        """`after` is the target as it was read back, once the write had been applied."""
        assert call.tool is not None
        arguments = call.arguments
        new_content = before.fields(arguments) if before.kind == "record" else [before.replaces]
        replacement = Replacement(
            id=proposal.id if proposal else call.write_id,
            run_id=call.scope.run_id,
            server=call.server,
            tool=call.tool.wire_name,
            name=call.tool.name,
            target=label_of(arguments, self._mask),
            launch_digest=launch_digest,
            before=before,
            arguments=before.target
            if before.is_file
            else {key: None if key in new_content else value for key, value in arguments.items()},
            left=before.trace(after, arguments) if before.is_read_faithfully(after, arguments) else None,
            sent=None if proposal else self._mask.value(arguments),
        )
        self._store.defer(lambda: self._replacements.add(replacement))

    async def close_unsent(self, proposal: Proposal, error: NotSentError) -> Exception:
        """End an approved proposal that will not be sent, unless it has ended already. Gives what to tell its run."""

        state, why = error.state, str(error)

        def end() -> Proposal:
            if state == "failed":
                actor = Identity(proposal.agent).actor
                self._proposals.move(proposal, "running", actor)
                self._proposals.move(proposal, state, actor, outcome=why)
            else:
                self._proposals.move(proposal, state, outcome=why)
            return self._proposals.get(proposal.id)

        return explain_unsent(await self._store.write(end, durable=True, forever=True))

    def _log(self, call: Call, event: str, **detail: Json) -> None:
        about = {"server": call.server, "tool": call.params["name"], "run_id": call.scope.run_id}
        self._audit.record(call.scope.identity.actor, event, **about, writeId=call.write_id, **detail)


def explain_unsent(proposal: Proposal) -> Exception:
    """What a snippet is told about a proposal that will not be sent."""
    name, detail = proposal.request.name, proposal.outcome or ""
    if proposal.state == "rejected":
        return PermissionError(f"The user rejected {name}{': ' + detail if detail else '.'}")
    if proposal.state == "expired":
        return TimeoutError(f"The proposal for {name} expired. It was not rejected, and it was not sent.")
    return ServerError(
        f"The proposal for {name} is {proposal.state}, so it was not sent. {detail.removeprefix('Not sent. ')}"
    )
