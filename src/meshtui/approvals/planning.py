"""What a person does with a plan: ask for one, skip or edit its steps, and approve it."""

import time
from collections.abc import Callable, Collection, Mapping

from msgspec import Struct
from msgspec.structs import replace

from meshtui.approvals.answers import accepting_anything
from meshtui.approvals.decision import PlanDecision
from meshtui.approvals.rehearsing import Rehearsals
from meshtui.approvals.review import Review
from meshtui.approvals.waiting import OutcomeWaiter
from meshtui.errors import ConflictError, UsageError
from meshtui.runs.runner import Runner
from meshtui.runs.store import RunStore
from meshtui.runs.takeover import Takeover
from meshtui.trust.identity import PERSON
from meshtui.trust.plan import Choice, Plan, Step
from meshtui.trust.plans import PlanStore
from meshtui.trust.proposal import Proposal, State
from meshtui.trust.proposals import ProposalStore
from meshtui.trust.stand_ins import renamed
from meshtui.values import JsonObject, compact, digest
from meshtui.workspace.state import StateStore

OWNER_SECONDS = 10
"""How long a run's owner may take to begin a rehearsal."""
_POLL_SECONDS = 0.02

OnProgress = Callable[[int], object]
"""Told now and then how many steps have been found."""


class Planner(Struct, frozen=True):
    """Its methods raise ConflictError for a plan that is void, or for a run in which nothing waits."""

    _plans: PlanStore
    _rehearsals: Rehearsals
    _review: Review
    _proposals: ProposalStore
    _runner: Runner
    _runs: RunStore
    _takeover: Takeover
    _waiter: OutcomeWaiter
    _store: StateStore

    async def make(
        self, run_id: str, choices: Mapping[str, Choice] | None = None, on_progress: OnProgress = lambda steps: None
    ) -> Plan:
        """Have a held run rehearsed. Cancelling this stops the rehearsal."""
        waiting = await self._settled(run_id)
        plan_id = await self._store.write(lambda: self._plans.add(run_id, waiting, dict(choices or {})))
        try:
            return await self._rehearsed(plan_id, on_progress)
        except BaseException:
            self._store.defer(lambda: self._plans.fail(plan_id, "Its rehearsal was cancelled."))
            self._rehearsals.follow_requests()
            raise

    def get(self, plan_id: str) -> Plan:
        return self._plans.get(plan_id)

    def get_open(self, plan_id: str) -> Plan:
        """A plan that can still be approved."""
        return self._require_open(self.get(plan_id))

    def steps(self, plan: Plan) -> list[Step]:
        return self._plans.steps(plan.id)

    def shown(self, plan: Plan, number: int) -> Proposal:
        """A step as the proposal that it would become, with labels for its stand-ins."""
        for write in self._plans.writes(plan.id, number, number):
            write, agent = write.filled(plan.labels), self._runs.agent_of(plan.run_id)
            state: State = "pending" if write.step.skip is None else "skipped"
            return Proposal(
                write.step.proposal_id,
                state,
                plan.run_id,
                agent,
                write.request,
                time.time(),
                plan.expires_at,
                outcome=write.step.skip,
                edited=write.edited,
                plan_id=plan.id,
            )
        self.get_open(plan.id)
        raise _no_step(plan, number)

    def check_edit(self, plan: Plan, shown: Proposal, arguments: JsonObject) -> None:
        """Raises ArgumentError. Values that hold stand-ins are checked once they are real."""
        labels = plan.labels.values()
        keys = [key for key, value in arguments.items() if any(label in compact(value) for label in labels)]
        definition = accepting_anything(shown.request.as_tool, keys).definition
        self._review.check_edit(replace(shown, request=replace(shown.request, definition=definition)), arguments)

    def with_skip(self, choices: Mapping[str, Choice], step: Step, reason: str | None) -> dict[str, Choice]:
        """The choices for a new plan in which this step is skipped, or with None is no longer skipped."""
        return {**choices, step.identity: replace(choices.get(step.identity, Choice()), skip=reason)}

    def with_edit(
        self, choices: Mapping[str, Choice], plan: Plan, step: Step, arguments: JsonObject
    ) -> dict[str, Choice]:
        """The choices for a new plan in which this step is sent with these arguments."""
        shown, steps = self.shown(plan, step.number), self.steps(plan)
        self.check_edit(plan, shown, arguments)
        names = {item.label: item.lasting_name(steps[item.step - 1].identity) for item in plan.stand_ins.values()}
        edited = None if digest(arguments) == digest(shown.request.arguments) else renamed(arguments, names)
        return {**choices, step.identity: Choice(edited=edited)}

    async def approve(self, plan_id: str, skip: Collection[int] = ()) -> PlanDecision:
        """Returns when the run has ended, or waits for a person again.

        With steps to skip, the run is rehearsed again, and that plan is approved if no other step has changed.
        """
        plan = await self._store.retry(lambda: self.get_open(plan_id))
        if skip:
            plan = await self._without(plan, skip)
        if not plan.step_count:
            raise ConflictError(f"{plan.id} has no step that a plan can approve. {plan.stopped}")
        await self._store.retry(lambda: self._admit(plan))
        await self._store.write(lambda: self._decide(plan), durable=True)
        return await self._waiter.wait_for_plan(plan)

    def _decide(self, plan: Plan) -> None:
        if not self._plans.approve(plan, PERSON.actor):
            raise ConflictError(f"{plan.id} is void: it, or one of its waiting writes, has been decided meanwhile.")

    def _admit(self, plan: Plan) -> None:
        self._takeover.sweep()
        self.get_open(plan.id)
        for write in self._plans.writes(plan.id, 1, len(plan.waiting)):
            state: State = "approved" if write.step.skip is None else "skipped"
            self._review.check(self._proposals.get(write.step.proposal_id), state, write.edited)

    def _require_open(self, plan: Plan) -> Plan:
        if plan.state in ("approved", "lapsed"):
            raise ConflictError(f"{plan.id} is void: it was already approved by {plan.decided_by}.")
        if plan.state != "ready":
            raise ConflictError(f"{plan.id} is void. {plan.outcome or 'Its rehearsal has not ended.'}")
        states = self._proposals.states_of_run(plan.run_id)
        for key in plan.waiting:
            if states.get(key) != "pending":
                raise ConflictError(
                    f"{plan.id} is void: {key}, which waited when it was made, is {states.get(key, 'gone')}."
                )
        return plan

    async def _without(self, plan: Plan, numbers: Collection[int]) -> Plan:
        steps, choices = self.steps(plan), plan.choices
        for number in numbers:
            if not 1 <= number <= len(steps):
                raise _no_step(plan, number)
            choices = self.with_skip(choices, steps[number - 1], "")
        again = await self.make(plan.run_id, choices)
        if again.waiting != plan.waiting or self._sent_by(again, ()) != self._sent_by(plan, numbers):
            raise ConflictError(
                f"Nothing was approved: with that skip, other steps of {plan.id} change. "
                f"See the new plan with `meshtui plan {again.id}`."
            )
        return again

    def _sent_by(self, plan: Plan, skipped: Collection[int]) -> list[str]:
        """All that the person has seen of the steps that would be sent, in their order."""
        writes = (write.filled(plan.labels) for write in self._plans.writes(plan.id, 1, plan.step_count))
        return [
            digest(
                [
                    write.step.number,
                    write.step.group,
                    write.step.identity,
                    write.arguments,
                    write.request.definition,
                    write.request.launch_digest,
                    write.request.uploads,
                    write.request.preview and write.request.preview.replaced(write.arguments),
                ]
            )
            for write in writes
            if write.step.skip is None and write.step.number not in skipped
        ]

    async def _settled(self, run_id: str) -> list[str]:
        """The ids of the run's waiting proposals, once it is held by those alone."""

        def look() -> list[str] | None:
            self._takeover.sweep()
            status, owner = self._runs.standing(run_id)
            if not (waiting := self._proposals.waiting_in(run_id)):
                raise ConflictError(f"No write of {run_id} waits for a decision. The run is {status}.")
            if is_ownerless := self._takeover.is_ownerless(run_id):
                self._review.check_takeover(self._proposals.get(waiting[0]), needs_server=True)
            if status == "pending" and run_id not in self._runs.with_decisions(owner):
                return waiting
            if is_ownerless:
                raise ConflictError(
                    f"{run_id} has a decision that nobody has carried out. Decide {waiting[0]} by itself."
                )
            return None

        while (waiting := await self._store.retry(look)) is None:
            await self._runner.next_change()
        return waiting

    async def _rehearsed(self, plan_id: str, on_progress: OnProgress) -> Plan:
        deadline = time.monotonic() + OWNER_SECONDS

        def look() -> Plan:
            plan = self.get(plan_id)
            if plan.state in ("requested", "rehearsing"):
                if self._proposals.waiting_in(plan.run_id) != plan.waiting:
                    raise ConflictError(f"One of the writes of {plan.run_id} was decided meanwhile.")
                if self._takeover.is_mine(plan.run_id):
                    self._rehearsals.start(plan_id)
                elif self._takeover.is_ownerless(plan.run_id):
                    self._review.check_takeover(self._proposals.get(plan.waiting[0]), needs_server=True)
                    self._rehearsals.start(plan_id)
                elif plan.state == "requested" and time.monotonic() > deadline:
                    raise ConflictError(
                        f"The run's owner has not begun to rehearse it: {self._takeover.describe_owner(plan.run_id)}"
                    )
            return plan

        told = None
        while (plan := await self._store.retry(look)).state in ("requested", "rehearsing"):
            if plan.step_count != told:
                on_progress(told := plan.step_count)
            # A look at a large plan costs more, and its rehearsal takes long enough to be looked at less often.
            await self._rehearsals.wait(plan_id, _POLL_SECONDS * (1 + len(plan.waiting) / 200))
        if plan.state == "failed":
            raise ConflictError(f"{plan.run_id} could not be rehearsed. {plan.outcome}")
        return plan


def _no_step(plan: Plan, number: int) -> UsageError:
    return UsageError(f"{plan.id} has no step {number}. Its steps are 1 to {plan.step_count}.")
