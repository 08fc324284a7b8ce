"""Which tools have changed since they were first seen, or since a person last accepted them."""

import asyncio
import difflib
import json
from collections.abc import Callable, Collection
from contextlib import suppress
from sqlite3 import Row
from typing import TYPE_CHECKING

from msgspec import Struct

from meshtui.catalog.tool import Tool
from meshtui.errors import StorageError
from meshtui.offload import in_thread
from meshtui.values import Json, JsonObject, compact, digest
from meshtui.workspace.state import StateStore

if TYPE_CHECKING:
    from meshtui.catalog.compatibility.verdicts import Verdict


class Revision(Struct, frozen=True):
    """A tool's definition as it was accepted, and as it is now."""

    before: JsonObject
    after: JsonObject
    turned_read_only: bool
    """It claims to be read-only, and has not always. Agents' calls to it count as writes until that is accepted."""

    async def verdicts(self, mask: Callable[[Json], Json]) -> "list[Verdict]":
        """As a contract would judge it, with the worst first. A message cuts long values, so they are masked before."""
        from meshtui.catalog.compatibility.definitions import compare_tools

        return await in_thread("contracts", lambda: compare_tools(mask(self.before), mask(self.after)))

    @property
    def diff(self) -> str:
        before, after = (
            json.dumps(side, indent=2, sort_keys=True, ensure_ascii=False) for side in (self.before, self.after)
        )
        return "\n".join(difflib.unified_diff(before.split("\n"), after.split("\n"), "before", "now", lineterm=""))


class Changes:
    def __init__(self, store: StateStore) -> None:
        self._store = store
        self._unrecorded_writes: dict[asyncio.Future[None], set[tuple[str, str]]] = {}
        """Tools that were seen as writes while storage was failing. The gate must not forget them meanwhile."""
        self._past_writes: set[tuple[str, str]] = set()
        """What this process knows of the stored `was_write` marks, in case the database is deleted."""

    def observe(self, server: str, tools: Collection[Tool]) -> None:
        """Compare a server's list with what was accepted. A tool seen for the first time is accepted as it is."""

        def record() -> None:
            self._store.execute_many(
                "INSERT INTO seen_tools VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET changed = excluded.changed, was_write = max(was_write, excluded.was_write)",
                self._updates(server, tools) if updates is None else updates,
            )

        self._past_writes |= {(server, tool.wire_name) for tool in tools if not tool.read_only_hint}
        updates = None
        # Where they can be, they are worked out before the write lock is taken.
        if not self._unrecorded_writes:
            with suppress(StorageError):
                updates = self._updates(server, tools)
        if updates != [] and not (recorded := self._store.defer(record, essential=True)).done():
            self._unrecorded_writes[recorded] = {(server, tool.wire_name) for tool in tools if not tool.read_only_hint}
            recorded.add_done_callback(self._unrecorded_writes.pop)

    def of(self, tool: Tool) -> Revision | None:
        def decode(row: Row) -> Revision | None:
            turned = bool(row["was_write"] and tool.read_only_hint)
            return Revision(json.loads(row["accepted"]), tool.definition, turned) if row["changed"] or turned else None

        query = "SELECT * FROM seen_tools WHERE server = ? AND tool = ?"
        return next(iter(self._store.decoded(decode, query, tool.server, tool.wire_name)), None)

    def changed_names(self, server: str) -> set[str]:
        return {row[0] for row in self._store.rows("SELECT tool FROM seen_tools WHERE server = ? AND changed", server)}

    def turned_read_only(self, tool: Tool) -> bool:
        query, key = "SELECT was_write FROM seen_tools WHERE server = ? AND tool = ?", (tool.server, tool.wire_name)
        if not tool.read_only_hint:
            return False
        if any(key in writes for writes in self._unrecorded_writes.values()):
            return True
        # With no row, the database is a new one, and only this process remembers.
        was_write = self._store.value(query, *key)
        if was_write == 0:
            self._past_writes.discard(key)
        return bool(was_write) or key in self._past_writes

    async def accept(self, tool: Tool) -> None:
        columns = {"accepted": compact(tool.definition), "changed": False, "was_write": not tool.read_only_hint}
        await self._store.write(
            lambda: self._store.put("seen_tools", server=tool.server, tool=tool.wire_name, **columns)
        )

    def _updates(self, server: str, tools: Collection[Tool]) -> list[tuple[str, str, str, bool, bool]]:
        listed = {tool.wire_name: (tool, compact(tool.definition)) for tool in tools}

        def compare(row: Row) -> tuple[str, tuple[bool, bool]]:
            """Whether the tool differs from what was accepted, and whether its row is out of date."""
            if row["tool"] not in listed:
                return row["tool"], (False, False)
            tool, text = listed[row["tool"]]
            if row["was_write"]:
                self._past_writes.add((server, tool.wire_name))
            changed = text != row["accepted"] and tool.digest != digest(json.loads(row["accepted"]))
            return tool.wire_name, (changed, changed != row["changed"] or (not tool.read_only_hint) > row["was_write"])

        known = dict(self._store.decoded(compare, "SELECT * FROM seen_tools WHERE server = ?", server))
        updates = []
        for name, (tool, text) in listed.items():
            changed, is_due = known.get(name, (False, True))
            if is_due:
                is_forgotten_write = name not in known and (server, name) in self._past_writes
                updates.append((server, name, text, changed, is_forgotten_write or not tool.read_only_hint))
        return updates
