"""The queue, and the history of decisions."""

import time
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import PurePath

from textual.content import Content

from meshtui.errors import UnknownNameError
from meshtui.runs.file_arguments import path_in
from meshtui.text import count
from meshtui.trust.proposal import Proposal, State
from meshtui.tui.review.describing import SIGNS
from meshtui.tui.widgets.rows import ListPane, spread
from meshtui.tui.widgets.time_format import age

DECIDED_SHOWN = 200
LOAD_SECONDS = 0.05
_HINT_ARGUMENTS = 20
_HINT_CHARACTERS = 4_000


class ProposalList(ListPane[Proposal]):
    def __init__(self) -> None:
        super().__init__()
        self.loaded: dict[str, Proposal] = {}
        self._will_load_more = False

    def load(self, states: Mapping[str, State]) -> None:
        """Read the proposals that are new or have changed. Each may be megabytes, so this may take several turns."""
        known, deadline = self.loaded, time.thread_time() + LOAD_SECONDS
        loaded: dict[str, Proposal] = {}
        has_read = False
        for key, state in states.items():
            if key in known and known[key].state == state:
                loaded[key] = known[key]
            elif time.thread_time() < deadline or not has_read:
                loaded[key], has_read = self.mesh.proposals.get(key), True
            elif not self._will_load_more:
                self._will_load_more = True
                self.set_timer(0.02, self._load_more)
        self.loaded = loaded

    def _load_more(self) -> None:
        self._will_load_more = False
        self.reload()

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
        """The ids of proposals that the person has decided here. These leave the list even while selected."""

    def reload(self) -> None:
        review, wanted, selected = self.mesh.proposals, self.filter.value.lower(), self.rows.selected
        pending: dict[str, State] = dict.fromkeys(review.pending_ids(), "pending")
        self.load(pending)
        items = [item for item in self.loaded.values() if wanted in f"{item.agent} {item.request.name}".lower()]
        if selected and selected.id not in pending and selected.id not in self.deciding and items:
            with suppress(UnknownNameError):
                items = sorted([*items, review.get(selected.id)], key=lambda item: item.created_at)
        self.deciding &= pending.keys()
        self.rows.show(items)
        self.set_title(f"Waiting {len(pending)}" if pending else "Waiting")

    def together(self, proposal: Proposal) -> list[Proposal]:
        """The waiting proposals of the same run, including this one."""
        return [item for item in self.loaded.values() if item.run_id and item.run_id == proposal.run_id]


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
        self.load(self.mesh.proposals.decided_states(DECIDED_SHOWN, self.filter.value.strip()))
        items = list(self.loaded.values())
        self.rows.show(items, select=items[0].id if items and not self.rows.has_focus else None)
        self.set_title(self.TITLE, f"last {count(len(items), 'decision')}" if len(items) == DECIDED_SHOWN else "")


def _hint(proposal: Proposal) -> str:
    """A short argument that tells calls of one tool apart. It is found at every draw, so long ones are skipped."""
    if proposal.is_note:
        return "note"
    short = {
        key: value
        for key, value in islice(proposal.arguments.items(), _HINT_ARGUMENTS)
        if isinstance(value, str | int) and len(key) + len(str(value)) <= _HINT_CHARACTERS
    }
    plain = (str(value) for value in short.values())
    # Paths often share their start, so only the file's name is shown.
    return PurePath(path_in(short) or "").name or next((text for text in plain if text[:1] != "/"), "")
