"""What a person does with grants, and asking what an agent's call would meet."""

import secrets
import time

from msgspec import Struct
from msgspec.structs import replace

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.tool import Tool
from meshtui.errors import ConflictError, UnknownNameError, UsageError
from meshtui.runs.store import RunStore
from meshtui.trust.gate import Gate
from meshtui.trust.grant import Grant, Term
from meshtui.trust.grants import MAX_LIVE, GrantStore
from meshtui.trust.identity import PERSON, Identity, Scope
from meshtui.trust.policy import Action, Verdict
from meshtui.values import JsonObject
from meshtui.workspace.config.rules import When
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.state import StateStore

_ANY_AGENT = Scope(Identity("agent"))


class Explanation(Struct, frozen=True):
    action: Action
    because: str
    """Not masked."""


class Grants(Struct, frozen=True):
    _grants: GrantStore
    _gate: Gate
    _catalog: Catalog
    _source: ConfigSource
    _runs: RunStore
    _store: StateStore

    def live(self) -> list[Grant]:
        """Those that have not ended, oldest first."""
        return [replace(grant, is_outdated=self._is_outdated(grant)) for grant in self._grants.live()]

    async def give(self, tool: Tool, when: When, term: Term) -> Grant:
        """It covers calls from now on. Writes that already wait stay as they are. Raises UsageError."""
        grant = self.draft(tool, when, term)
        await self._store.write(lambda: self.record(grant), durable=True)
        return grant

    async def revoke(self, grant_id: str) -> Grant:
        """Raises ConflictError if it has ended already."""

        def revoke() -> Grant:
            if (grant := self._grants.find(grant_id)) is None:
                raise UnknownNameError(f"No grant has the id {grant_id}. List them with `meshtui grants`.")
            if not self._grants.revoke(grant, PERSON.actor):
                raise ConflictError(f"{grant_id} has ended already, and covers nothing.")
            return grant

        return await self._store.write(revoke, durable=True)

    async def explain(self, tool: Tool, arguments: JsonObject) -> Explanation:
        """What the gate would say to an agent's call at this moment. Nothing is sent, spent or logged."""
        await self._gate.study(_ANY_AGENT, tool, arguments)
        verdict = self._gate.judge(_ANY_AGENT, tool, arguments)
        return Explanation(verdict.action, self._because(tool, verdict))

    def draft(self, tool: Tool, when: When, term: Term) -> Grant:
        """A grant that is not yet stored. Raises UsageError where it could cover nothing."""
        self._source.refresh()
        paths, access = self._gate.paths(tool.server), self._gate.access(tool)
        if paths is None or access.rule in ("deny", "secret"):
            raise UsageError(f"{tool.name} has a {access.rule} rule, and no grant covers that.")
        folders = {item.under: paths.folder(item.under).real for item in when.values() if item.under}
        expires_at = None if term.seconds is None else time.time() + term.seconds
        grant_id, binding = f"g_{secrets.token_hex(5)}", self._gate.binding(tool)
        return Grant(grant_id, tool.server, tool.wire_name, when, folders, binding, expires_at, term.calls, term.run_id)

    def record(self, grant: Grant) -> None:
        """In a transaction: store a draft."""
        if grant.run_id is not None and self._runs.standing(grant.run_id).status not in ("running", "pending"):
            raise UsageError(f"The run {grant.run_id} has ended, so a grant for it would cover nothing.")
        if len(self._grants.live()) >= MAX_LIVE:
            raise UsageError(f"At most {MAX_LIVE} grants may be live. Revoke some, or write rules in their place.")
        self._grants.add(grant, PERSON.actor)

    def spend(self, grant: Grant, target: str) -> bool:
        """In a transaction: take one of its calls, if one is left."""
        return self._grants.spend(grant.id, target)

    def _is_outdated(self, grant: Grant) -> bool:
        if self._gate.paths(grant.server) is None:
            return True
        tool = self._catalog.server(grant.server).by_wire_name.get(grant.tool)
        return tool is not None and self._gate.binding(tool) != grant.binding

    def _because(self, tool: Tool, verdict: Verdict) -> str:
        if verdict.grant_id:
            return f"It is covered by {verdict.rule}."
        if verdict.rule:
            parts = [f"It meets {verdict.rule}"]
        elif verdict.access.effect == "read":
            parts = ["It declares readOnlyHint, and its server's hints are trusted"]
        elif tool.read_only_hint:
            parts = ["It counts as a write, since no rule matches and its readOnlyHint is not trusted"]
        else:
            parts = ["It counts as a write, since no rule matches and it does not declare readOnlyHint"]
        if verdict.reason and verdict.access.rule != "deny":
            parts.append(f"It is {'held' if verdict.action == 'hold' else 'refused'} because {verdict.reason}")
        elif verdict.access.rule == "write":
            parts.append(f"The mode is {self._source.current.policy.mode}")
        if verdict.doubt:
            parts.append(f"Note that {verdict.doubt}")
        return ". ".join(parts) + "."
