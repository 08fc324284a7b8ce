"""Stand-ins for secrets while arguments are edited, so that they stay off the screen and out of drafts."""

import re
from collections.abc import Callable

from meshtui.errors import ArgumentError
from meshtui.trust.proposals import Proposal
from meshtui.values import Json, compact, digest
from meshtui.workspace.masking import MASK, Masker


class Placeholders:
    def __init__(self, proposal: Proposal, mask: Masker) -> None:
        # The id is made after the arguments, so an agent cannot write a stand-in and have a secret put in its place.
        self._stand_ins = {secret: f"{MASK}{digest([proposal.id, secret])[:6]}" for secret in mask.spellings}
        self.arguments = _each_text(proposal.arguments, self._cover)
        """With a stand-in for each secret."""
        self.hides_something = self.arguments != proposal.arguments
        self._own_masks = compact(proposal.arguments).count(MASK)

    def lift(self, edited: Json) -> Json:
        """The exact arguments. Raises ArgumentError if a stand-in was damaged."""
        exact = _each_text(edited, self._uncover)
        if self.hides_something and compact(exact).count(MASK) > self._own_masks:
            raise ArgumentError(f"A stand-in that starts with {MASK} was changed. Keep it whole, or remove all of it.")
        return exact

    def _cover(self, text: str) -> str:
        if not self._stand_ins:
            return text
        return re.sub("|".join(map(re.escape, self._stand_ins)), lambda found: self._stand_ins[found[0]], text)

    def _uncover(self, text: str) -> str:
        for secret, stand_in in self._stand_ins.items():
            text = text.replace(stand_in, secret)
        return text


def _each_text(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
