"""What a proposal would change, where that can be told."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct

from meshtui.approvals.line_matching import Row, changes, line_count, rows
from meshtui.catalog.names import snake_case
from meshtui.text import one_line
from meshtui.trust.plan import Extent
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Proposal
from meshtui.trust.targets import target_of
from meshtui.values import Json, JsonObject, as_object, compact
from meshtui.workspace.masking import MASK, Masker

_OLD_AND_NEW = (("old", "new"), ("before", "after"), ("search", "replace"), ("find", "replace"))
_EITHER_WORD = re.compile("|".join(word for pair in _OLD_AND_NEW for word in pair), re.IGNORECASE)
MAX_DIFFS = 100
_MAX_KEY_LENGTH = 200


class Diff(Struct, frozen=True):
    title: str
    before: str
    after: str
    is_whole: bool = False
    """Whether `before` is all of a stored text, and not a passage that the arguments quote."""

    @property
    def writes_mask(self) -> bool:
        """An agent's reports are masked, so it may write a mask back in place of the secret that it stood for."""
        return self.after.count(MASK) > self.before.count(MASK)


def diffs_of(proposal: Proposal) -> list[Diff]:
    """The true change where the previous content was read, and up to `MAX_DIFFS` that the arguments describe."""
    if proposal.is_note:
        return [Diff(f"Note on {proposal.request.name}", proposal.request.before or "", proposal.arguments["markdown"])]
    true = true_diffs(proposal.preview, proposal.arguments)
    if true and proposal.preview and proposal.preview.kind != "record":
        return true
    return [*true, *islice(_paired(proposal.arguments, ""), MAX_DIFFS)]


def true_diffs(preview: Preview | None, arguments: JsonObject) -> list[Diff]:
    """Empty where the previous content, or what the write makes of it, is not known."""
    if preview is None or preview.standing not in ("found", "missing") or (after := preview.after(arguments)) is None:
        return []
    title = target_of(preview.target) or preview.source
    if preview.kind != "record":
        return [Diff(title, preview.content or "", after, is_whole=True)]
    old, keys = as_object(preview.content), preview.fields(arguments)
    long = [key for key in keys if _are_lines(old.get(key, ""), after[key])][:MAX_DIFFS]
    short = [key for key in keys if key not in long]
    short_before, short_after = (
        "".join(f"{compact(key)}: {compact(side[key])}\n" for key in short if key in side) for side in (old, after)
    )
    texts = [Diff(f"{title}: {key}", old.get(key, ""), after[key], is_whole=True) for key in long]
    return [Diff(title, short_before, short_after), *texts] if short else texts


def keys_in_diff(proposal: Proposal) -> list[str]:
    """The arguments whose whole effect the true diff shows, so that they need not be shown again."""
    preview = proposal.preview
    if preview is None or not (diffs := true_diffs(preview, proposal.arguments)):
        return []
    if preview.kind == "record":
        return preview.fields(proposal.arguments)
    if preview.replaces:
        return [preview.replaces]
    return ["edits", "old_text", "new_text"] if diffs[0].before != diffs[0].after else []


def mask_warning(proposal: Proposal) -> str | None:
    if any(diff.writes_mask for diff in true_diffs(proposal.preview, proposal.arguments)):
        return f"It writes {MASK} as plain text. If that stood for a secret, the secret is lost."
    return None


def why_unknown(proposal: Proposal) -> str | None:
    """A sentence for a write whose true change cannot be shown. It is not masked."""
    preview = proposal.preview
    if proposal.is_note or true_diffs(preview, proposal.arguments):
        return None
    if preview is None:
        return "The previous content is unknown." if proposal.is_open else None
    if preview.standing == "unknown":
        return f"The previous content is unknown: {preview.content.rstrip('.')}."
    if preview.standing == "opaque":
        return f"The previous content cannot be shown: {preview.content}."
    if preview.standing == "missing":
        return f"{preview.source} does not find its target."
    if preview.kind == "record":
        return f"The previous content is unknown: {preview.source} has no field that these arguments name."
    if "edits" in proposal.arguments and "old_text" in proposal.arguments:
        return "The result cannot be told: these arguments give two edits, and the server will take only one."
    return f"The result cannot be told from what {preview.source} gives: the old text is not in it exactly once."


def extent_of(diffs: Sequence[Diff], pause: Callable[[], None] = lambda: None) -> Extent | None:
    """Takes long for large texts, so call it in a thread. `pause` is called after each change."""
    added = removed = 0
    for diff in diffs:
        for change in changes(diff.before, diff.after):
            added, removed = added + change.added.count("\n"), removed + change.removed.count("\n")
            pause()
    return Extent(added, removed, sum(line_count(diff.before) for diff in diffs)) if diffs else None


def unified(diffs: Sequence[Diff], mask: Masker) -> str | None:
    """As `diff -u` would write it, or None for no diffs. Takes long for large texts."""
    parts = []
    for diff in diffs:
        title = one_line(mask(diff.title), 1000)
        # Masked before it is cut into lines, since a secret may span several.
        parts += [f"--- {title}\n+++ {title}\n", *_hunks(*mask.apart(diff.before, diff.after))]
    return "".join(parts) or None


def _hunks(before: str, after: str) -> Iterator[str]:
    old_line = new_line = 0
    hunk: list[Row] = []
    for row in chain(rows(before, after), [0]):
        if isinstance(row, Row):
            hunk.append(row)
            continue
        old, new = (sum(item.sign in (" ", sign) for item in hunk) for sign in "-+")
        if hunk:
            yield f"@@ -{old_line + bool(old)},{old} +{new_line + bool(new)},{new} @@\n"
            yield from (f"{item.sign}{item.text}\n" for item in hunk)
        old_line, new_line, hunk = old_line + old + row, new_line + new + row, []


def _are_lines(old: Json, new: Json) -> bool:
    return isinstance(old, str) and isinstance(new, str) and ("\n" in old or "\n" in new)


def _may_be_paired(key: str) -> bool:
    """A quick test that spares splitting every key of a large object into words."""
    return len(key) <= _MAX_KEY_LENGTH and bool(_EITHER_WORD.search(key))


def _paired(value: Json, place: str) -> Iterator[Diff]:
    """A diff for each two texts whose keys differ only by a pair of words, as `oldText` and `newText` do."""
    if isinstance(value, list):
        for index, item in enumerate(value):
            if item and isinstance(item, dict | list):
                yield from _paired(item, f"{place}[{index}]")
    elif isinstance(value, dict):
        keys = (key for key, item in value.items() if isinstance(item, str) and _may_be_paired(key))
        texts = {tuple(snake_case(key).split("_")): key for key in keys}
        for words, key in texts.items():
            for old, new in _OLD_AND_NEW:
                if old in words and (partner := texts.get(tuple(new if word == old else word for word in words))):
                    yield Diff(f"{place} {key} → {partner}".strip(), value[key], value[partner])
        for key, item in value.items():
            if item and isinstance(item, dict | list):
                # A long key is left out and not cut, since a part of a secret would not be masked.
                name = key if len(key) <= _MAX_KEY_LENGTH else "…"
                yield from _paired(item, f"{place}.{name}".lstrip("."))
