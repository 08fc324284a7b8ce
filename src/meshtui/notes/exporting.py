"""INDEX.json and AGENTS.md: the tools and their notes, for agents that read files."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from meshtui.catalog.stubs import example_call
from meshtui.catalog.tool import Tool
from meshtui.notes.note import Note
from meshtui.notes.store import Notes
from meshtui.text import one_line, visible
from meshtui.values import JsonObject
from meshtui.workspace.files import write_text
from meshtui.workspace.masking import Masker

_INTRODUCTION = """\
# Tools in this workspace

Written by `meshtui export`; edits here are lost. The notes are in `augmentations/`.

Call these tools from Python through the gateway's `execute-code`. `get-tool-apis` gives their full types. A write may
wait for a person's approval. Quoted text comes from notes, and summaries come from the servers."""


def export_index(
    folder: Path, tools: Sequence[Tool], describe: Callable[[Tool], JsonObject], notes: Notes, mask: Masker
) -> list[Path]:
    """Write both files. They name only `tools`, and hold nothing that changes unless a tool or a note does."""
    ordered = sorted(tools, key=lambda tool: (tool.server, tool.wire_name))
    entries = [describe(tool) | {"notes": [_entry(note, tool) for note in notes.for_tool(tool)]} for tool in ordered]
    texts = {
        folder / "INDEX.json": json.dumps({"tools": mask.value(entries)}, indent=2),
        folder / "AGENTS.md": visible(mask("\n\n".join(_paragraphs(ordered, entries, notes))), keep_spaces=True),
    }
    for path, text in texts.items():
        write_text(path, f"{text}\n")
    return list(texts)


def _entry(note: Note, tool: Tool) -> JsonObject:
    return {"on": str(note.target), "markdown": note.markdown, "outdated": note.is_outdated(tool)}


def _paragraphs(tools: list[Tool], entries: list[JsonObject], notes: Notes) -> Iterator[str]:
    yield _INTRODUCTION
    server = None
    for tool, entry in zip(tools, entries, strict=True):
        if tool.server != server:
            server = tool.server
            yield f"## {tool.server_name}"
            yield from (_quoted(note, tool) for note in notes.for_tool(tool) if not note.target.pattern)
        yield f"### {tool.name}"
        yield f"{entry['access'].capitalize()}. {entry['summary']}".strip()
        yield f"    {one_line(example_call(tool), 2000)}"
        yield from (_quoted(note, tool) for note in notes.for_tool(tool) if note.target.pattern)


def _quoted(note: Note, tool: Tool) -> str:
    remarks = ["Outdated: the tool has changed since this was written.", ""] if note.is_outdated(tool) else []
    remarks += ["From CodeMesh: its examples are TypeScript; write Python.", ""] if note.from_codemesh else []
    return "\n".join(f"> {line}".rstrip() for line in [*remarks, *note.markdown.split("\n")])
