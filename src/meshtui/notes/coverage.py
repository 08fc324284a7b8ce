"""Which of a server's tools have notes."""

from typing import Literal

from msgspec import Struct

from meshtui.catalog.tool import Tool
from meshtui.notes.note import Note, Target, covers
from meshtui.notes.store import Notes

Standing = Literal["noted", "outdated", "CodeMesh", "by a glob", "no such tool", "deleted", "none"]


class Covered(Struct, frozen=True):
    target: Target
    standing: Standing
    noted_tools: int = 0
    tools: int = 0
    """Both counts are for a whole server."""


def coverage(notes: Notes, server: str, tools: list[Tool], deleted: list[Target]) -> list[Covered]:
    """The server itself, its globs, its tools, and then notes on tools that it does not list."""

    def plain(target: Target) -> Standing:
        own = [note for note in written if note.target == target]
        if not own:
            return "deleted" if target in deleted else "none"
        if target.pattern and tools and not any(covers(target, tool) for tool in tools):
            return "no such tool"
        return "CodeMesh" if own[0].from_codemesh else "noted"

    written = notes.of_server(server)
    listed = [Covered(Target.of(tool), _standing(tool, notes.for_tool(tool), deleted)) for tool in tools]
    known = {Target(server), *(item.target for item in listed)}
    targets = dict.fromkeys([*(note.target for note in written), *deleted])
    others = [Covered(target, plain(target)) for target in targets if target.server == server and target not in known]
    noted = sum(item.standing not in ("none", "deleted") for item in listed)
    return [
        Covered(Target(server), plain(Target(server)), noted, len(tools)),
        *(item for item in others if item.target.is_glob),
        *listed,
        *(item for item in others if not item.target.is_glob),
    ]


def _standing(tool: Tool, notes: list[Note], deleted: list[Target]) -> Standing:
    note = next((note for note in notes if note.target.pattern), None)
    if note is None:
        return "deleted" if Target.of(tool) in deleted else "none"
    if note.target != Target.of(tool):
        return "by a glob"
    return "CodeMesh" if note.from_codemesh else "outdated" if note.is_outdated(tool) else "noted"
