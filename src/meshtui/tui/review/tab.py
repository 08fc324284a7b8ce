"""The Review tab's keys, with which a person decides the writes that agents ask for."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from textual.binding import Binding

from meshtui.approvals.decision import Decision
from meshtui.approvals.offer import Kind
from meshtui.text import count
from meshtui.trust.plan import Choice, Plan, Step
from meshtui.trust.proposal import Proposal
from meshtui.tui.connected import stylesheet
from meshtui.tui.requests import ConnectAgent, OpenCode, TabRequest
from meshtui.tui.review import desk
from meshtui.tui.review.describing import outcome_of_plan, subject
from meshtui.tui.review.details import CONNECT
from meshtui.tui.review.dialogs import DecideTogether, EditableArguments, EditArguments
from meshtui.tui.review.offers import OfferDialog
from meshtui.tui.review.plan import NEXT, PLAN_SECONDS
from meshtui.tui.review.undo import UndoDialog
from meshtui.tui.widgets.dialogs import Prompt
from meshtui.values import JsonObject

_UNDO_RUN = Binding("U", "undo_run", "Undo run", id="review.undo_run", tooltip="Undo all of this run's writes")
_OFFERS: dict[str, Kind] = {"grant": "grant", "always_allow": "allow", "mark_read": "read"}
_DECISIONS = ("approve", "edit", "reject", "together", "skip", *_OFFERS)


class ReviewTab(desk.Desk):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("P", "approve_plan", "Approve plan", id="review.plan", tooltip="Approve every step of the plan"),
        Binding("a", "approve", "Approve", id="review.approve", tooltip="Approve the proposal"),
        Binding("s", "skip", "Skip", id="review.skip", tooltip="Leave this write out, and let its run go on"),
        Binding("e", "edit", "Edit", id="review.edit", tooltip="Edit the arguments"),
        Binding("r", "reject", "Reject", id="review.reject", tooltip="Reject the proposal, with a reason"),
        # This has priority, because a list takes g for Home.
        Binding("g", "grant", "Grant", id="review.grant", tooltip="Allow such calls for a while", priority=True),
        NEXT,
        Binding("x", "grants", "Grants", id="review.grants", tooltip="Go to the live grants, to revoke one"),
        Binding("u", "undo_write", "Undo", id="review.undo", tooltip="Undo this write"),
        _UNDO_RUN,
        Binding("t", "together", "Together", id="review.together", tooltip="Decide all of this run's proposals"),
        Binding("A", "always_allow", "Always allow", id="review.allow", tooltip="Allow such calls, by a rule"),
        Binding("R", "mark_read", "Is a read", id="review.read", tooltip="Treat such calls as reads, by a rule"),
        Binding("o", "open", "Open code", id="review.open", tooltip="Open the snippet in the editor"),
        Binding("m", "app.choose_mode", "Mode", id="review.mode", tooltip="Change the mode for agents' writes"),
        CONNECT,
        Binding("space", "page(1)", "Read on", id="review.down", tooltip="Scroll the proposal down", show=False),
        Binding("b", "page(-1)", "Read back", id="review.up", tooltip="Scroll the proposal up", show=False),
    ]

    async def receive(self, request: TabRequest) -> None:
        if isinstance(request, ConnectAgent):
            self.action_connect()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        proposal = self.detail.proposal
        if action == "open":
            return self._record is not None
        if action == "grants":
            return self.grants.display and not self.grants.has_focus_within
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
        if self.steps.choices:
            # Deciding a write by itself would pass over the skips and edits that were made in its plan.
            return action == "reject"
        if action == "together":
            return len(self.waiting.together(proposal)) > 1
        if action == "skip":
            return not proposal.is_note
        return action not in _OFFERS or self.mesh.offers.is_possible(_OFFERS[action], proposal)

    def action_approve_plan(self) -> None:
        async def approve(plan: Plan, waiting: set[str]) -> None:
            steps = self.steps.rows.items
            try:
                decision = await self.mesh.plans.approve(plan.id)
                self.steps.forget_choices(plan.run_id, steps[: decision.plan.spent])
            finally:
                self.waiting.deciding -= {key for key in waiting if self._is_pending(key)}
            went_well = decision.run.status == "completed" and not decision.difference
            self._follow_queue()
            self._follow_history()
            text = outcome_of_plan(decision)
            if self.mesh.undo.is_possible(plan.run_id):
                text += f" {self.workbench.keys_for(_UNDO_RUN)} undoes it."
            self.app.notify(text, severity="information" if went_well else "warning")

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
        sheet = self.detail.sheet
        if not sheet.is_preparing and not sheet.next_hunk() and self.steps.has_steps:
            self.steps.rows.action_step(1)

    def action_undo_write(self) -> None:
        self.app.push_screen(UndoDialog(self._undoable(whole_run=False)))

    def action_undo_run(self) -> None:
        self.app.push_screen(UndoDialog(self._undoable(whole_run=True)))

    def action_grant(self) -> None:
        self._offer("grant")

    def action_always_allow(self) -> None:
        self._offer("allow")

    def action_mark_read(self) -> None:
        self._offer("read")

    def _offer(self, kind: Kind) -> None:
        async def offer(proposal: Proposal) -> None:
            if chosen := await self.app.push_screen_wait(OfferDialog(await self.mesh.offers.make(kind, proposal))):
                self._decide([proposal, *chosen.others], lambda: self.mesh.offers.accept(chosen))

        self._ask(offer)

    def action_grants(self) -> None:
        self.screen.set_focus(self.grants.rows)

    def action_together(self) -> None:
        async def decide(proposal: Proposal) -> None:
            proposals = self.waiting.together(proposal)
            dialog = DecideTogether(
                proposals, self.mesh.mask, agent_has_left=self.detail.agent_has_left, patience=desk.CHOSEN_SECONDS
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

    def action_connect(self) -> None:
        from meshtui.tui.review.connecting import connect_agent

        if not self._is_asking:
            self._open_dialog(lambda: connect_agent(self))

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

    def _undoable(self, *, whole_run: bool) -> str:
        proposal = self._selected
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
            self._open_dialog(lambda: work(proposal, plan, step))
