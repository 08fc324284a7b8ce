"""The selected proposal, the snippet that made it, and what that run has done."""

import asyncio
from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from meshtui.runs.records import CallRecord, RunRecord
from meshtui.text import count, one_line, visible
from meshtui.trust.plan import Step
from meshtui.trust.proposal import Proposal
from meshtui.tui.review.describing import badge, describe, facts, subject
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.background import give_way
from meshtui.tui.widgets.diff_lines import remark
from meshtui.tui.widgets.highlighting import highlight
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.tui.widgets.text_view import excerpt
from meshtui.values import pretty
from meshtui.workspace.masking import Masker

SNIPPET_LINES = 400
"""This many lines are shown on each side of the held line."""
CALLS_LISTED_AT_ONCE = 50
_EMPTY = (
    "When an agent asks for a write, it waits here with its reason, its arguments and its code, until you decide.",
    "",
    "To give an agent your servers, press {key}, or run `meshtui connect CLIENT --write`.",
)
CONNECT = Binding("C", "connect", "Connect", id="review.connect", tooltip="Connect an agent", show=False)


class SheetPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.sheet = Sheet()

    def compose(self) -> ComposeResult:
        yield self.sheet

    def clear(self) -> None:
        self.display = True
        self.set_title(self.TITLE)
        self.sheet.show([])


class ProposalPane(SheetPane):
    TITLE = "Proposal"
    HELP = (
        "Who asks, why, and every argument as it would be sent, with a diff against what its server holds. The "
        "reason is the agent's own claim.\n\nWhatever is masked or cut short is marked with ⚠, and the foot of "
        "the pane says how much lies below. Saving writes all of the arguments to a file."
    )
    BINDINGS = [
        Binding("y", "copy", "Copy", id="review.copy", tooltip="Copy the arguments as JSON", show=False),
        Binding("w", "save", "Save", id="review.save", tooltip="Save all of the arguments to a file"),
    ]

    proposal: Proposal | None = None
    agent_has_left = False
    _result = ""

    def show(
        self, proposal: Proposal | None, *, agent_has_left: bool, step: Step | None = None, is_undone: bool = False
    ) -> None:
        """With a `step`, the plan's pane above says who asks and why."""
        same = bool(proposal and self.proposal and proposal.id == self.proposal.id)
        self.proposal, self.agent_has_left = proposal, agent_has_left
        if proposal is None:
            self.set_title(self.TITLE)
            key = self.workbench.keys_for(CONNECT)
            self.sheet.show([Line(), *(remark(text.format(key=key), "$text-muted") for text in _EMPTY)])
            return
        verb = "asks" if proposal.state == "pending" else "asked"
        title = self.line(f"{self.line(proposal.agent, limit=20).plain} {verb} for {subject(proposal)}")
        self.border_title = self.line(f"Step {step.number} · {step.name}") if step else title
        self._describe = partial(
            describe,
            proposal,
            self.mesh.mask,
            agent_has_left=agent_has_left and not step,
            with_reason=not step,
            is_undone=is_undone,
        )
        self._result = ""
        self.sheet.prepare(self._describe, keep_place=same and not agent_has_left and proposal.state == "pending")

    def show_result(self, record: RunRecord) -> None:
        """Add what the server answered to an applied write. Only the run's record holds that."""
        if self.proposal and self.proposal.state == "applied":
            result = next((call.result for call in record.calls if call.proposal_id == self.proposal.id), "")
            if result != self._result:
                self._result = result
                self.sheet.prepare(partial(self._describe, result=result), keep_place=True)

    def on_sheet_moved(self) -> None:
        if self.proposal:
            below = self.sheet.rows_below
            rest = (f"↓ {count(below, 'more line')}", "bold $text-warning") if below else facts(self.proposal)
            reached, hunks = self.sheet.hunks
            place = f" · hunk {max(reached, 1)}/{hunks}" if hunks > 1 else ""
            self.border_subtitle = Content.assemble(badge(self.proposal), place, " · ", rest)

    def action_copy(self) -> None:
        async def copy(proposal: Proposal) -> None:
            self.workbench.copy(await self._as_json(proposal))

        if proposal := self.proposal:
            self.attempt(lambda: copy(proposal))

    def action_save(self) -> None:
        async def save(proposal: Proposal) -> None:
            self.workbench.save(await self._as_json(proposal), f"{proposal.id}.json")

        if proposal := self.proposal:
            self.attempt(lambda: save(proposal))

    async def _as_json(self, proposal: Proposal) -> str:
        mask = self.mesh.mask
        return await asyncio.to_thread(lambda: pretty(mask.value(proposal.arguments)))


