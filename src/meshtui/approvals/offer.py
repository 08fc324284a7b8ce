"""What Review offers in place of deciding the like of a proposal again and again."""

from typing import Literal

from msgspec import Struct, field

from meshtui.trust.grant import Term
from meshtui.trust.proposal import Proposal
from meshtui.workspace.config.rules import When

Kind = Literal["grant", "allow", "read"]


class Offer(Struct, frozen=True):
    """Accepting it approves its proposal, and gives a grant or writes a rule that covers it."""

    kind: Kind
    proposal: Proposal
    when: When
    term: Term | None = None
    """For a grant."""
    others: list[Proposal] = field(default_factory=list)
    """For a grant: the run's other waiting calls of this tool. Once it is checked, only those that it approves."""
