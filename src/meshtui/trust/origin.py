"""Telling a workspace that was copied from one that was moved, so that no proposal is sent from two places."""

import json
import os
import secrets
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from meshtui.errors import StorageError
from meshtui.trust.proposal import Proposal
from meshtui.workspace.paths import user_data_folder
from meshtui.workspace.state import StateStore

_QUERY = "SELECT value FROM meta WHERE key = 'origin'"


class Origin:
    """The state database holds an id of its own, and the path at which it was last opened."""

    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._has_pruned = False

    def is_recorded(self) -> bool:
        try:
            return self._stored().get("path") == str(self._store.path)
        except StorageError:
            return False

    def record(self) -> bool:
        """In a transaction: store where the database is now, and say whether it is a copy. A copy gets a new id."""
        stored = self._stored()
        is_copy = bool(stored) and self._is_still_at(Path(stored["path"]), stored["id"])
        own_id = stored["id"] if stored and not is_copy else secrets.token_hex(8)
        self._store.put("meta", key="origin", value=json.dumps({"id": own_id, "path": str(self._store.path)}))
        return is_copy

    def marker(self, proposal: Proposal) -> str:
        """The same for one proposal in every copy that was taken for a move."""
        return f"{self._stored().get('id')}-{proposal.id}"

    def spend(self, marker: str, expires_at: float) -> bool:
        """Record, outside the workspace, that a proposal is being sent. False if that has been recorded before.

        A copy whose original has since been renamed or deleted looks like a move, and so does a restored backup.
        """
        try:
            folder = user_data_folder() / "sent"
            folder.mkdir(exist_ok=True)
            self._prune(folder)
            (folder / marker).touch(exist_ok=False)
            os.utime(folder / marker, (expires_at, expires_at))
        except FileExistsError:
            return False
        except OSError:
            # The database's own record still holds, and a home that cannot be written must not stop every approval.
            pass
        return True

    def _stored(self) -> dict[str, str]:
        return next(iter(self._store.decoded(lambda row: dict(json.loads(row[0])), _QUERY)), {})

    def _is_still_at(self, path: Path, own_id: str) -> bool:
        if not os.path.exists(path) or os.path.samefile(path, self._store.path):
            return False
        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0)) as other:
                return any(json.loads(value)["id"] == own_id for (value,) in other.execute(_QUERY))
        except (sqlite3.Error, ValueError, LookupError):
            # It may be the original, and withdrawing is the safe mistake.
            return True

    def _prune(self, folder: Path) -> None:
        if not self._has_pruned:
            self._has_pruned = True
            for path in folder.iterdir():
                # Its time is that of its proposal's expiry, after which no copy would send it.
                with suppress(OSError):
                    if path.stat().st_mtime < time.time() - 3600:
                        path.unlink()