class SnippetPane(SheetPane):
    TITLE = "Snippet"
    HELP = "The agent's code. ▶ marks the line that asked for this call; the lines after it run once you decide."

    def show(self, code: str, held: int | None) -> None:
        texts = code.rstrip(" \t\r\n").split("\n")
        first = max((held or 1) - 1 - SNIPPET_LINES, 0)
        shown, cut = excerpt(self.mesh.mask("\n".join(texts[first : first + 2 * SNIPPET_LINES])))
        width = len(str(len(texts)))

        def make() -> list[Line]:
            return [
                Line(Content.styled(f"▶{number:>{width}} ", "bold $text-warning"), body, "on $warning 12%")
                if number == held
                else Line(Content.styled(f" {number:>{width}} ", "$text-muted"), body)
                for number, body in enumerate(highlight(visible(shown).expandtabs(4), "python").split("\n"), first + 1)
            ]

        self.sheet.prepare(make, centre=None if held is None else held - 1 - first)
        is_partial = cut or shown.count("\n") + 1 < len(texts)
        self.set_title(self.TITLE, "shown in part; o opens all of it" if is_partial else "")


class DonePane(SheetPane):
    TITLE = "Done so far"
    HELP = "The calls that this run has made, with the start of each result, and what it has printed. W marks a write."

    _run_id = ""
    _unlisted: Callable[[], list[Line]] | None = None
    """Makes every line of a long list. It is called only once the pane has the focus."""

    def clear(self) -> None:
        self._unlisted = None
        super().clear()

    def on_descendant_focus(self) -> None:
        if make := self._unlisted:
            self._unlisted = None
            self.sheet.prepare(make, keep_place=True)

    def show(self, record: RunRecord) -> None:
        made = [call for call in record.calls if call.state not in ("held", "not sent", "refused")]
        mask = self.mesh.mask
        make = partial(_done_lines, made, record.output, mask)
        self._unlisted = make if len(made) > CALLS_LISTED_AT_ONCE and not self.has_focus_within else None

        def start() -> list[Line]:
            rest = remark(f"{count(len(made) - CALLS_LISTED_AT_ONCE, 'more call')}. Click here, or come here with Tab.")
            return [*_done_lines(made[:CALLS_LISTED_AT_ONCE], "", mask), rest]

        self.sheet.prepare(start if self._unlisted else make, keep_place=record.id == self._run_id)
        self._run_id = record.id
        writes = len(record.writes)
        reads = sum(not call.is_write for call in made) + record.call_count - len(record.calls)
        heading = "Done so far" if record.ended_at is None else f"Run {record.status}"
        done = Content.styled(count(writes, "write"), "bold $text-warning" if writes else "")
        self.set_title(Content.assemble(f"{heading}: {count(max(reads, 0), 'read')}, ", done))


def _done_lines(calls: list[CallRecord], output: str, mask: Masker) -> list[Line]:
    def brief(text: str, limit: int = 200, style: str = "") -> Content:
        return Content.styled(one_line(mask(text), limit), style)

    lines = []
    for call in calls:
        give_way()
        sign = ("✓", "$text-success") if call.state == "ok" else (call.state, "$text-error")
        access = ("W ", "bold $text-warning") if call.is_write else ("R ", "$text-muted")
        name, arguments = brief(f"{call.server}.{call.tool}"), brief(call.arguments, 100, "$text-muted")
        lines.append(Line(Content.assemble(access), Content.assemble(name, " ", arguments, " ", sign)))
        lines.append(Line(Content.styled("  → ", "$text-muted"), brief(call.result, 70, "$text-muted")))
    if output:
        printed = output.rstrip().rsplit("\n", 20)[-20:]
        lines += [remark("Printed last:"), *(Line(Content("  "), brief(text)) for text in printed)]
    return lines or [remark("No call has been made yet.")]
