"""The queue, and the history of decisions."""

from contextlib import suppress
from pathlib import PurePath

from textual.content import Content

from meshtui.errors import UnknownNameError
from meshtui.runs.file_arguments import path_in
from meshtui.text import count
from meshtui.trust.proposals import Proposal
from meshtui.tui.review.describing import SIGNS
from meshtui.tui.widgets.rows import ListPane, spread
from meshtui.tui.widgets.time_format import age

DECIDED_SHOWN = 200


class ProposalList(ListPane[Proposal]):
    def key(self, item: Proposal) -> str:
        return item.id

    def draw(self, item: Proposal, width: int) -> Content:
        sign, colour = SIGNS[item.state]
        name = self.line(item.request.name, "" if item.is_open else "$foreground 75%")
        hint = self.line(_hint(item), "$text-muted", 60) if width - name.cell_length > 7 else ""
        left = Content.assemble((f"{sign} ", colour), name, " " if hint else "", hint)
        return spread(left, Content.styled(age(item.decided_at or item.created_at), "$text-muted"), width)


class Waiting(ProposalList):
    TITLE = "Waiting"
    HELP = (
        "Writes and notes that agents have asked for, oldest first. Nothing here has been sent.\n\n"
        "A key decides a proposal only after it has been on the screen for a moment. One that is decided elsewhere "
        "while you look at it stays selected until you move on."
    )
    EMPTY = "Nothing waits."
    FILTER_HINT = "Agent or tool"

    def __init__(self) -> None:
        super().__init__()
        self.deciding: set[str] = set()
        """Those that the person has decided here, and so expects to go."""
        self.pending: dict[str, Proposal] = {}

    def reload(self) -> None:
        review, wanted, selected = self.mesh.proposals, self.filter.value.lower(), self.rows.selected
        self.pending = {key: self.pending.get(key) or review.get(key) for key in review.pending_ids()}
        items = [item for item in self.pending.values() if wanted in f"{item.agent} {item.request.name}".lower()]
        if selected and selected.id not in self.pending and selected.id not in self.deciding and items:
            with suppress(UnknownNameError):
                items = sorted([*items, review.get(selected.id)], key=lambda item: item.created_at)
        self.deciding &= self.pending.keys()
        self.rows.show(items)
        self.set_title(f"Waiting {len(self.pending)}" if self.pending else "Waiting")

    def together(self, proposal: Proposal) -> list[Proposal]:
        """All that wait in the same run."""
        return [item for item in self.pending.values() if item.run_id and item.run_id == proposal.run_id]


class Decided(ProposalList):
    TITLE = "Decided"
    HELP = (
        "Proposals that no longer wait, newest first: ✓ applied, ✗ rejected, ! failed, ◌ being carried out, "
        "- expired, stale or withdrawn, and ? where the call was sent but no answer came.\n\n"
        "The filter matches the agent, the tool, the state and the outcome, and searches the whole history."
    )
    EMPTY = "No decisions yet."
    FILTER_HINT = "Agent, tool or state"

    def reload(self) -> None:
        items = self.mesh.proposals.decided(DECIDED_SHOWN, self.filter.value.strip())
        self.rows.show(items, select=items[0].id if items and not self.rows.has_focus else None)
        self.set_title(self.TITLE, f"last {count(len(items), 'decision')}" if len(items) == DECIDED_SHOWN else "")


def _hint(proposal: Proposal) -> str:
    """Something that tells calls of one tool apart."""
    if proposal.is_note:
        return "note"
    plain = (str(value) for value in proposal.arguments.values() if isinstance(value, str | int))
    # The end of a path is the part that differs.
    return PurePath(path_in(proposal.arguments) or "").name or next((text for text in plain if text[:1] != "/"), "")
