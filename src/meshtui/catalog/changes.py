"""Which tools have changed since they were first seen, or since a person last accepted them."""

import difflib
import json
from collections.abc import Iterable
from dataclasses import dataclass

from meshtui.catalog.tool import Tool
from meshtui.values import JsonObject, compact
from meshtui.workspace.store import Store


@dataclass(frozen=True)
class Change:
    before: JsonObject
    after: JsonObject
    turned_read_only: bool
    """It claims to be read-only, and has not always. Agents' calls to it count as writes until that is accepted."""

    @property
    def diff(self) -> str:
        before, after = (
            json.dumps(side, indent=2, sort_keys=True, ensure_ascii=False) for side in (self.before, self.after)
        )
        return "\n".join(difflib.unified_diff(before.split("\n"), after.split("\n"), "before", "now", lineterm=""))


class Changes:
    def __init__(self, store: Store) -> None:
        self._store = store

    def observe(self, server: str, tools: Iterable[Tool]) -> None:
        """Compare a server's list with what was accepted. A tool seen for the first time is accepted as it is."""
        known = {row["tool"]: row for row in self._store.rows("SELECT * FROM seen_tools WHERE server = ?", server)}
        updates = []
        for tool in tools:
            text, row = compact(tool.definition), known.get(tool.wire_name)
            changed = row is not None and text != row["accepted"] and tool.definition != json.loads(row["accepted"])
            is_write = not tool.read_only_hint
            if row is None or changed != row["changed"] or is_write > row["was_write"]:
                updates.append((server, tool.wire_name, text, changed, is_write))
        if updates:
            with self._store.transaction():
                self._store.execute_many(
                    "INSERT INTO seen_tools VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                    " SET changed = excluded.changed, was_write = max(was_write, excluded.was_write)",
                    updates,
                )

    def of(self, tool: Tool) -> Change | None:
        row = self._store.row("SELECT * FROM seen_tools WHERE server = ? AND tool = ?", tool.server, tool.wire_name)
        turned = bool(row and row["was_write"] and tool.read_only_hint)
        return (
            Change(json.loads(row["accepted"]), tool.definition, turned) if row and (row["changed"] or turned) else None
        )

    def changed_names(self, server: str) -> set[str]:
        return {row[0] for row in self._store.rows("SELECT tool FROM seen_tools WHERE server = ? AND changed", server)}

    def turned_read_only(self, tool: Tool) -> bool:
        query = "SELECT was_write FROM seen_tools WHERE server = ? AND tool = ?"
        return tool.read_only_hint and bool(self._store.value(query, tool.server, tool.wire_name))

    def accept(self, tool: Tool) -> None:
        self._store.put(
            "seen_tools",
            server=tool.server,
            tool=tool.wire_name,
            accepted=compact(tool.definition),
            changed=False,
            was_write=not tool.read_only_hint,
        )
