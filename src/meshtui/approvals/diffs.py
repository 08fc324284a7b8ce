"""What a proposal would change, where that can be told."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from meshtui.catalog.names import snake_case
from meshtui.runs.file_arguments import content_in, path_in
from meshtui.trust.proposal import Proposal
from meshtui.values import Json

_OLD_AND_NEW = (("old", "new"), ("before", "after"), ("search", "replace"), ("find", "replace"))
_EITHER_WORD = re.compile("|".join(word for pair in _OLD_AND_NEW for word in pair), re.IGNORECASE)
MAX_DIFFS = 100
_MAX_KEY_LENGTH = 200


@dataclass(frozen=True)
class Diff:
    title: str
    before: str
    after: str


def diffs_of(proposal: Proposal) -> list[Diff]:
    """The first `MAX_DIFFS` changes that the arguments describe."""
    request, arguments = proposal.request, proposal.arguments
    if proposal.is_note:
        return [Diff(f"Note on {request.name}", request.before or "", arguments["markdown"])]
    path, content = path_in(arguments), content_in(arguments)
    if request.before is not None and path == path_in(request.arguments):
        if request.after is not None and proposal.edited is None:
            return [Diff(path or request.name, request.before, request.after)]
        if content is not None:
            known = "" if request.bound_to_before else ", against what this run read"
            return [Diff(f"{path}{known}", request.before, content)]
    return list(islice(_paired(arguments, ""), MAX_DIFFS))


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
