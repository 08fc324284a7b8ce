"""The writes that agents have made without being asked, since the person last marked them as seen."""

import json
import posixpath
import time
from collections.abc import Iterator
from pathlib import Path
from sqlite3 import Row
from typing import cast

from msgspec.structs import replace

from meshtui.approvals.diffs import Diff, extent_of, true_diffs
from meshtui.approvals.tally import Change, Effect, Mark, Tally, Write, tally
from meshtui.catalog.names import snake_case
from meshtui.text import one_line
from meshtui.trust.plan import Extent
from meshtui.trust.replacements import Replacement, ReplacementStore
from meshtui.trust.targets import path_in, target_of
from meshtui.values import JsonObject, as_object
from meshtui.workspace.masking import Masker
from meshtui.workspace.reading import read_aside
from meshtui.workspace.state import StateStore
from meshtui.workspace.store import Store

_SEEN_KEY = "unattended_seen"
_DELETING = frozenset(("delete", "destroy", "drop", "erase", "purge", "remove", "rm", "rmdir", "truncate"))
_PAGE = 200
_TURN_SECONDS = 0.2
"""The thread works this long at a time, so that other reads get a turn and quitting need not wait for all of it."""
_ENTRIES = (
    "SELECT number, at, actor, event, server, tool, run_id, CASE WHEN proposal_id IS NULL"
    " AND event IN ('sent', 'applied', 'failed') THEN detail ELSE '{}' END AS detail"
    f" FROM audit WHERE number > ? ORDER BY number LIMIT {_PAGE}"
)


class Unattended:
    def __init__(self, store: StateStore, mask: Masker, root: Path) -> None:
        self._store = store
        self._reader = _Reader(mask, root)

    async def summary(self) -> Tally:
        """Only what is new since the last call is read, and none of it on the event loop."""
        summary: Tally | None = None
        while summary is None:
            summary = await read_aside(self._store, self._reader.take_turn, cast(Tally | None, Tally()))
        return summary

    async def mark_seen(self, shown: Tally) -> None:
        """For every process, and for good. Writes that came after this summary was made stay unseen."""

        def mark() -> None:
            if _is_in_log(self._store, shown.up_to) and shown.up_to > _seen(self._store):
                self._store.put("meta", key=_SEEN_KEY, value=json.dumps(shown.up_to))

        await self._store.write(mark)

    async def change(self, write: Write) -> Change:
        def read(store: Store) -> Change:
            details = store.decoded(_detail, "SELECT detail FROM audit WHERE number = ?", write.number)
            diffs = [diff for item in ReplacementStore(store).of(write.id) for diff in _diffs(item)]
            return Change(diffs, details[0].get("arguments") if details else None)

        return await read_aside(self._store, read, Change([], None))


class _Reader:
    """Follows the audit log and the kept content. It is used on one thread only."""

    def __init__(self, mask: Masker, root: Path) -> None:
        self._mask = mask
        self._root = f"{root.as_posix().rstrip('/')}/"
        self._summary: Tally | None = None
        self._start_at(Mark())

    def take_turn(self, store: Store) -> Tally | None:
        """None while there is more to read."""
        seen, deadline = _seen(store), time.monotonic() + _TURN_SECONDS
        if seen != self._seen or not _is_in_log(store, self._read_to):
            self._start_at(seen)
        for _ in self._steps(store):
            self._summary = None
            if time.monotonic() >= deadline:
                return None
        if self._summary is None:
            writes = (
                replace(item, effect="undone") if key in self._undone else item for key, item in self._writes.items()
            )
            self._summary = tally(writes, self._read_to)
        return self._summary

    def _start_at(self, seen: Mark) -> None:
        self._seen = self._read_to = seen
        self._writes: dict[str, Write] = {}
        self._measured: set[str] = set()
        self._undone: set[str] = set()
        self._summary = None

    def _steps(self, store: Store) -> Iterator[None]:
        """Yields after each step that may have changed the summary. It may be abandoned there."""
        while page := store.decoded(lambda row: (row, _detail(row)), _ENTRIES, self._read_to.number):
            for row, detail in page:
                self._read_to = Mark(row["number"], row["at"])
                if key := detail.get("writeId"):
                    self._follow(key, row, detail)
                    yield
        replacements = ReplacementStore(store)
        kept = replacements.logged() if self._writes else {}
        for key in (kept.keys() & self._writes.keys()) - self._measured:
            for item in replacements.of(key):
                self._writes[key] = self._with_effect(self._writes[key], item)
            self._measured.add(key)
            yield
        undone = {key for key, is_undone in kept.items() if is_undone} | (self._undone - kept.keys())
        if undone != self._undone:
            self._undone = undone
            yield

    def _follow(self, key: str, row: Row, detail: JsonObject) -> None:
        if row["event"] == "sent":
            agent = row["actor"].removeprefix("agent:")
            target, is_path = self._aim(as_object(detail.get("arguments")))
            self._writes[key] = Write(
                key,
                row["number"],
                row["at"],
                agent,
                row["run_id"],
                row["server"],
                row["tool"],
                target,
                is_path,
                "unanswered",
            )
        elif row["event"] == "failed":
            self._writes.pop(key, None)
        elif key in self._writes and key not in self._measured:
            self._writes[key] = replace(write := self._writes[key], effect="deletion" if _deletes(write) else "other")

    def _with_effect(self, write: Write, item: Replacement) -> Write:
        # The audit log cuts long arguments, which these have whole.
        target, is_path = self._aim(item.sent or item.arguments)
        extent = extent_of(_diffs(item))
        return replace(write, target=target, is_path=is_path, effect=_effect(item, extent), extent=extent)

    def _aim(self, arguments: JsonObject) -> tuple[str, bool]:
        """The target as it is shown, and whether it is a path. `a/../b/c` is shown where it leads, under `b`."""
        if path := path_in(arguments):
            plain = posixpath.normpath(self._mask(path).replace("\\", "/"))
            return one_line(plain.removeprefix(self._root), 400), True
        return one_line(self._mask(target_of(arguments))), False


def _diffs(item: Replacement) -> list[Diff]:
    return [] if item.sent is None else true_diffs(item.before, item.sent)


def _effect(item: Replacement, extent: Extent | None) -> Effect:
    if item.before.standing == "missing":
        return "new"
    if extent and extent.is_large_removal:
        return "large removal"
    return "other" if extent and not (extent.added or extent.removed) else "overwrite"


def _deletes(write: Write) -> bool:
    """By its tool's name, or by the first word of its statement or command."""
    first_word = [] if write.is_path else write.target.lower().split()[:1]
    return not _DELETING.isdisjoint([*snake_case(write.tool).split("_"), *first_word])


def _detail(row: Row) -> JsonObject:
    return dict(json.loads(row["detail"]))


def _seen(store: Store) -> Mark:
    """Once its entry has been pruned, all that is left in the log is newer, and so unseen."""
    marks = store.decoded(lambda row: Mark(*json.loads(row[0])), "SELECT value FROM meta WHERE key = ?", _SEEN_KEY)
    return marks[0] if marks and _is_in_log(store, marks[0]) else Mark()


def _is_in_log(store: Store, mark: Mark) -> bool:
    return not mark.number or store.value("SELECT at FROM audit WHERE number = ?", mark.number) == mark.at
