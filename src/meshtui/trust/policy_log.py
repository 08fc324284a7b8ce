"""Each change of policy, in the audit log."""

import json
from contextlib import suppress

from meshtui.errors import StorageError
from meshtui.trust.audit import Audit
from meshtui.trust.policy import summarise
from meshtui.values import JsonObject, compact
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.state import StateStore


def log_policy(source: ConfigSource, store: StateStore, audit: Audit) -> None:
    """Compare the config with the policy that was last logged, by any process."""
    if source.error:
        return
    now = summarise(source.current)

    def logged() -> list[JsonObject]:
        return store.decoded(lambda row: dict(json.loads(row[0])), "SELECT value FROM meta WHERE key = 'policy'")

    def record() -> None:
        # Compared again under the write lock, so that one change is logged once however many processes see it.
        [before] = logged() or [now]
        store.put("meta", key="policy", value=compact(now))
        if keys := [key for key in before | now if before.get(key) != now.get(key)]:
            changes = {key: {"from": before.get(key), "to": now.get(key)} for key in keys}
            audit.record("config", "policy-changed", changes=changes)

    with suppress(StorageError):
        if not store.has_deferred and logged() == [now]:
            return
    store.defer(record, essential=True)
