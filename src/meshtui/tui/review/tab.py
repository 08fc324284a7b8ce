"""The Review tab: a person decides the writes that agents ask for."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from meshtui.approvals.decision import Decision
from meshtui.errors import UnknownNameError
from meshtui.events import ProposalsChanged, RunChanged, StoreChanged
from meshtui.runs.records import RunRecord
from meshtui.text import count
from meshtui.trust.plan import Choice, Plan, Step
from meshtui.trust.proposal import Proposal
from meshtui.tui.connected import stylesheet
from meshtui.tui.requests import OpenCode
from meshtui.tui.review.describing import outcome_of, outcome_of_plan, subject
from meshtui.tui.review.details import DonePane, ProposalPane, SnippetPane
from meshtui.tui.review.dialogs import DecideTogether, EditableArguments, EditArguments
from meshtui.tui.review.lists import Decided, ProposalList, Waiting
from meshtui.tui.review.plan import PLAN_SECONDS, PlanPane
from meshtui.tui.review.sight import Sight
from meshtui.tui.review.undo import UndoDialog
from meshtui.tui.tab import Tab
from meshtui.tui.widgets.dialogs import Confirm, Prompt
from meshtui.tui.widgets.rows import Rows
from meshtui.values import JsonObject

CHOSEN_SECONDS = 0.15
"""How long a proposal that the person moved to must have been in view before a key decides it."""
ARRIVED_SECONDS = 0.7
"""The wait for a proposal that appeared by itself. It is longer than the delay before a held key repeats."""
_DECISIONS = ("approve", "edit", "reject", "always_allow", "together", "skip")


class ReviewTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("P", "approve_plan", "Approve plan", id="review.plan", tooltip="Approve every step of the plan"),
        Binding("a", "approve", "Approve", id="review.approve", tooltip="Approve the proposal"),
        Binding("s", "skip", "Skip", id="review.skip", tooltip="Leave this write out, and let its run go on"),
        Binding("e", "edit", "Edit", id="review.edit", tooltip="Edit the arguments"),
        Binding("r", "reject", "Reject", id="review.reject", tooltip="Reject the proposal, with a reason"),
        Binding("n", "next_change", "Next", id="review.next", tooltip="Show the next hunk, or the next step"),
        Binding("u", "undo_write", "Undo", id="review.undo", tooltip="Undo this write"),
        Binding("U", "undo_run", "Undo run", id="review.undo_run", tooltip="Undo all of this run's writes"),
        Binding("t", "together", "Together", id="review.together", tooltip="Decide all of this run's proposals"),
        Binding(
            "A", "always_allow", "Always allow", id="review.allow", tooltip="Approve, and stop asking for this tool"
        ),
        Binding("o", "open", "Open code", id="review.open", tooltip="Open the snippet in the editor"),
        Binding("m", "app.choose_mode", "Mode", id="review.mode", tooltip="Change the mode for agents' writes"),
        Binding("space", "page(1)", "Read on", id="review.down", tooltip="Scroll the proposal down", show=False),
        Binding("b", "page(-1)", "Read back", id="review.up", tooltip="Scroll the proposal up", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.waiting, self.decided = Waiting(), Decided()
        self.detail, self.snippet, self.done = ProposalPane(), SnippetPane(), DonePane()
        self.steps = PlanPane(lambda: self.screen.set_focus(self.waiting.rows))
        self._source: ProposalList = self.waiting
        self._shown: Hashable = ()
        self._record: RunRecord | None = None
        self._is_asking = False

    def compose(self) -> ComposeResult:
        # In this order, Tab leads from the queue to its proposal without passing through the history.
        yield self.waiting
        yield Vertical(self.steps, self.detail, self.snippet, self.done, id="proposal-details")
        yield self.decided

    def on_mount(self) -> None:
        self.sight = Sight(self.detail.sheet, self._in_view, lambda: self.sight.stop())
        self.refresh_on(self._follow_queue, ProposalsChanged, StoreChanged, every=0.01)
        self.refresh_on(self._follow_history, ProposalsChanged, StoreChanged, RunChanged, every=0.25)
        self.set_interval(1, self._tick)

    def enter(self) -> None:
        if not self.region.area:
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

    def on_plan_pane_changed(self) -> None:
        if self.steps.waiting:
            self.waiting.planned[self.steps.waiting[0].id] = len(self.steps.rows.items)
            self.waiting.rows.refresh()
        self._display()
        self.refresh_bindings()

    def on_input_changed(self) -> None:
        self._display()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        proposal = self.detail.proposal
        if action == "open":
            return self._record is not None
        if action == "approve_plan":
            return self.steps.approvable is not None
        if action == "next_change":
            return self.steps.has_steps or bool(self.detail.sheet.hunks[1])
        if action in ("undo_write", "undo_run"):
            return bool(key := self._undoable(whole_run=action == "undo_run")) and self.mesh.undo.is_possible(key)
        if action not in _DECISIONS:
            return True
        if self._planned_step and action in ("skip", "edit", "reject"):
            return True
        if proposal is None or proposal.state != "pending" or not self._is_waiting(proposal):
            return False
        if action == "together":
            return len(self.waiting.together(proposal)) > 1
        if action == "skip":
            return not proposal.is_note
        return action != "always_allow" or (proposal.edited is None and self.mesh.proposals.can_always_allow(proposal))

    def action_approve_plan(self) -> None:
        async def approve(plan: Plan, waiting: set[str]) -> None:
            try:
                decision = await self.mesh.plans.approve(plan.id)
            finally:
                self.waiting.deciding -= {key for key in waiting if self._is_pending(key)}
            went_well = decision.run.status == "completed" and not decision.difference
            self.app.notify(outcome_of_plan(decision), severity="information" if went_well else "warning")

        self._display()
        plan, sight = self.steps.approvable, self.steps.sight
        if self._is_asking or plan is None:
            return
        if self.screen.maximized not in (None, self.steps):
            self.screen.minimize()
            sight.start(PLAN_SECONDS)
        if plan.id in sight.seen and sight.is_uncovered:
            self.waiting.deciding |= set(plan.waiting)
            sight.start(PLAN_SECONDS)
            self.attempt(lambda: approve(plan, set(plan.waiting)))
        else:
            self._too_soon(sight, "plan")

    def action_approve(self) -> None:
        async def approve(proposal: Proposal) -> list[Decision]:
            return [await self.mesh.proposals.approve(proposal.id, proposal.edited)]

        if (proposal := self._decidable()) and self._is_waiting(proposal):
            self._decide([proposal], lambda: approve(proposal))

    def action_skip(self) -> None:
        async def reason_to_skip(proposal: Proposal) -> str | None:
            hint = "The snippet gets None and goes on. The agent is told your reason, which may be empty."
            return await self.app.push_screen_wait(Prompt(self.mesh.mask(f"Skip {subject(proposal)}"), hint=hint))

        async def skip(proposal: Proposal) -> None:
            if (reason := await reason_to_skip(proposal)) is not None:
                self._decide([proposal], lambda: self.mesh.proposals.skip([proposal.id], reason))

        async def toggle(proposal: Proposal, plan: Plan, step: Step) -> None:
            reason = await reason_to_skip(proposal) if step.skip is None else None
            if reason is not None or step.skip is not None:
                self._choose(plan, self.mesh.plans.with_skip(self.steps.choices, step, reason))

        self._change_plan(toggle) if self._planned_step else self._ask(skip)

    def action_edit(self) -> None:
        async def edited(
            proposal: Proposal, check: Callable[[JsonObject], object], step: int | None = None
        ) -> tuple[EditArguments, JsonObject | None]:
            editable = await asyncio.to_thread(EditableArguments, proposal, self.mesh.mask)
            dialog = EditArguments(proposal, editable, self.mesh.mask, check, step=step)
            return dialog, await self.app.push_screen_wait(dialog)

        async def edit(proposal: Proposal) -> None:
            async def approve() -> list[Decision]:
                decision = await self.mesh.proposals.approve(proposal.id, arguments)
                dialog.drop_drafts()
                return [decision]

            dialog, arguments = await edited(proposal, partial(self.mesh.proposals.check_edit, proposal))
            if arguments is not None:
                self._decide([proposal], approve)

        async def edit_step(proposal: Proposal, plan: Plan, step: Step) -> None:
            _, arguments = await edited(proposal, partial(self.mesh.plans.check_edit, plan, proposal), step.number)
            if arguments is not None:
                self._choose(plan, self.mesh.plans.with_edit(self.steps.choices, plan, step, arguments))

        self._change_plan(edit_step) if self._planned_step else self._ask(edit)

    def action_reject(self) -> None:
        # A later step is no proposal yet, so rejecting it means stopping its run where it waits.
        self._ask(
            lambda proposal: self._reject([proposal] if self._is_waiting(proposal) else self.waiting.together(proposal))
        )

    def action_next_change(self) -> None:
        if not self.detail.sheet.next_hunk() and self.steps.has_steps:
            self.steps.rows.action_step(1)

    def action_undo_write(self) -> None:
        self.app.push_screen(UndoDialog(self._undoable(whole_run=False)))

    def action_undo_run(self) -> None:
        self.app.push_screen(UndoDialog(self._undoable(whole_run=True)))

    def action_always_allow(self) -> None:
        async def allow(proposal: Proposal) -> None:
            async def approve() -> list[Decision]:
                return [await self.mesh.proposals.always_allow(proposal.id)]

            text = (
                f"This call is approved, and a rule is written to the config. From then on, every agent's calls of "
                f"{proposal.request.name} run without asking, with any arguments, and are logged."
            )
            if await self.app.push_screen_wait(Confirm("Always allow this tool?", text, "Always allow")):
                self._decide([proposal], approve)

        self._ask(allow)

    def action_together(self) -> None:
        async def decide(proposal: Proposal) -> None:
            proposals = self.waiting.together(proposal)
            dialog = DecideTogether(
                proposals, self.mesh.mask, agent_has_left=self.detail.agent_has_left, patience=CHOSEN_SECONDS
            )
            answer = await self.app.push_screen_wait(dialog)
            if answer == "approve":
                self._decide(proposals, lambda: self.mesh.proposals.approve_together([item.id for item in proposals]))
            elif answer == "reject":
                await self._reject(proposals)

        self._ask(decide)

    def action_open(self) -> None:
        if record := self._record:
            self.app.call_later(self.workbench.send, OpenCode(record.request.code, record.id))

    def action_page(self, pages: int) -> None:
        sheet = self.detail.sheet
        sheet.scroll_relative(y=pages * max(sheet.size.height - 1, 1), animate=False)

    async def _reject(self, proposals: list[Proposal]) -> None:
        what = subject(proposals[0]) if len(proposals) == 1 else count(len(proposals), "write")
        hint = "The agent is told your reason. It may be empty."
        if others := max(self.mesh.proposals.left_waiting(proposals), len(self.steps.rows.items) - len(proposals)):
            hint += (
                f"\n⚠ Unless the snippet catches this, its run ends, and {count(others, 'other write')} "
                "will not be sent. To leave out only this one, press Escape and skip it."
            )
        prompt = Prompt(self.mesh.mask(f"Reject {what}"), hint=hint)
        if (reason := await self.app.push_screen_wait(prompt)) is not None:
            self._decide(
                proposals, lambda: self.mesh.proposals.reject_together([item.id for item in proposals], reason)
            )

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
    def _planned_step(self) -> Step | None:
        """The selected step, where it is one of a plan and not merely a waiting write."""
        step = self.steps.rows.selected
        return step if step and step.identity and self.steps.has_steps else None

    def _is_waiting(self, proposal: Proposal) -> bool:
        return proposal.id in self.waiting.loaded

    def _undoable(self, *, whole_run: bool) -> str:
        """With nothing waiting, the latest decision is meant."""
        proposal = self.detail.proposal or self.decided.rows.selected
        if proposal is None or proposal.is_open:
            return ""
        return (proposal.run_id or "") if whole_run else proposal.id

    def _choose(self, plan: Plan, choices: dict[str, Choice]) -> None:
        if [item.id for item in self.steps.waiting] == plan.waiting:
            self.steps.choose(choices)
            self.refresh_bindings()

    def _change_plan(self, work: Callable[[Proposal, Plan, Step], Awaitable[None]]) -> None:
        """This decides nothing, so it need not wait until the step has been seen."""
        self._display()
        proposal, plan, step = self.detail.proposal, self.steps.plan, self._planned_step
        if proposal and plan and step and not self._is_asking:
            self._open_dialog(lambda _: work(proposal, plan, step), proposal)

    def _ask(self, work: Callable[[Proposal], Awaitable[None]]) -> None:
        if proposal := self._decidable():
            self._open_dialog(work, proposal)

    def _open_dialog(self, work: Callable[[Proposal], Awaitable[None]], proposal: Proposal) -> None:
        async def ask(proposal: Proposal) -> None:
            try:
                await work(proposal)
            finally:
                self._is_asking = False

        self._is_asking = True
        self.attempt(lambda: ask(proposal))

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
        if self.display:
            self.waiting.reload()
            self._display()

    def _follow_history(self) -> None:
        if self.display:
            self.decided.reload()
            self._display()
            self._show_run(is_new=False)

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
        proposal = self._source.rows.selected
        left = proposal is not None and proposal.state == "pending" and self.mesh.proposals.agent_has_left(proposal)
        is_open = proposal is not None and proposal.state == "pending" and self.display and self.waiting.is_loaded
        self.steps.follow(self.waiting.together(proposal) if proposal and is_open else (), agent_has_left=left)
        step = self.steps.rows.selected if self.steps.has_steps else None
        shown = proposal and (
            proposal.id,
            proposal.state,
            left,
            step and (step, self.steps.plan and self.steps.plan.id),
        )
        if shown == self._shown:
            return
        # If showing it fails, the pane may still hold the last proposal, and no key may then decide this one.
        self._shown = ()
        self.sight.start(CHOSEN_SECONDS if was_chosen else ARRIVED_SECONDS)
        self.query_one("#proposal-details").set_class(step is not None, "-plan")
        self.detail.show(self.steps.proposal_of(step) if step else proposal, agent_has_left=left, step=step)
        self._shown = shown
        self.refresh_bindings()
        self._show_run(is_new=True)

    def _in_view(self) -> list[Hashable]:
        return [self._shown] if self._shown and self.detail.sheet.lines_in_view else []

    def _show_run(self, *, is_new: bool) -> None:
        proposal, self._record = self.detail.proposal, None
        if proposal and proposal.run_id:
            with suppress(UnknownNameError):
                self._record = self.mesh.history.record(proposal.run_id)
        self.snippet.display = self.done.display = self._record is not None
        if proposal and self._record:
            self.done.show(self._record)
            if is_new:
                self.snippet.show(self._record.request.code, proposal.request.line)
