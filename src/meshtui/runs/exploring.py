"""`# EXPLORING`: an agent that looks at an undocumented tool is asked to write down what it found."""

import re

from meshtui.augmentations.drafts import template
from meshtui.runs.records import RunError, RunRecord
from meshtui.runs.services import Services
from meshtui.trust.identity import Identity

_MARK = re.compile(r"#\s*EXPLORING\b")


def ask_for_notes(services: Services, record: RunRecord) -> None:
    """Turn a completed run into a request for notes, where one is due."""
    if record.agent is None or not _MARK.search(record.request.code):
        return
    proposed = {(item.request.server, item.request.note_pattern) for item in services.proposals.open_notes()}
    called = dict.fromkeys((call.server, call.tool) for call in record.calls if call.state == "ok")
    tools = [
        tool
        for server, name in called
        if server in services.servers and (server, name) not in proposed and (server, "") not in proposed
        if (tool := services.catalog.server(server).by_wire_name.get(name)) and not services.notes.for_tool(tool)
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
