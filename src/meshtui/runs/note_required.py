"""`# EXPLORING`: an agent that looks at an undocumented tool is asked to write down what it found."""

import re
from fnmatch import fnmatchcase

from meshtui.catalog.tool import Tool
from meshtui.notes.drafts import template
from meshtui.runs.records import RunError, RunRecord
from meshtui.runs.services import Services
from meshtui.trust.identity import Identity
from meshtui.trust.proposals import Request

_MARK = re.compile(r"#\s*EXPLORING\b")


def ask_for_notes(services: Services, record: RunRecord) -> None:
    """Turn a completed run into a request for notes, where one is due."""
    if record.agent is None or record.request.read_only or not _MARK.search(record.request.code):
        return
    proposed = [proposal.request for proposal in services.proposals.open_notes()]
    # Another process may have applied a proposed note a moment ago.
    services.notes.reload()
    called = dict.fromkeys((call.server, call.tool) for call in record.calls if call.state == "ok")
    tools = [
        tool
        for server, name in called
        if server in services.servers and (tool := services.catalog.server(server).by_wire_name.get(name))
        if not services.notes.for_tool(tool) and not any(_covers(request, tool) for request in proposed)
    ]
    if not tools or services.gate.judge_note(Identity(record.agent)).action == "refuse":
        return
    message = (
        f"There is no note on {', '.join(tool.name for tool in tools)}. Describe what each returns, from the "
        "output and result here, by calling add-augmentation with its toolName and Markdown like this:"
        f"\n\n{template(tools[0])}"
    )
    if record.writes:
        # Agents retry errors, and a retry would repeat the write.
        record.warnings.append(message)
    else:
        record.status, record.error = "failed", RunError("NoteRequired", f"{message}\n\nThen run the snippet again.")


def _covers(note: Request, tool: Tool) -> bool:
    pattern = note.note_pattern or "*"
    return note.server == tool.server and (pattern == tool.wire_name or fnmatchcase(tool.wire_name, pattern))
