"""What a person is told once their decision has had its effect."""

from typing import Literal

from msgspec import Struct, field

from meshtui.approvals.diffs import Diff
from meshtui.runs.records import RunReport
from meshtui.trust.plan import Plan
from meshtui.trust.proposal import Proposal
from meshtui.values import JsonObject


class Decision(Struct, frozen=True):
    proposal: Proposal
    """As it stands once its call has an outcome."""
    took_over: bool = False
    """The agent's process had gone, so this one carried its run on."""
    run: RunReport | None = None
    """Set after a takeover."""

    def to_json(self) -> JsonObject:
        return self.proposal.to_json() | ({"run": self.run.to_json()} if self.run else {})


class PlanDecision(Struct, frozen=True):
    plan: Plan
    run: RunReport
    """Once the run has ended, or waits for a person again."""
    took_over: bool = False

    @property
    def difference(self) -> str | None:
        """How the run departed from its plan, if it did, as part of a sentence."""
        if self.plan.state == "lapsed":
            return self.plan.outcome
        for number, item in enumerate(self.steps_done, 1):
            if item["state"] not in ("applied", "skipped"):
                return (
                    f"step {number} is {item['state']}{': ' + item['outcome'].rstrip('.') if 'outcome' in item else ''}"
                )
        if self.plan.spent < self.plan.step_count:
            return f"the run ended before step {self.plan.spent + 1}"
        return None

    @property
    def steps_done(self) -> list[JsonObject]:
        """The report's entries for the steps that became proposals."""
        ids = [item["id"] for item in self.run.proposals]
        first = [item for item in self.run.proposals if item["id"] in self.plan.waiting]
        later = ids.index(self.plan.waiting[-1]) + 1 if first else len(ids)
        return first + self.run.proposals[later : later + self.plan.spent - len(first)]

    def to_json(self) -> JsonObject:
        difference = {"lapsed": self.difference} if self.difference else {}
        return {"id": self.plan.id, "runId": self.plan.run_id, **difference, "run": self.run.to_json()}


class Reversal(Struct, frozen=True):
    """The undoing of one write. Its texts are not masked."""

    id: str
    name: str
    target: str
    state: Literal["ready", "undone", "undone before", "left"] = "ready"
    why: str = ""
    """Why it is left as it is."""
    diffs: list[Diff] = field(default_factory=list)
    """From what the target holds to what it will."""
    deletes: bool = False

    def to_json(self) -> JsonObject:
        fields = {"id": self.id, "tool": self.name, "target": self.target, "state": self.state}
        return fields | ({"why": self.why} if self.why else {})
