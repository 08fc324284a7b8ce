"""Unattended writes summed up by tool and by folder or target, with what may have lost something first."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

from msgspec import Struct, field

from meshtui.approvals.diffs import Diff
from meshtui.text import count
from meshtui.trust.plan import Extent
from meshtui.values import Json

Effect = Literal["large removal", "deletion", "overwrite", "unanswered", "other", "new", "undone"]
"""What a write did, the gravest first. Where the previous content is not known, it is a `deletion` if the name of its
tool says so, and otherwise `other`."""

MAX_PLACES = 5
"""A tool's writes are put under fewer and wider headings, until they have no more than this."""

_RANKS = {effect: rank for rank, effect in enumerate(get_args(Effect))}


class Mark(NamedTuple):
    """One entry of the audit log. The time is part of it, as a log that has been emptied uses its numbers again."""

    number: int = 0
    at: float = 0.0


class Write(Struct, frozen=True):
    """One write that an agent made without being asked. Its texts are masked."""

    id: str
    number: int
    """Of the audit entry that logged it."""
    at: float
    agent: str
    run_id: str | None
    server: str
    tool: str
    target: str
    is_path: bool
    effect: Effect
    extent: Extent | None = None

    @property
    def lines_lost(self) -> int:
        return self.extent.removed - self.extent.added if self.extent and self.effect == "large removal" else 0


class Change(Struct, frozen=True):
    """What one write did. The diffs are not masked."""

    diffs: list[Diff]
    """Empty where the previous content is not kept."""
    arguments: Json
    """As the audit log has them: masked, cut if they are long, and None after a secret."""


class Group(Struct, frozen=True):
    server: str
    tool: str
    place: str
    """A folder, which ends with a slash, or a target, or the number of targets. It may be empty."""
    writes: Sequence[Write]
    """The gravest first, and then the newest."""
    effects: dict[Effect, int]


class Tally(Struct, frozen=True):
    groups: Sequence[Group] = ()
    """The gravest first, and then the largest."""
    effects: dict[Effect, int] = field(default_factory=dict)
    up_to: Mark = field(default_factory=Mark)
    """The last audit entry that it takes into account."""

    @property
    def total(self) -> int:
        return sum(self.effects.values())


def tally(writes: Iterable[Write], up_to: Mark) -> Tally:
    ordered = sorted(writes, key=lambda write: (*_gravity(write), -write.number))
    by_tool: dict[tuple[str, str], list[Write]] = defaultdict(list)
    for write in ordered:
        by_tool[write.server, write.tool].append(write)
    groups = []
    for (server, tool), own in by_tool.items():
        folders = _folders({write.target for write in own if write.is_path})
        targets = {write.target for write in own if not write.is_path}
        all_targets = count(len(targets), "target") if len(targets) > MAX_PLACES else None
        by_place: dict[str, list[Write]] = defaultdict(list)
        for write in own:
            by_place[folders[write.target] if write.is_path else all_targets or write.target].append(write)
        groups += [Group(server, tool, place, items, _effects(items)) for place, items in by_place.items()]
    groups.sort(key=lambda group: (*_gravity(group.writes[0]), -len(group.writes)))
    return Tally(groups, _effects(ordered), up_to)


def _gravity(write: Write) -> tuple[int, int]:
    return _RANKS[write.effect], -write.lines_lost


def _effects(writes: Sequence[Write]) -> dict[Effect, int]:
    return dict(Counter(write.effect for write in writes))


def _folders(paths: set[str]) -> dict[str, str]:
    """The heading of each path. Top folders are never merged, so that a single stray write keeps a line of its own."""
    parents = {path: posixpath.dirname(path) or "." for path in paths}
    parts = {folder: folder.rstrip("/").split("/") for folder in set(parents.values())}
    headings: dict[str, str] = {}
    for depth in range(max(map(len, parts.values()), default=0), 0, -1):
        # The first part of an absolute path is empty.
        headings = {folder: "/".join(own[: depth + (not own[0])]) + "/" for folder, own in parts.items()}
        if len(set(headings.values())) <= MAX_PLACES:
            break
    return {path: headings[folder] for path, folder in parents.items()}
