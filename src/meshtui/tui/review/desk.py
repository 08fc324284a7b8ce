"""The panes of Review: what they show, and when the person has seen enough of it to decide."""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress

from textual.app import ComposeResult
from textual.containers import Vertical

from meshtui.approvals.decision import Decision
from meshtui.errors import UnknownNameError
from meshtui.events import ProposalsChanged, RunChanged, StoreChanged
from meshtui.runs.records import RunRecord
from meshtui.trust.plan import Step
from meshtui.trust.proposal import Proposal
from meshtui.tui.review.describing import outcome_of
from meshtui.tui.review.details import DonePane, ProposalPane, SnippetPane
from meshtui.tui.review.grants import GrantsPane
from meshtui.tui.review.lists import FIRST_DRAW_SECONDS, Decided, ProposalList, Waiting
from meshtui.tui.review.plan import PLAN_SECONDS, PlanPane
from meshtui.tui.review.sight import Sight
from meshtui.tui.review.unattended import UnattendedPane
from meshtui.tui.tab import Tab
from meshtui.tui.widgets.rows import Rows

CHOSEN_SECONDS = 0.15
"""How long a proposal that the person moved to must have been in view before a key decides it."""
ARRIVED_SECONDS = 0.7
"""The wait for a proposal that appeared by itself. It is longer than the delay before a held key repeats."""
LARGE_RECORD_BYTES = 100_000


async def _preload() -> None:
    """The tab is mounted out of sight once something waits. Loading these would slow its first drawing."""
    for module in ("rapidfuzz.distance", "meshtui.approvals.unattended"):
        await asyncio.to_thread(importlib.import_module, module)


