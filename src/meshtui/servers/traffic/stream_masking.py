"""Masking text that comes in pieces, where a secret may lie across the border between two."""

import codecs

from meshtui.workspace.masking import MASK, Masker

MAX_HELD_CHARACTERS = 16_384
_HARMLESS_START = 3
"""So much of a secret's start, such as `sk-`, is also the end of ordinary text."""


def safe_length(text: str, mask: Masker) -> int:
    """How much of `text` can be masked by itself, whatever comes after it."""
    cut = len(text)
    for secret in mask.spellings:
        start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
        while start >= 0 and not secret.startswith(text[start:]):
            start = text.find(secret[0], start + 1)
        cut = min(cut, start) if start >= 0 else cut
    return _before_secrets(text, cut, mask)


def _before_secrets(text: str, cut: int, mask: Masker) -> int:
    """`cut`, moved back until no secret lies across it."""
    while True:
        starts = (text.find(item, max(cut - len(item) + 1, 0), cut + len(item) - 1) for item in mask.spellings)
        earliest = min((start for start in starts if start >= 0), default=cut)
        if earliest == cut:
            return cut
        cut = earliest


class MaskedStream:
    """Gives a stream back in whole lines where it can, and never with a part of a secret."""

    def __init__(self, mask: Masker) -> None:
        self._mask = mask
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""

    def feed(self, data: bytes) -> str:
        self._held += self._decoder.decode(data)
        cut = safe_length(self._held, self._mask)
        if len(self._held) <= MAX_HELD_CHARACTERS:
            cut = _before_secrets(self._held, self._held.rfind("\n", 0, cut) + 1, self._mask)
        return self._release(cut)

    def pause(self) -> str:
        """An unfinished line, since nothing has followed it for a while."""
        return self._release(safe_length(self._held, self._mask)) if self._held else ""

    def end(self) -> str:
        text = self.pause()
        rest, self._held = self._held, ""
        return text + (MASK if len(rest) > _HARMLESS_START else rest)

    def _release(self, cut: int) -> str:
        text, self._held = self._held[:cut], self._held[cut:]
        return self._mask(text)
