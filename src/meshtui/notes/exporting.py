"""INDEX.json and AGENTS.md: the tools and their notes, for agents that read files."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from msgspec import Struct

from meshtui.catalog.stubs import example_call
from meshtui.catalog.tool import Tool
from meshtui.errors import ConfigError
from meshtui.notes.note import Note
from meshtui.notes.store import Notes
from meshtui.text import one_line, visible
from meshtui.values import JsonObject
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.masking import Masker

_MARK = "# Tools in this workspace\n\nWritten by `meshtui export`; edits here are lost."
"""Every release starts AGENTS.md with this, which is how the file is known to be meshtui's."""
_INTRODUCTION = f"""\
{_MARK} The notes are in `augmentations/`.

Call these tools from Python through the gateway's `execute-code`. `get-tool-apis` gives their full types. A write may
wait for a person's approval. Quoted text comes from notes, and summaries come from the servers."""
_ENTRY_KEYS = {"server", "tool", "name", "summary", "access", "notes"}


class Export(Struct, frozen=True):
    """The files change only with a tool or a note. A file that meshtui did not write is left alone."""

    folder: Path
    describe: Callable[[Tool], JsonObject]
    notes: Notes
    mask: Masker

    def exists(self) -> bool:
        return self._index.exists() or self._guide.exists()

    def write(self, tools: Sequence[Tool]) -> dict[Path, bool]:
        """Both files anew, with only these tools. Gives whether each was written."""
        ordered = sorted(tools, key=lambda tool: (tool.server, tool.wire_name))
        is_free = {
            self._index: not self._index.exists() or self._read_entries() is not None,
            self._guide: not self._guide.exists() or self._read_sections() is not None,
        }
        if is_free[self._index]:
            self._write_entries(self._entries(ordered))
        if is_free[self._guide]:
            self._write_sections([self._section(list(own)) for _, own in groupby(ordered, lambda tool: tool.server)])
        return is_free

    def update(self, server: str, server_name: str, tools: Sequence[Tool]) -> None:
        """One server's part of each file that is there. This process may not know the tools of the others."""
        ordered = sorted(tools, key=lambda tool: tool.wire_name)
        if (before := self._read_entries()) is not None:
            others = [entry for entry in before if entry["server"] != server]
            if (entries := sorted(others + self._entries(ordered), key=lambda entry: str(entry["server"]))) != before:
                self._write_entries(entries)
        if (old := self._read_sections()) is not None:
            sections = {section.partition("\n")[0]: section for section in old}
            sections[f"## {server_name}"] = self._section(ordered) if ordered else ""
            if (new := list(filter(None, sections.values()))) != old:
                self._write_sections(new)

    @property
    def _index(self) -> Path:
        return self.folder / "INDEX.json"

    @property
    def _guide(self) -> Path:
        return self.folder / "AGENTS.md"

    def _read_entries(self) -> list[JsonObject] | None:
        """None unless the file has exactly the shape that meshtui writes."""
        try:
            stored = json.loads(read_text(self._index))
        except (ConfigError, ValueError, RecursionError):
            return None
        match stored:
            case {"tools": list() as entries, **rest} if not rest:
                if all(isinstance(entry, dict) and entry.keys() == _ENTRY_KEYS for entry in entries):
                    return entries
        return None

    def _read_sections(self) -> list[str] | None:
        try:
            text = read_text(self._guide)
        except ConfigError:
            return None
        # Notes are quoted, so only a server's heading starts a line in this way.
        return re.split(r"\n\n(?=## )", text.rstrip("\n"))[1:] if text.startswith(_MARK) else None

    def _write_entries(self, entries: list[JsonObject]) -> None:
        write_text(self._index, json.dumps({"tools": entries}, indent=2) + "\n")

    def _write_sections(self, sections: list[str]) -> None:
        write_text(self._guide, "\n\n".join([_INTRODUCTION, *sections]) + "\n")

    def _entries(self, tools: list[Tool]) -> list[JsonObject]:
        return [
            self.mask.value(self.describe(tool) | {"notes": [_entry(note, tool) for note in self.notes.for_tool(tool)]})
            for tool in tools
        ]

    def _section(self, tools: list[Tool]) -> str:
        return visible(self.mask("\n\n".join(self._paragraphs(tools))), keep_spaces=True)

    def _paragraphs(self, tools: list[Tool]) -> Iterator[str]:
        yield f"## {tools[0].server_name}"
        yield from (_quoted(note, tools[0]) for note in self.notes.for_tool(tools[0]) if not note.target.pattern)
        for tool in tools:
            entry = self.describe(tool)
            yield f"### {tool.name}"
            yield f"{entry['access'].capitalize()}. {entry['summary']}".strip()
            yield f"    {one_line(example_call(tool), 2000)}"
            yield from (_quoted(note, tool) for note in self.notes.for_tool(tool) if note.target.pattern)


def _entry(note: Note, tool: Tool) -> JsonObject:
    return {"on": str(note.target), "markdown": note.markdown, "outdated": note.is_outdated(tool)}


def _quoted(note: Note, tool: Tool) -> str:
    remarks = ["Outdated: the tool has changed since this was written.", ""] if note.is_outdated(tool) else []
    remarks += ["From CodeMesh: its examples are TypeScript; write Python.", ""] if note.from_codemesh else []
    return "\n".join(f"> {line}".rstrip() for line in [*remarks, *note.markdown.split("\n")])
