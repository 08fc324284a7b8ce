"""`# EXPLORING`: an agent that looks at an undocumented tool is asked to write down what it found."""

import re
from fnmatch import fnmatchcase

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.tool import Tool
from meshtui.notes.drafts import template
from meshtui.notes.store import Notes
from meshtui.runs.records import RunRecord
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity, Scope
from meshtui.trust.proposal import Request
from meshtui.trust.proposals import ProposalStore

_MARK = re.compile(r"#\s*EXPLORING\b")
# Strings are matched too, so that a `#` inside one does not start a comment.
_STRING_OR_COMMENT = re.compile(
    r"""(\'\'\'|\"\"\"|'|")(?:[^'"\\]++|\\.|(?!\1)['"])*+\1?|(?P<comment>#[^\n]*)""", re.DOTALL
)


class NoteRequirement(Struct, frozen=True):
    catalog: Catalog
    notes: Notes
    proposals: ProposalStore
    gate: Gate

    def request_for(self, record: RunRecord) -> str | None:
        """What to ask of the agent after its run has completed, if a note is due."""
        if record.agent is None or record.request.read_only or not is_exploring(record.request.code):
            return None
        proposed = [proposal.request for proposal in self.proposals.open_notes()]
        # Another process may have applied a proposed note a moment ago.
        self.notes.reload()
        called = dict.fromkeys((call.server, call.tool) for call in record.calls if call.state == "ok")
        tools = [
            tool
            for server, name in called
            if server in self.catalog.server_names.python
            and (tool := self.catalog.server(server).by_wire_name.get(name))
            if not self.notes.for_tool(tool) and not any(_covers(request, tool) for request in proposed)
        ]
        if not tools or self.gate.judge_note(Scope(Identity(record.agent))).action == "refuse":
            return None
        return (
            f"There is no note on {', '.join(tool.name for tool in tools)}. Describe what each returns, from the "
            "output and result here, by calling add-augmentation with its toolName and Markdown like this:"
            f"\n\n{template(tools[0])}"
        )


def is_exploring(code: str) -> bool:
    """Whether a comment has the mark. In a string, it is only data."""
    return bool(_MARK.search(code)) and any(
        _MARK.search(match["comment"] or "") for match in _STRING_OR_COMMENT.finditer(code)
    )


def _covers(note: Request, tool: Tool) -> bool:
    pattern = note.note_pattern or "*"
    return note.server == tool.server and (pattern == tool.wire_name or fnmatchcase(tool.wire_name, pattern))
