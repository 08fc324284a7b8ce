"""The selected run's writes as one list: those that wait, and then all that its rehearsal finds."""

import asyncio
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from meshtui.errors import MeshError
from meshtui.text import count
from meshtui.trust.plan import Choice, Extent, Plan, Step
from meshtui.trust.proposal import Proposal
from meshtui.trust.targets import target_of
from meshtui.tui.review.describing import TAKEOVER
from meshtui.tui.review.sight import Sight
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.diff_lines import counts
from meshtui.tui.widgets.rows import Rows, spread
from meshtui.workspace.masking import MASK

PLAN_SECONDS = 0.7
"""How long a finished plan's totals and warnings must have been in view before a key approves it."""
NEXT = Binding("n", "next_change", "Next", id="review.next", tooltip="Show the next hunk, or the next step")
_STEPS_NAMED = 4


class PlanPane(Pane):
    TITLE = "Plan"
    HELP = (
        "Every write that this run would make, found by letting a copy of it go on. Nothing has been sent. ○ marks a "
        "step that the plan would send, and » one that you have skipped.\n\nApproving the plan lets through only "
        "writes that equal its steps, in their order. At the first difference, you are asked again."
    )

    def __init__(
        self, give_up_focus: Callable[[], object], is_preparing: Callable[[], bool], on_rehearsed: Callable[[], object]
    ) -> None:
        """`give_up_focus` is called when its list is hidden while it has the focus.

        A rehearsal waits while `is_preparing` says that the first write is still being made ready to read.
        `on_rehearsed` is called in the same turn in which the steps change, so that no key can come between the two.
        """
        super().__init__()
        self._give_up_focus = give_up_focus
        self._is_preparing = is_preparing
        self._on_rehearsed = on_rehearsed
        self.rows: Rows[Step] = Rows(lambda step: step.number, self._draw, "")
        self.plan: Plan | None = None
        """What the rows show. It cannot be approved while a newer one is being rehearsed."""
        self.waiting: Sequence[Proposal] = ()
        self.is_rehearsing = False
        self._summary = Static()
        self._choices: dict[str | None, dict[str, Choice]] = {}
        """The person's skips and edits for each run, which last while they look at others."""
        self._problem = ""
        self._agent_has_left = False
        self._name_width = 0
        self.display = False

    @property
    def has_steps(self) -> bool:
        """False for a run with one write, which is shown as that proposal alone."""
        return len(self.rows.items) > 1 or bool(self.plan and self.plan.choices)

    @property
    def choices(self) -> dict[str, Choice]:
        return self._choices.get(self.waiting[0].run_id, {}) if self.waiting else {}

    @property
    def approvable(self) -> Plan | None:
        return self.plan if self.plan and self.plan.step_count and self.has_steps and not self.is_rehearsing else None

    def compose(self) -> ComposeResult:
        yield self._summary
        yield self.rows

    def on_mount(self) -> None:
        self.sight = Sight(self, self._in_view, lambda: self.sight.stop())

    def follow(self, waiting: Sequence[Proposal], *, agent_has_left: bool) -> None:
        """Show the run that these proposals hold, and have it rehearsed. With none, stop any rehearsal."""
        if [item.id for item in waiting] == [item.id for item in self.waiting]:
            if agent_has_left != self._agent_has_left:
                self._agent_has_left = agent_has_left
                self._describe()
            return
        self.waiting, self.plan, self._agent_has_left = waiting, None, agent_has_left
        self.rows.show(())
        self._show_steps([_as_step(number, item) for number, item in enumerate(waiting, 1)])
        self._rehearse()

    def choose(self, choices: dict[str, Choice]) -> None:
        """Take the person's skips and edits, and rehearse again with them."""
        self._choices[self.waiting[0].run_id] = {key: item for key, item in choices.items() if item != Choice()}
        self._show_steps([replace(step, skip=choices.get(step.identity, Choice()).skip) for step in self.rows.items])
        self._rehearse()

    def forget_choices(self, run_id: str, spent: Sequence[Step]) -> None:
        """The skips and edits of later steps are kept, in case the plan has lapsed before them."""
        for step in spent:
            self._choices.get(run_id, {}).pop(step.identity, None)

    def proposal_of(self, step: Step) -> Proposal:
        if self.plan and step.number <= self.plan.step_count:
            shown = self.mesh.plans.shown(self.plan, step.number)
            if step.group == 0:
                # The proposal also says why it is held.
                because = self.waiting[step.number - 1].request.held_because
                return replace(shown, request=replace(shown.request, held_because=because))
            return shown
        return self.waiting[step.number - 1]

    def _rehearse(self) -> None:
        def report(found: int) -> None:
            self.border_subtitle = Content.styled(
                f"◌ rehearsing{f', {found:,} so far' if found else ''}…", "$text-primary"
            )

        async def rehearse(run_id: str) -> None:
            while self._is_preparing():
                await asyncio.sleep(0.05)
            try:
                plan = await self.mesh.plans.make(run_id, self.choices, report)
                steps = self.mesh.plans.steps(plan)
            except MeshError as error:
                self.plan, self._problem = None, f"There is no plan: {error}"
                steps = []
            else:
                self.plan = plan
            self.is_rehearsing = False
            self._show_steps(steps or [_as_step(number, item) for number, item in enumerate(self.waiting, 1)])
            self._describe()
            self._on_rehearsed()

        self.workers.cancel_group(self, "rehearsal")
        run_id = self.waiting[0].run_id if self.waiting else None
        self.is_rehearsing = bool(run_id) and (len(self.waiting) > 1 or self.mesh.config.current.policy.rehearse)
        self._problem = ""
        self._describe()
        if run_id and self.is_rehearsing:
            report(0)
            self.attempt(lambda: rehearse(run_id), group="rehearsal")

    def _show_steps(self, steps: Sequence[Step]) -> None:
        self._name_width = min(max((len(step.name) for step in steps), default=0), 24)
        self.rows.show(steps)

    def _describe(self) -> None:
        """Say all that the person must have seen before they approve, and begin the wait for that again."""
        steps, plan = self.rows.items, self.plan
        # One write needs no list, but the person should still hear that more may follow it.
        had_focus = self.has_focus_within
        self.display = self.has_steps or bool(plan and plan.stopped and plan.step_count)
        self.rows.display = self.has_steps
        if had_focus and not self.has_steps:
            self._give_up_focus()
        self.sight.start(PLAN_SECONDS) if self.approvable else self.sight.stop()
        if not self.display:
            return
        first, sent = self.waiting[0], [step for step in steps if step.skip is None]
        agent = self.line(first.agent, limit=20).plain
        self.border_title = Content(f"{agent} {'plans' if plan else 'asks for'} {count(len(steps), 'write')}")
        if not self.is_rehearsing:
            # A narrow footer has no room for this key. It comes last, so that it is cut before any of the totals.
            key = Content.assemble((self.workbench.keys_for(NEXT), "bold $text-accent"), " Next")
            self.border_subtitle = Content(" · ").join([*_totals(steps), *([key] if self.has_steps else ())])
        lost = len(self.choices.keys() - {step.identity for step in steps}) if plan and not self.is_rehearsing else 0
        warnings = [
            f"{lost:,} of your skips and edits no longer {'fits' if lost == 1 else 'fit'} a step." if lost else "",
            TAKEOVER if self._agent_has_left and self.has_steps else "",
            _about("A large removal", [step for step in sent if step.extent and step.extent.is_large_removal]),
            _about(
                "Changed since it was proposed, so it cannot be sent", [step for step in sent if step.note == "stale"]
            ),
            _about(f"{MASK} is written as plain text", [step for step in sent if step.note == "mask"]),
            _about("The change cannot be shown", [step for step in sent if step.note == "unknown"]),
            f"More may follow. {plan.stopped}" if plan and plan.stopped else self._problem,
        ]
        why = [Content.assemble(("Why  ", "$text-muted"), self.line(first.request.reason, "italic", 160))]
        lines = [self.line(f"⚠ {text}", "$text-warning", 240) for text in warnings if text]
        self._summary.display = bool(lines or first.request.reason)
        self._summary.update(Content("\n").join([*(why if first.request.reason and self.has_steps else ()), *lines]))

    def _in_view(self) -> list[Hashable]:
        return [self.approvable.id] if self.approvable and self.rows.size.height else []

    def _draw(self, step: Step, width: int) -> Content:
        is_skipped = step.skip is not None
        sign = (
            ("» ", "$text-muted")
            if is_skipped
            else ("○ ", "$text-warning")
            if step.identity
            else ("● ", "$text-warning")
        )
        style = "strike $text-muted" if is_skipped else ""
        number = (f"{step.number:>{len(str(len(self.rows.items)))}} ", "$text-muted")
        right = _remarks(step)
        name = self.line(step.name if width >= 60 else step.name.partition(".")[2], style, 24)
        name = name.pad_right(self._name_width - name.cell_length) if width >= 60 else name
        start = Content.assemble(sign, number, name, " ")
        room, target = width - start.cell_length - right.cell_length - 1, self.line(step.target).plain
        # The end of a path says more than its start.
        if "/" in target and " " not in target and len(target) > room > 1:
            end = target[1 - room :]
            target = f"…{end[max(end.find('/'), 0) :]}"
        return spread(Content.assemble(start, (target, style or "$text-primary")), right, width)


