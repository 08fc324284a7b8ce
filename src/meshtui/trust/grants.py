"""The grants in the state database."""

import json
import time

from meshtui.events import Events
from meshtui.trust.audit import RETENTION_DAYS, Audit
from meshtui.trust.grant import Grant, GrantsChanged, decode_grant
from meshtui.values import Json
from meshtui.workspace.config.rules import when_to_json
from meshtui.workspace.state import StateStore

MAX_LIVE = 200
TARGETS_KEPT = 20

_IS_LIVE = (
    "NOT is_revoked AND (expires_at IS NULL OR expires_at > ?) AND (max_calls IS NULL OR used < max_calls)"
    " AND (run_id IS NULL OR EXISTS (SELECT 1 FROM runs WHERE runs.id = run_id AND ended_at IS NULL))"
)


class GrantStore:
    """The methods that write are called inside a transaction of the store."""

    def __init__(self, store: StateStore, audit: Audit, events: Events) -> None:
        self._store = store
        self._audit = audit
        self._events = events

    def live(self) -> list[Grant]:
        """Oldest first."""
        return self._select(_IS_LIVE, time.time())

    def live_for(self, server: str, tool: str) -> list[Grant]:
        return self._select(f"server = ? AND tool = ? AND {_IS_LIVE}", server, tool, time.time())

    def find(self, grant_id: str) -> Grant | None:
        """Also one that has ended."""
        return next(iter(self._select("id = ?", grant_id)), None)

    def add(self, grant: Grant, actor: str) -> None:
        self._store.put(
            "grants",
            id=grant.id,
            server=grant.server,
            tool=grant.tool,
            conditions=json.dumps(when_to_json(grant.when)),
            folders=json.dumps(grant.folders),
            binding=grant.binding,
            created_at=time.time(),
            expires_at=grant.expires_at,
            max_calls=grant.max_calls,
            run_id=grant.run_id,
        )
        shown = grant.to_json()
        self._changed(grant, actor, "granted", **{key: shown[key] for key in ("when", "expiresAt", "callsLeft")})

    def spend(self, grant_id: str, target: str) -> bool:
        """Take one call, and say whether there was one to take. `target` is already masked."""
        live = self._select(f"id = ? AND {_IS_LIVE}", grant_id, time.time())
        for grant in live:
            covered = json.dumps([*grant.covered, target][-TARGETS_KEPT:])
            self._store.execute("UPDATE grants SET used = used + 1, covered = ? WHERE id = ?", covered, grant_id)
            self._events.emit(GrantsChanged())
        return bool(live)

    def revoke(self, grant: Grant, actor: str) -> bool:
        """False if it had ended already."""
        query = f"UPDATE grants SET is_revoked = 1 WHERE id = ? AND {_IS_LIVE}"
        if was_live := bool(self._store.execute(query, grant.id, time.time())):
            self._changed(grant, actor, "revoked")
        return was_live

    def prune(self) -> None:
        now = time.time()
        self._store.execute(
            f"DELETE FROM grants WHERE created_at < ? AND NOT ({_IS_LIVE})", now - RETENTION_DAYS * 86400, now
        )

    def _select(self, condition: str, *parameters: object) -> list[Grant]:
        query = f"SELECT * FROM grants WHERE {condition} ORDER BY number"
        return self._store.decoded(decode_grant, query, *parameters)

    def _changed(self, grant: Grant, actor: str, event: str, **detail: Json) -> None:
        about = {"server": grant.server, "tool": grant.tool, "run_id": grant.run_id}
        self._audit.record(actor, event, **about, grantId=grant.id, **detail)
        self._events.emit(GrantsChanged())
