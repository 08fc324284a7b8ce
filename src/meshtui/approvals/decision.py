"""What a person is told once their decision has had its effect."""

from dataclasses import dataclass

from meshtui.runs.records import RunReport
from meshtui.trust.proposal import Proposal
from meshtui.values import JsonObject


@dataclass(frozen=True)
class Decision:
    proposal: Proposal
    """As it stands once its call has an outcome."""
    took_over: bool = False
    """The agent's process had gone, so this one carried its run on."""
    run: RunReport | None = None
    """Set after a takeover."""

    def to_json(self) -> JsonObject:
        return self.proposal.to_json() | ({"run": self.run.to_json()} if self.run else {})