def _as_step(number: int, proposal: Proposal) -> Step:
    """A waiting write, until there is a plan."""
    return Step(number, 0, "", proposal.id, proposal.request.name, target_of(proposal.arguments))


def _remarks(step: Step) -> Content:
    extent = step.extent
    if step.skip is not None:
        return Content.styled("skipped", "$text-muted")
    words = [("edited", "$text-primary")] if step.is_edited else []
    if extent and extent.is_large_removal:
        words.append((f"⚠ removes {extent.removed - extent.added:,}", "$text-warning"))
    if step.note:
        words.append((step.note, "$text-muted") if step.note == "new" else (f"⚠ {step.note}", "$text-warning"))
    return Content(" ").join([*(Content.styled(*word) for word in words), *([counts(extent)] if extent else ())])


def _totals(steps: Sequence[Step]) -> list[Content]:
    changed = {step: step.extent for step in steps if step.extent and step.skip is None}
    skipped = sum(step.skip is not None for step in steps)
    parts = [Content(f"{skipped:,} skipped")] if skipped else []
    if changed:
        total = Extent(sum(item.added for item in changed.values()), sum(item.removed for item in changed.values()))
        parts += [Content(f"{len({step.target for step in changed}):,} changed"), counts(total)]
    return parts


def _about(text: str, steps: Sequence[Step]) -> str:
    numbers = ", ".join(str(step.number) for step in steps[:_STEPS_NAMED])
    more = f" and {len(steps) - _STEPS_NAMED:,} more" if len(steps) > _STEPS_NAMED else ""
    return f"{text}: step{'s' * (len(steps) > 1)} {numbers}{more}." if steps else ""
