"""Placeholders stand for secrets while arguments are edited, which keeps secrets off the screen and out of drafts."""

import re
from collections.abc import Callable

from meshtui.errors import ArgumentError
from meshtui.trust.proposal import Proposal
from meshtui.values import Json, compact, digest
from meshtui.workspace.masking import MASK, Masker


class Placeholders:
    def __init__(self, proposal: Proposal, mask: Masker) -> None:
        # Each placeholder depends on the proposal's id, which the agent cannot know when it writes the arguments.
        # It therefore cannot write a placeholder itself and have a secret put in its place.
        self._by_secret = {secret: f"{MASK}{digest([proposal.id, secret])[:6]}" for secret in mask.spellings}
        self.arguments = _map_strings(proposal.arguments, self._hide_secrets)
        """The proposal's arguments, with a placeholder for each secret."""
        self.has_secrets = self.arguments != proposal.arguments
        self._masks_in_original = compact(proposal.arguments).count(MASK)

    def restore(self, edited: Json) -> Json:
        """Put the secrets back into edited arguments. Raises ArgumentError if a placeholder was damaged."""
        exact = _map_strings(edited, self._restore_secrets)
        if self.has_secrets and compact(exact).count(MASK) > self._masks_in_original:
            raise ArgumentError(
                f"A placeholder that starts with {MASK} was changed. Keep it whole, or remove all of it."
            )
        return exact

    def _hide_secrets(self, text: str) -> str:
        if not self._by_secret:
            return text
        return re.sub("|".join(map(re.escape, self._by_secret)), lambda found: self._by_secret[found[0]], text)

    def _restore_secrets(self, text: str) -> str:
        for secret, placeholder in self._by_secret.items():
            text = text.replace(placeholder, secret)
        return text


def _map_strings(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {change(key): _map_strings(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