class Desk(Tab):
    """`ReviewTab` adds the keys. Each of those that decides goes through `_decidable` or `_ask`."""

    def __init__(self) -> None:
        super().__init__()
        self.waiting, self.unattended, self.decided = Waiting(), UnattendedPane(), Decided()
        self.grants = GrantsPane(lambda: self.screen.set_focus(self.waiting.rows))
        self.detail, self.snippet, self.done = ProposalPane(), SnippetPane(), DonePane()
        self.steps = PlanPane(lambda: self.screen.set_focus(self.waiting.rows), self._is_preparing, self._follow_plan)
        self._source: ProposalList = self.waiting
        self._shown: Hashable = ()
        self._record: RunRecord | None = None
        self._large_record: Hashable = None
        """Tells whether the large record that is shown, or being read, is still the stored one."""
        self._is_asking = self._has_missed_changes = False

    def compose(self) -> ComposeResult:
        # In this order, Tab leads from the queue to its proposal without passing through the history.
        yield self.waiting
        yield Vertical(self.steps, self.detail, self.snippet, self.done, id="proposal-details")
        yield self.grants
        yield Vertical(self.unattended, self.decided, id="review-history")

    def on_mount(self) -> None:
        self.sight = Sight(self.detail.sheet, self._in_view, lambda: self.sight.stop())
        self.refresh_on(self._follow_queue, ProposalsChanged, StoreChanged, every=0.01)
        self.refresh_on(self._follow_history, ProposalsChanged, StoreChanged, RunChanged, every=0.25)
        self.set_interval(1, self._tick)
        self.attempt(_preload)

    def enter(self) -> None:
        # The app also calls this while the tab is in view, as for an action from the palette, and then nothing resets.
        # A hidden tab usually has no region, but Textual may lay it out when asked, so missed changes count too.
        if self._has_missed_changes or not self.region.area:
            self._has_missed_changes = False
            # The notices that announced the proposal would now cover it.
            self.app.clear_notifications()
            self._shown, self._source = (), self.waiting
            # A proposal that was decided while the tab was hidden leaves the list, even if it was selected.
            self.waiting.deciding |= {item.id for item in self.waiting.rows.items}
            self.waiting.reload()
            self.decided.reload()
            self.steps.sight.start(PLAN_SECONDS)
            self._last_focus = None
            self._display()
            # At once, so that the tab's first frame has the focus in it and need not be drawn again.
            self.screen.set_focus(self.waiting.rows)
        super().enter()

    @property
    def is_armed(self) -> bool:
        """Whether the proposal is in view, and has been for long enough to be decided."""
        return self._shown in self.sight.seen and self.sight.is_uncovered

    def on_rows_moved(self, event: Rows.Moved) -> None:
        if event.rows is self.steps.rows:
            self._display(was_chosen=True)
            return
        self._source = self.decided if event.rows is self.decided.rows and event.rows.items else self.waiting
        if any(item.state != "pending" for item in self.waiting.rows.items):
            self.waiting.reload()
        self._display(was_chosen=True)

    def on_rows_chosen(self) -> None:
        (self.steps if self.steps.has_steps and not self.steps.has_focus_within else self.detail).enter()

    def _follow_plan(self) -> None:
        if self.steps.waiting:
            self.waiting.planned[self.steps.waiting[0].id] = len(self.steps.rows.items)
            self.waiting.rows.refresh()
        self._display()
        self.refresh_bindings()

    def on_input_changed(self) -> None:
        self._display()

    def _decidable(self) -> Proposal | None:
        """The proposal that a key may decide. A key that comes too early starts the wait again."""
        if self._is_asking:
            # This key was meant for the dialog that is about to open, perhaps as a letter of a reason.
            return None
        self._display()
        if self.screen.maximized not in (None, self.detail):
            self.screen.minimize()
            self.sight.start(ARRIVED_SECONDS)
        if self.is_armed:
            return self.detail.proposal
        self._too_soon(self.sight, "proposal")
        return None

    def _too_soon(self, sight: Sight, what: str) -> None:
        sight.interrupt()
        self.app.clear_notifications()
        self.app.notify(f"Nothing was decided: this {what} has only just appeared.", timeout=1.5)

    @property
    def _selected(self) -> Proposal | None:
        """With nothing waiting, it is the marked decision."""
        return self._source.rows.selected or (None if self.waiting.loaded else self.decided.rows.selected)

    @property
    def _planned_step(self) -> Step | None:
        """The selected step, where it is one of a plan and not merely a waiting write."""
        step = self.steps.rows.selected
        return step if step and step.identity and self.steps.has_steps else None

    def _is_preparing(self) -> bool:
        # Behind another pane that is maximised, the proposal has no width, and is not prepared until it is shown.
        return self.detail.sheet.is_preparing and self.screen.maximized in (None, self.detail)

    def _is_waiting(self, proposal: Proposal) -> bool:
        return proposal.id in self.waiting.loaded

    def _ask(self, work: Callable[[Proposal], Awaitable[None]]) -> None:
        if proposal := self._decidable():
            self._open_dialog(lambda: work(proposal))

    def _open_dialog(self, work: Callable[[], Awaitable[None]]) -> None:
        """Until the work has ended, no key decides a proposal, not even between two of its dialogs."""

        async def ask() -> None:
            try:
                await work()
            finally:
                self._is_asking = False

        self._is_asking = True
        self.attempt(ask)

    def _decide(self, proposals: list[Proposal], decide: Callable[[], Awaitable[list[Decision]]]) -> None:
        async def carry_out() -> None:
            try:
                decisions = await decide()
            finally:
                self.waiting.deciding -= {item.id for item in proposals if self._is_pending(item.id)}
            went_well = all(item.proposal.state in ("applied", "rejected", "skipped") for item in decisions)
            brief = went_well and not any(item.took_over for item in decisions)
            severity = "information" if went_well else "error"
            self.app.notify(outcome_of(decisions), severity=severity, timeout=2 if brief else 5 if went_well else 12)  # type: ignore[arg-type]

        self.waiting.deciding |= {item.id for item in proposals}
        self.sight.start(ARRIVED_SECONDS)
        self.attempt(carry_out)

    def _is_pending(self, proposal_id: str) -> bool:
        return self.mesh.proposals.get(proposal_id).state == "pending"

    def _follow_queue(self) -> None:
        self._has_missed_changes |= not self.display
        if self.display:
            had_any = bool(self.waiting.loaded)
            self.waiting.reload()
            if had_any and not self.waiting.loaded:
                # The history is read less often, and the decision that is shown next must be the latest.
                self.decided.reload()
            self._display()

    def _follow_history(self) -> None:
        if self.display:
            self.decided.reload()
            self._display()
            self._show_run(is_new=False)
            if self.detail.proposal and not self.detail.proposal.is_open:
                # What can be undone changes with the other writes of its run.
                self.refresh_bindings()

    def _tick(self) -> None:
        """No event tells that a proposal has aged or that its agent has left, so both are checked each second."""
        if not self.display:
            # `enter` shows the proposal anew, which starts the watch again.
            self._shown = ()
            self.sight.stop()
            self.steps.follow((), agent_has_left=False)
        else:
            self._display()
            self.waiting.rows.refresh()
            self.decided.rows.refresh()

    def _display(self, *, was_chosen: bool = False) -> None:
        proposal = self._selected
        left = proposal is not None and proposal.state == "pending" and self.mesh.proposals.agent_has_left(proposal)
        is_open = proposal is not None and proposal.state == "pending" and self.display and self.waiting.is_loaded
        self.steps.follow(self.waiting.together(proposal) if proposal and is_open else (), agent_has_left=left)
        step = self.steps.rows.selected if self.steps.has_steps else None
        is_undone = proposal is not None and proposal.id in self.decided.undone
        shown = proposal and (
            proposal.id,
            proposal.state,
            left,
            is_undone,
            step and (step, self.steps.plan and self.steps.plan.id),
        )
        if shown == self._shown:
            return
        # If showing it fails, the pane may still hold the last proposal, and no key may then decide this one.
        self._shown = ()
        self.sight.start(CHOSEN_SECONDS if was_chosen else ARRIVED_SECONDS)
        self.query_one("#proposal-details").set_class(step is not None, "-plan")
        self.detail.show(
            self.steps.proposal_of(step) if step else proposal, agent_has_left=left, step=step, is_undone=is_undone
        )
        self._shown = shown
        self.refresh_bindings()
        self._show_run(is_new=True)

    def _in_view(self) -> list[Hashable]:
        return [self._shown] if self._shown and self.detail.sheet.lines_in_view else []

    def _show_run(self, *, is_new: bool) -> None:
        proposal, history = self.detail.proposal, self.mesh.history
        run_id = (proposal and proposal.run_id) or ""
        stamp = history.stamp(run_id) if run_id else None
        is_same_run = self._record is not None and self._record.id == run_id
        if not (stamp and stamp.size > LARGE_RECORD_BYTES):
            self.workers.cancel_group(self, "record")
            self._large_record, record = None, None
            with suppress(UnknownNameError):
                record = history.record(run_id) if run_id else None
            self._take_record(record, is_new=is_new)
            return
        if not is_same_run:
            self._record = None
            for pane in (self.snippet, self.done):
                pane.clear()
        elif is_new and self._record:
            self._show_snippet()
            self.detail.show_result(self._record)

        async def read() -> None:
            # One long piece of work at a time, with the queue first.
            while not self.waiting.is_loaded:
                await asyncio.sleep(FIRST_DRAW_SECONDS)
            await asyncio.sleep(FIRST_DRAW_SECONDS)
            self._take_record(await history.stored_record(run_id), is_new=False)
            self.refresh_bindings()

        if self._large_record != (run_id, stamp):
            self._large_record = (run_id, stamp)
            self.attempt(read, group="record")

    def _take_record(self, record: RunRecord | None, *, is_new: bool) -> None:
        is_new |= self._record is None
        self._record = record
        self.snippet.display = self.done.display = record is not None
        if record:
            self.done.show(record)
            self.detail.show_result(record)
        if is_new:
            self._show_snippet()

    def _show_snippet(self) -> None:
        if self._record and (proposal := self.detail.proposal):
            self.snippet.show(self._record.request.code, proposal.request.line)
