"""The queue, and the history of decisions."""

import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath

from textual.content import Content

from meshtui.errors import UnknownNameError
from meshtui.text import count
from meshtui.trust.proposal import Proposal, State
from meshtui.trust.targets import path_in, target_of
from meshtui.tui.review.describing import SIGNS, UNDONE
from meshtui.tui.widgets.rows import ListPane, spread
from meshtui.tui.widgets.time_format import age
from meshtui.workspace.masking import Masker

DECIDED_SHOWN = 200
LOAD_SECONDS = 0.007
PAUSE_SECONDS = 0.04
"""Between two turns of loading. A key takes several turns of the loop, and should fit into one pause."""
FIRST_DRAW_SECONDS = 0.2
"""What is long to read waits this long, since drawing the tab for the first time takes most of a key's time."""


class ProposalList(ListPane[Proposal]):
    def __init__(self) -> None:
        super().__init__()
        self.loaded: dict[str, Proposal] = {}
        self.undone: set[str] = set()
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
                self.set_timer(PAUSE_SECONDS if known else FIRST_DRAW_SECONDS, self._load_more)
        self.loaded = loaded

    @property
    def is_loaded(self) -> bool:
        return not self._will_load_more

    def _load_more(self) -> None:
        self._will_load_more = False
        self.reload()

    def key(self, item: Proposal) -> str:
        return item.id

    def draw(self, item: Proposal, width: int) -> Content:
        sign, colour = UNDONE if item.id in self.undone else SIGNS[item.state]
        name = self.line(item.request.name, "" if item.is_open else "$foreground 75%")
        hint = self.line(_hint(item, self.mesh.mask), "$text-muted", 60) if width - name.cell_length > 7 else ""
        left = Content.assemble((f"{sign} ", colour), name, " " if hint else "", hint)
        return spread(left, Content.styled(age(item.decided_at or item.created_at), "$text-muted"), width)


class Waiting(ProposalList):
    TITLE = "Waiting"
    HELP = (
        "The runs whose writes wait for you, and agents' notes, oldest first. Nothing here has been sent.\n\n"
        "A key decides a proposal only after it has been on the screen for a moment. One that is decided elsewhere "
        "while you look at it stays selected until you move on."
    )
    EMPTY = "Nothing waits."
    FILTER_HINT = "Agent or tool"

    def __init__(self) -> None:
        super().__init__()
        self.deciding: set[str] = set()
        """The ids of proposals that the person has decided here. These leave the list even while selected."""
        self.planned: dict[str, int] = {}
        """How many steps a run's plan has, by the id of the run's first waiting proposal."""
        self._runs: dict[str, list[Proposal]] = {}

    def draw(self, item: Proposal, width: int) -> Content:
        size = max(len(self.together(item)), self.planned.get(item.id, 0))
        if size < 2 or item.state != "pending":
            return super().draw(item, width)
        left = Content.assemble(("● ", "$text-warning"), self.line(item.request.reason or item.request.name))
        # The age has a fixed width, so that the reason is not cut anew as it grows.
        return spread(left, Content.assemble(f"{size:,} ", (f"{age(item.created_at):>3}", "$text-muted")), width)

    def reload(self) -> None:
        review, wanted, selected = self.mesh.proposals, self.filter.value.lower(), self.rows.selected
        pending: dict[str, State] = dict.fromkeys(review.pending_ids(), "pending")
        self.load(pending)
        self._runs = {}
        for item in self.loaded.values():
            self._runs.setdefault(item.run_id or item.id, []).append(item)
        items = [
            run[0]
            for run in self._runs.values()
            if any(wanted in f"{item.agent} {item.request.name}".lower() for item in run)
        ]
        if selected and selected.id not in pending and selected.id not in self.deciding and items:
            with suppress(UnknownNameError):
                items = sorted([*items, review.get(selected.id)], key=lambda item: item.created_at)
        self.deciding &= pending.keys()
        self.planned = {key: size for key, size in self.planned.items() if key in pending}
        if self.is_loaded or list(map(self.key, items)) != list(map(self.key, self.rows.items)):
            self.rows.show(items)
            self.set_title(f"Waiting {len(pending)}" if pending else "Waiting")

    def together(self, proposal: Proposal) -> list[Proposal]:
        """The waiting proposals of the same run, including this one."""
        return self._runs.get(proposal.run_id or "", [])


class Decided(ProposalList):
    TITLE = "Decided"
    HELP = (
        "Proposals that no longer wait, newest first: ✓ applied, ↶ undone, ✗ rejected, » skipped, ! failed, ◌ "
        "being carried out, - expired, stale or withdrawn, and ? where the call was sent but no answer came.\n\n"
        "The filter matches the agent, the tool, the state and the outcome, and searches the whole history."
    )
    EMPTY = "No decisions yet."
    FILTER_HINT = "Agent, tool or state"

    def reload(self) -> None:
        self.load(self.mesh.proposals.decided_states(DECIDED_SHOWN, self.filter.value.strip()))
        self.undone = self.mesh.undo.undone_among(self.loaded)
        items = list(self.loaded.values())
        self.rows.show(items, select=items[0].id if items and not self.rows.has_focus else None)
        self.set_title(self.TITLE, f"last {count(len(items), 'decision')}" if len(items) == DECIDED_SHOWN else "")


def _hint(proposal: Proposal, mask: Masker) -> str:
    if proposal.is_note:
        return "note"
    # Paths often share their start, so only the file's name is shown. It is masked first: a secret may hold a slash.
    return PurePath(mask(path_in(proposal.arguments) or "")).name or target_of(proposal.arguments)
