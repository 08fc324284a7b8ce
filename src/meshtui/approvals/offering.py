"""Making a grant or a rule from a waiting proposal."""

import asyncio
import glob

from msgspec import Struct
from msgspec.structs import replace

from meshtui.approvals.decision import Decision
from meshtui.approvals.granting import Grants
from meshtui.approvals.narrowing import narrowest, narrowest_read
from meshtui.approvals.offer import Kind, Offer
from meshtui.approvals.review import Review
from meshtui.errors import UsageError
from meshtui.offload import in_thread
from meshtui.trust.gate import Gate
from meshtui.trust.grant import GRANT_ACTOR, Grant, Term, parse_term
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.proposal import Proposal
from meshtui.trust.proposals import ProposalStore
from meshtui.trust.rules.conditions import Arguments, Conditions
from meshtui.trust.rules.spelling import parse_when, spell_when
from meshtui.trust.targets import label_of
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.rules import ArgumentRule, When, describe_when
from meshtui.workspace.masking import Masker

GRANT_SECONDS = 3600


class Offers(Struct, frozen=True):
    """Its methods raise UsageError, which says why an offer cannot be made or would not cover its call."""

    _review: Review
    _grants: Grants
    _gate: Gate
    _proposals: ProposalStore
    _editor: ConfigEditor
    _mask: Masker

    def is_possible(self, kind: Kind, proposal: Proposal) -> bool:
        """A quick answer, for showing a key. Making the offer may still fail."""
        request = proposal.request
        if proposal.is_note or request.secret or proposal.edited is not None:
            return False
        return not request.after_secret if kind == "grant" else self._review.can_always_allow(proposal)

    async def make(self, kind: Kind, proposal: Proposal) -> Offer:
        if not self.is_possible(kind, proposal):
            raise UsageError("A note, an edited call, and a call that has to do with a secret are decided singly.")
        await self._require_liftable(kind, proposal)
        has_lapsed = kind == "grant" and self._gate.has_lapsed(proposal.run_id)
        sql_keys = self._gate.sql_keys(proposal.request.as_tool)
        when = await in_thread("rules", lambda: self._narrow(kind, proposal, sql_keys, with_names=not has_lapsed))
        if kind != "grant":
            return Offer(kind, proposal, when)
        term = Term(run_id=proposal.run_id) if has_lapsed else Term(GRANT_SECONDS)
        return await self._checked(Offer(kind, proposal, when, term))

    async def amend(self, offer: Offer, conditions: list[str], term: str = "") -> Offer:
        """The offer with the person's own conditions, each as `ARG.MATCHER=VALUE`, and term."""
        proposal, texts = offer.proposal, [text for text in conditions if text.strip()]
        when = offer.when if texts == spell_when(offer.when) else parse_when(proposal.request.as_tool, texts)
        new_term = parse_term(term, proposal.run_id) if offer.kind == "grant" else None
        return await self._checked(replace(offer, when=when, term=new_term))

    async def accept(self, offer: Offer) -> list[Decision]:
        """Returns as approving does. A grant is stored in one transaction with the approvals."""
        proposal, request = offer.proposal, offer.proposal.request
        if not self.is_possible(offer.kind, proposal):
            raise UsageError(f"The rules for {request.name} have changed, so nothing was decided.")
        await self._require_liftable(offer.kind, proposal)
        covered = {other.id for other in (await self._checked(offer)).others}
        if offer.kind == "grant":
            assert offer.term is not None
            grant = self._grants.draft(request.as_tool, offer.when, offer.term)
            # Only those that the person was told of, though more may have come to wait since.
            others = [other for other in offer.others if other.id in covered]
            return await self._review.approve_with(proposal.id, during=lambda: self._give(grant, others))
        # Escaped, or a tool named `*` would get a rule that covers all the others.
        name, then = glob.escape(request.tool), offer.kind

        def write_rule() -> None:
            if offer.when:
                self._editor.add_rule(request.server, ArgumentRule(tool=name, when=offer.when, then=then))
            else:
                self._editor.set_rule(request.server, name, then)

        return await self._review.approve_with(proposal.id, before=write_rule)

    def _narrow(self, kind: Kind, proposal: Proposal, sql_keys: set[str], *, with_names: bool) -> When:
        given, tool = self._arguments(proposal), proposal.request.as_tool
        if kind == "read":
            when = narrowest_read(tool, given, sql_keys=sql_keys)
        else:
            when = narrowest(tool, given, with_names=with_names, sql_keys=sql_keys)
        text = describe_when(when)
        if when and (proposal.request.after_secret or self._mask(text) != text):
            raise UsageError("Its conditions could spell out a secret, so this call is decided by itself.")
        return when

    async def _require_liftable(self, kind: Kind, proposal: Proposal) -> None:
        scope, tool = _scope_of(proposal), proposal.request.as_tool
        await self._gate.study(scope, tool, proposal.arguments)
        verdict = self._gate.judge(scope, tool, proposal.arguments, grants=[])
        what = "grant" if kind == "grant" else "new rule"
        if verdict.is_conditional and verdict.access.rule not in ("allow", "read"):
            raise UsageError(f"No {what} would cover this call, as it meets {self._mask(verdict.rule)}.")
        if verdict.reason and (kind != "read" or verdict.action == "refuse"):
            raise UsageError(f"No {what} would cover this call, as {verdict.reason}.")

    async def _checked(self, offer: Offer) -> Offer:
        proposal, tool = offer.proposal, offer.proposal.request.as_tool

        def doubt() -> str:
            given = self._arguments(proposal)
            return Conditions(offer.when, given.paths, permits=True).doubt(given)

        if why := await in_thread("rules", doubt):
            raise UsageError(f"That would not cover this call: {why}.")
        if offer.term is None:
            return offer
        if offer.term.run_id is None and self._gate.has_lapsed(proposal.run_id):
            raise UsageError("This run's plan has lapsed, so only a grant for this run lets its writes through.")
        grant, others = self._grants.draft(tool, offer.when, offer.term), []
        for key in self._proposals.waiting_in(proposal.run_id or ""):
            await asyncio.sleep(0)
            other = self._proposals.get(key)
            if key != proposal.id and self._covers(grant, proposal, other):
                others.append(other)
        return replace(offer, others=others[: offer.term.calls])

    def _covers(self, grant: Grant, proposal: Proposal, other: Proposal) -> bool:
        ours, theirs = proposal.request, other.request
        is_same_tool = (ours.server, ours.tool, ours.definition) == (theirs.server, theirs.tool, theirs.definition)
        if theirs.secret or not is_same_tool:
            return False
        scope = replace(_scope_of(other), holds_writes=self._gate.has_lapsed(other.run_id))
        return self._gate.judge(scope, theirs.as_tool, other.arguments, grants=[grant]).grant_id is not None

    def _give(self, grant: Grant, others: list[Proposal]) -> list[Proposal]:
        self._grants.record(grant)
        approved = []
        for other in others:
            # One that somebody has decided meanwhile is passed over, and costs no call.
            if self._proposals.move(other, "approved", f"{GRANT_ACTOR}{grant.id}"):
                if not self._grants.spend(grant, label_of(other.arguments, self._mask)):
                    raise UsageError("The grant would end before it covered what waits. Give it longer.")
                approved.append(other)
        return approved

    def _arguments(self, proposal: Proposal) -> Arguments:
        if (paths := self._gate.paths(proposal.request.server)) is None:
            raise UsageError(f"The server {proposal.request.server} has been removed.")
        return Arguments(proposal.arguments, paths)


def _scope_of(proposal: Proposal) -> Scope:
    return Scope(Identity(proposal.agent), proposal.run_id)
