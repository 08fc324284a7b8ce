"""The one gate that every call passes."""

import json

from meshtui.catalog.changes import Changes
from meshtui.catalog.tool import Tool
from meshtui.events import ConfigChanged, Events
from meshtui.servers.pool import Servers
from meshtui.trust.audit import Audit
from meshtui.trust.identity import Identity
from meshtui.trust.policy import Verdict, decide, rule_for, summarise
from meshtui.values import JsonObject, compact
from meshtui.workspace.config.settings import Rule
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.store import Store


class Gate:
    def __init__(
        self, source: ConfigSource, servers: Servers, changes: Changes, audit: Audit, store: Store, events: Events
    ) -> None:
        self._source = source
        self._servers = servers
        self._changes = changes
        self._audit = audit
        self._store = store
        self._log_policy()
        events.subscribe(ConfigChanged, lambda event: self._log_policy())

    def access(self, tool: Tool) -> Rule:
        """How agents' calls to this tool are treated."""
        if tool.server not in self._servers:
            return "deny"
        config = self._servers[tool.server].config
        if rule := rule_for(config.tools, tool.wire_name):
            return rule
        trusted = config.trust_hints and tool.read_only_hint and not self._changes.turned_read_only(tool)
        return "read" if trusted else "write"

    def hides(self, identity: Identity, tool: Tool) -> bool:
        if identity.agent is None:
            return False
        return (
            tool.server not in self._servers
            or rule_for(self._servers[tool.server].config.tools, tool.wire_name) == "deny"
        )

    def judge(self, identity: Identity, tool: Tool, arguments: JsonObject) -> Verdict:
        """The verdict of the policy as it is on disk at this moment."""
        if identity.agent is None:
            return Verdict("run", self.access(tool))
        mode = self._source.refresh().policy.mode
        return decide(self.access(tool), mode, arguments, config_is_broken=self._source.error is not None)

    def judge_note(self, identity: Identity) -> Verdict:
        if identity.agent is None:
            return Verdict("run", "write")
        mode = self._source.refresh().policy.mode
        return decide("write", mode, None, config_is_broken=self._source.error is not None)

    def _log_policy(self) -> None:
        if self._source.error:
            return
        now = summarise(self._source.current)
        query = "SELECT value FROM meta WHERE key = 'policy'"
        if self._store.value(query) == compact(now):
            return
        # Compared again under the write lock, so that one change is logged once however many processes see it.
        with self._store.transaction():
            stored = self._store.value(query)
            self._store.put("meta", key="policy", value=compact(now))
            before = json.loads(stored) if stored else now
            keys = [key for key in before | now if before.get(key) != now.get(key)]
            if keys:
                changes = {key: {"from": before.get(key), "to": now.get(key)} for key in keys}
                self._audit.record("config", "policy-changed", changes=changes)
