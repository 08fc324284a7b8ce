"""The previous content of what agents have written, kept so that a write can be undone."""

import json
import time
from collections.abc import Iterable
from sqlite3 import Row

from msgspec import Struct

from meshtui.trust.preview import Preview, decode_preview, encode_preview
from meshtui.values import JsonObject
from meshtui.workspace.store import Store

DAYS_KEPT = 7
BYTES_KEPT = 256 * 2**20


class Replacement(Struct, frozen=True):
    id: str
    """Of its proposal, or of its own for a write that was logged."""
    run_id: str | None
    server: str
    tool: str
    name: str
    target: str
    """As the run's record has it."""
    launch_digest: str
    before: Preview
    arguments: JsonObject
    """Those of the write, with null in place of the new content."""
    left: str | None
    """The digest of what the target held when it was read back. None where that read cannot be relied on."""
    is_undone: bool = False
    sent: JsonObject | None = None
    """For a logged write, which has no proposal to hold them: all of its arguments, masked."""


class ReplacementStore:
    """The methods that write are called inside a transaction of the store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def keep_preview(self, key: str, run_id: str | None, preview: Preview, written: str | None = None) -> None:
        text = encode_preview(preview)
        size = len(text) + len(written or "")
        self._store.put("previews", id=key, run_id=run_id, at=time.time(), size=size, written=written, preview=text)

    def add(self, item: Replacement) -> None:
        written = {
            "server": item.server,
            "tool": item.tool,
            "name": item.name,
            "target": item.target,
            "launch_digest": item.launch_digest,
            "arguments": item.arguments,
            "left": item.left,
            "sent": item.sent,
        }
        self.keep_preview(item.id, item.run_id, item.before, json.dumps(written))

    def of(self, key: str) -> list[Replacement]:
        """For a run, or for one write. Newest first."""
        query = "SELECT * FROM previews WHERE (run_id = ?1 OR id = ?1) AND written IS NOT NULL ORDER BY number DESC"
        return self._store.decoded(_decode, query, key)

    def logged(self) -> dict[str, bool]:
        """Whether each logged write that is kept has been undone, by its id. No content is read."""
        return {
            key: bool(flag) for key, flag in self._store.rows("SELECT id, is_undone FROM previews WHERE id GLOB 'w_*'")
        }

    def undone_among(self, ids: Iterable[str]) -> set[str]:
        """No content is read."""
        query = "SELECT id FROM previews WHERE id IN (SELECT value FROM json_each(?)) AND is_undone"
        return {row["id"] for row in self._store.rows(query, json.dumps(list(ids)))}

    def has_any(self, key: str) -> bool:
        query = (
            "SELECT 1 FROM previews WHERE (run_id = ?1 OR id = ?1) AND written IS NOT NULL AND NOT is_undone LIMIT 1"
        )
        return bool(self._store.value(query, key))

    def set_undone(self, key: str) -> None:
        self._store.execute("UPDATE previews SET is_undone = 1 WHERE id = ?", key)

    def prune(self) -> None:
        self._store.execute(
            "DELETE FROM previews WHERE number IN (SELECT number FROM"
            " (SELECT number, id, at, sum(size) OVER (ORDER BY number DESC) AS bytes FROM previews)"
            " WHERE (at < ? OR bytes > ?)"
            " AND id NOT IN (SELECT id FROM proposals WHERE state IN ('pending', 'approved', 'running')))",
            *(time.time() - DAYS_KEPT * 86400, BYTES_KEPT),
        )


def _decode(row: Row) -> Replacement:
    written = json.loads(row["written"])
    return Replacement(
        id=row["id"],
        run_id=row["run_id"],
        server=written["server"],
        tool=written["tool"],
        name=written["name"],
        target=written["target"],
        launch_digest=written["launch_digest"],
        before=decode_preview(row["preview"]),
        arguments=written["arguments"],
        left=written["left"],
        is_undone=bool(row["is_undone"]),
        sent=written.get("sent"),
    )
