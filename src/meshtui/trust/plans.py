"""The plans in the state database, and how an approved one is spent, a group of steps at a time."""

import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from meshtui.errors import UnknownNameError
from meshtui.trust.audit import Audit
from meshtui.trust.identity import SYSTEM_ACTOR
from meshtui.trust.matching import MismatchError, match_group
from meshtui.trust.plan import (
    PLAN_PREFIX,
    Choice,
    Plan,
    PlannedWrite,
    Step,
    decode_plan,
    decode_step,
    decode_write,
    encode_choices,
    encode_stand_ins,
    encode_step,
)
from meshtui.trust.preview import encode_preview
from meshtui.trust.proposal import Proposal, Request, encode_request
from meshtui.trust.proposals import ProposalStore
from meshtui.trust.stand_ins import StandIn
from meshtui.values import JsonObject
from meshtui.workspace.masking import Masker
from meshtui.workspace.state import StateStore

PLANS_KEPT_PER_RUN = 5
StepRow = tuple[str, int, str, str | None, str | None, str]


class _Place(NamedTuple):
    number: int
    group: int
    proposal_id: str


class PlanStore:
    """The methods that write are called inside a transaction of the store."""

    def __init__(self, store: StateStore, proposals: ProposalStore, audit: Audit, mask: Masker) -> None:
        self._store = store
        self._proposals = proposals
        self._audit = audit
        self._mask = mask

    def get(self, plan_id: str) -> Plan:
        for plan in self._store.decoded(decode_plan, "SELECT * FROM plans WHERE id = ?", plan_id):
            return plan
        raise UnknownNameError(f"No plan has the id {plan_id}. Make one with `meshtui plan RUN_ID`.")

    def steps(self, plan_id: str) -> list[Step]:
        query = "SELECT number, step FROM plan_steps WHERE plan_id = ? ORDER BY number"
        return self._store.decoded(decode_step, query, plan_id)

    def writes(self, plan_id: str, first: int, last: int) -> list[PlannedWrite]:
        query = "SELECT * FROM plan_steps WHERE plan_id = ? AND number BETWEEN ? AND ? ORDER BY number"
        return self._store.decoded(decode_write, query, plan_id, first, last)

    def decided_for(self, run_id: str) -> Plan | None:
        """The plan that was last approved for a run. From then on, all of that run's writes are held."""
        query = "SELECT * FROM plans WHERE run_id = ? AND state IN ('approved', 'lapsed') ORDER BY number DESC LIMIT 1"
        return next(iter(self._store.decoded(decode_plan, query, run_id)), None)

    def wanted_from(self, owner: str) -> list[str]:
        """The ids of the plans of this owner's runs that somebody is waiting for."""
        query = (
            "SELECT plans.id FROM plans JOIN runs ON runs.id = run_id"
            " WHERE state IN ('requested', 'rehearsing') AND owner = ?"
        )
        return [row[0] for row in self._store.rows(query, owner)]

    def add(self, run_id: str, waiting: Sequence[str], choices: dict[str, Choice]) -> str:
        plan_id = f"{PLAN_PREFIX}{secrets.token_hex(5)}"
        self._store.execute(
            "UPDATE plans SET state = 'failed', outcome = 'Newer plans have taken its place.' WHERE number IN"
            " (SELECT number FROM plans WHERE run_id = ? AND state = 'ready' ORDER BY number DESC LIMIT -1 OFFSET ?)",
            *(run_id, PLANS_KEPT_PER_RUN - 1),
        )
        self._store.put(
            "plans",
            id=plan_id,
            run_id=run_id,
            state="requested",
            expires_at=self._store.value(
                "SELECT coalesce(min(expires_at), 0) FROM proposals WHERE run_id = ? AND state = 'pending'", run_id
            ),
            waiting=json.dumps(waiting),
            choices=encode_choices(choices),
        )
        return plan_id

    def report_progress(self, plan_id: str, steps: int) -> None:
        query = "UPDATE plans SET state = 'rehearsing', step_count = ? WHERE id = ? AND state IN (?, ?)"
        self._store.execute(query, steps, plan_id, "requested", "rehearsing")

    def complete(
        self, plan_id: str, rows: Sequence[StepRow], stand_ins: dict[str, StandIn], stopped: str | None
    ) -> None:
        """Store a rehearsal's result, once. A plan never changes after it could have been seen."""
        if self._store.execute(
            "UPDATE plans SET state = 'ready', step_count = ?, stand_ins = ?, stopped = ?"
            " WHERE id = ? AND state IN ('requested', 'rehearsing')",
            *(len(rows), encode_stand_ins(stand_ins), stopped and self._storable(stopped), plan_id),
        ):
            self._store.execute_many("INSERT INTO plan_steps VALUES (?, ?, ?, ?, ?, ?)", rows)

    def fail(self, plan_id: str, why: str) -> None:
        query = "UPDATE plans SET state = 'failed', outcome = ? WHERE id = ? AND state IN ('requested', 'rehearsing')"
        self._store.execute(query, self._storable(why), plan_id)

    def approve(self, plan: Plan, actor: str) -> bool:
        """Decide the plan and the proposals that waited for it. If this is false, the transaction must be undone."""
        query = "UPDATE plans SET state = 'approved', decided_by = ?, spent = ? WHERE id = ? AND state = 'ready'"
        if not self._store.execute(query, actor, len(plan.waiting), plan.id):
            return False
        self._audit.record(actor, "plan-approved", run_id=plan.run_id, planId=plan.id, steps=plan.step_count)
        for write in self.writes(plan.id, 1, len(plan.waiting)):
            proposal = self._proposals.get(write.step.proposal_id)
            if not self._decide(self._proposals.join_plan(proposal, plan.id, write.request.preview), write, actor):
                return False
        return True

    def spend(self, plan: Plan, agent: str, held: Sequence[Request], answers: JsonObject) -> list[str] | str:
        """Make held writes into proposals that are already decided, if they are the plan's next steps.

        `answers` has the answers that have come since the last time, by proposal id. Gives the new proposals' ids in
        the order of `held`, or else the reason why the plan has lapsed.
        """
        if plan.state == "lapsed":
            return plan.outcome or ""
        steps = self._outline(plan.id)
        plan = replace(plan, answers=plan.answers | _real_values(plan, steps, answers))
        try:
            group = self._next_group(plan, steps) if held else []
            paired = match_group(plan, group, held) if held else []
        except MismatchError as error:
            why = self._storable(str(error))
            self._store.execute("UPDATE plans SET state = 'lapsed', outcome = ? WHERE id = ?", why, plan.id)
            self._audit.record(SYSTEM_ACTOR, "plan-lapsed", run_id=plan.run_id, planId=plan.id, outcome=why)
            return why
        for _, write in paired:
            proposal = Proposal(
                write.step.proposal_id,
                "pending",
                plan.run_id,
                agent,
                write.request,
                time.time(),
                plan.expires_at,
                plan_id=plan.id,
            )
            self._decide(self._proposals.propose(proposal), write, plan.decided_by or "")
        query = "UPDATE plans SET spent = spent + ?, answers = ? WHERE id = ?"
        self._store.execute(query, len(paired), json.dumps(plan.answers), plan.id)
        return [write.step.proposal_id for _, write in sorted(paired, key=lambda pair: pair[0])]

    def prune(self) -> None:
        """Steps hold exact arguments, so they go soon after they can no longer be used."""
        self._store.execute("DELETE FROM plans WHERE run_id NOT IN (SELECT id FROM runs)")
        self._store.execute(
            "DELETE FROM plan_steps WHERE plan_id NOT IN (SELECT plans.id FROM plans JOIN runs ON runs.id = run_id"
            " WHERE ended_at IS NULL AND (state = 'approved' OR (state = 'ready' AND NOT EXISTS"
            " (SELECT 1 FROM json_each(waiting) JOIN proposals ON proposals.id = value"
            " WHERE proposals.state != 'pending'))))"
        )

    def _outline(self, plan_id: str) -> list[_Place]:
        """This is read before each group of a plan, so it leaves out all else of a step."""
        query = (
            "SELECT json_group_array(json_array(number, json_extract(step, '$.group'),"
            " json_extract(step, '$.proposal_id'))) FROM plan_steps WHERE plan_id = ?"
        )
        return sorted(map(_Place._make, json.loads(self._store.value(query, plan_id))))

    def _next_group(self, plan: Plan, steps: list[_Place]) -> list[PlannedWrite]:
        states = self._proposals.states_of_run(plan.run_id)
        for place in steps[: plan.spent]:
            if (state := states.get(place.proposal_id)) not in ("applied", "skipped"):
                step = self.steps(plan.id)[place.number - 1]
                raise MismatchError(f"step {step.number}, {f'{step.name} {step.target}'.strip()}, is {state}")
        if time.time() >= plan.expires_at:
            raise MismatchError("it expired")
        numbers = [step.number for step in steps[plan.spent :] if step.group == steps[plan.spent].group]
        return self.writes(plan.id, numbers[0], numbers[-1]) if numbers else []

    def _decide(self, proposal: Proposal, write: PlannedWrite, actor: str) -> bool:
        if write.step.skip is not None:
            return self._proposals.move(proposal, "skipped", actor, outcome=write.step.skip or None)
        return self._proposals.move(proposal, "approved", actor, edited=write.edited)

    def _storable(self, text: str) -> str:
        return self._mask.clip(text, 1000).encode(errors="replace").decode()


def step_row(plan_id: str, write: PlannedWrite) -> StepRow:
    """Takes long for a large write, and so is done before the transaction."""
    preview, edited = write.request.preview, None if write.edited is None else json.dumps(write.edited)
    stored_preview = encode_preview(preview) if preview else None
    return plan_id, write.step.number, encode_step(write.step), edited, stored_preview, encode_request(write.request)


def _real_values(plan: Plan, steps: list[_Place], answers: JsonObject) -> JsonObject:
    values = {}
    for marker, stand_in in plan.stand_ins.items():
        with suppress(LookupError):
            values[marker] = stand_in.value_in(answers[steps[stand_in.step - 1].proposal_id])
    return values
