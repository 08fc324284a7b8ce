"""The selected proposal, the snippet that made it, and what that run has done."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from meshtui.runs.records import RunRecord
from meshtui.text import count
from meshtui.trust.proposals import Proposal
from meshtui.tui.review.describing import badge, describe, facts, subject
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.diff_lines import remark
from meshtui.tui.widgets.highlighting import highlight
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.tui.widgets.text_view import excerpt
from meshtui.values import pretty

SNIPPET_LINES = 400
"""Shown on each side of the held line."""
_EMPTY = (
    "When an agent asks for a write, it waits here with its reason, its arguments and its code, until you decide.",
    "",
    "To give an agent your servers, run `meshtui connect CLIENT`.",
)


class SheetPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.sheet = Sheet()

    def compose(self) -> ComposeResult:
        yield self.sheet


class ProposalPane(SheetPane):
    TITLE = "Proposal"
    HELP = (
        "Who asks, why, and every argument as it would be sent, with a diff where the old text is known. The reason is "
        "the agent's own claim.\n\nWhatever is masked or cut short is marked with ⚠, and the foot of the pane says how "
        "much lies below. Saving writes all of the arguments to a file."
    )
    BINDINGS = [
        Binding("y", "copy", "Copy", id="review.copy", tooltip="Copy the arguments as JSON", show=False),
        Binding("w", "save", "Save", id="review.save", tooltip="Save all of the arguments to a file"),
    ]

    proposal: Proposal | None = None
    agent_has_left = False

    def show(self, proposal: Proposal | None, *, agent_has_left: bool, siblings: int) -> None:
        same = bool(proposal and self.proposal and proposal.id == self.proposal.id)
        self.proposal, self.agent_has_left = proposal, agent_has_left
        if proposal is None:
            self.set_title(self.TITLE)
            self.sheet.show([Line(), *(remark(text, "$text-muted") for text in _EMPTY)])
            return
        verb = "asks" if proposal.state == "pending" else "asked"
        title = self.line(f"{self.line(proposal.agent, limit=20).plain} {verb} for {subject(proposal)}")
        self.border_title = title
        lines = describe(proposal, self.mesh.mask, agent_has_left=agent_has_left)
        if siblings > 1:
            lines += [Line(), remark(f"One of {siblings} writes that this run waits for. t shows them together.")]
        self.sheet.show(lines, keep_place=same and not agent_has_left and proposal.state == "pending")

    def on_sheet_moved(self) -> None:
        if self.proposal:
            below = self.sheet.rows_below
            rest = (f"↓ {count(below, 'more line')}", "bold $text-warning") if below else facts(self.proposal)
            self.border_subtitle = Content.assemble(badge(self.proposal), " · ", rest)

    def action_copy(self) -> None:
        if self.proposal:
            self.workbench.copy(pretty(self.mesh.mask.value(self.proposal.arguments)))

    def action_save(self) -> None:
        if self.proposal:
            self.workbench.save(pretty(self.mesh.mask.value(self.proposal.arguments)), f"{self.proposal.id}.json")


class SnippetPane(SheetPane):
    TITLE = "Snippet"
    HELP = "The agent's code. ▶ marks the line that asked for this call; the lines after it run once you decide."

    def show(self, code: str, held: int | None) -> None:
        texts = code.rstrip().split("\n")
        first = max((held or 1) - 1 - SNIPPET_LINES, 0)
        shown, cut = excerpt(self.mesh.mask("\n".join(texts[first : first + 2 * SNIPPET_LINES])))
        width = len(str(len(texts)))
        lines = [
            Line(Content.styled(f"▶{number:>{width}} ", "bold $text-warning"), body, "on $warning 12%")
            if number == held
            else Line(Content.styled(f" {number:>{width}} ", "$text-muted"), body)
            for number, body in enumerate(highlight(self.literal(shown).plain, "python").split("\n"), first + 1)
        ]
        self.sheet.show(lines, centre=None if held is None else held - 1 - first)
        self.set_title(self.TITLE, "shown in part; o opens all of it" if cut or len(lines) < len(texts) else "")


class DonePane(SheetPane):
    TITLE = "Done so far"
    HELP = "The calls that this run has made, with the start of each result, and what it has printed. W marks a write."

    def show(self, record: RunRecord) -> None:
        made = [call for call in record.calls if call.state not in ("held", "not sent", "refused")]
        lines = []
        for call in made:
            sign = ("✓", "$text-success") if call.state == "ok" else (call.state, "$text-error")
            access = ("W ", "bold $text-warning") if call.is_write else ("R ", "$text-muted")
            name, arguments = self.line(f"{call.server}.{call.tool}"), self.line(call.arguments, "$text-muted", 100)
            lines.append(Line(Content.assemble(access), Content.assemble(name, " ", arguments, " ", sign)))
            lines.append(Line(Content.styled("  → ", "$text-muted"), self.line(call.result, "$text-muted", 70)))
        if record.output:
            printed = record.output.rstrip().split("\n")[-20:]
            lines += [remark("Printed last:"), *(Line(Content("  "), self.line(text)) for text in printed)]
        self.sheet.show(lines or [remark("No call has been made yet.")], keep_place=True)
        writes = len(record.writes)
        reads = sum(not call.is_write for call in made) + record.call_count - len(record.calls)
        heading = "Done so far" if record.ended_at is None else f"Run {record.status}"
        done = Content.styled(count(writes, "write"), "bold $text-warning" if writes else "")
        self.set_title(Content.assemble(f"{heading}: {count(max(reads, 0), 'read')}, ", done))
