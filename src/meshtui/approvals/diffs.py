"""What a proposal would change, where that can be told."""

import difflib
from dataclasses import dataclass

from meshtui.catalog.names import snake_case
from meshtui.runs.file_arguments import content_in, path_in
from meshtui.trust.proposals import Proposal
from meshtui.values import Json

_OLD_AND_NEW = (("old", "new"), ("before", "after"), ("search", "replace"), ("find", "replace"))
MAX_COMPARED_LINES = 5_000
"""Of the part that differs. Comparing takes quadratic time, so a longer part is shown as replaced whole."""


@dataclass(frozen=True)
class Diff:
    title: str
    before: str
    after: str

    def lines(self) -> list[str]:
        """The hunks of a unified diff."""
        before, after = self.before.split("\n"), self.after.split("\n")
        if len(set(before) ^ set(after)) > MAX_COMPARED_LINES:
            return ["@@ replaced whole @@", *(f"-{line}" for line in before), *(f"+{line}" for line in after)]
        return list(difflib.unified_diff(before if self.before else [], after if self.after else [], lineterm=""))[2:]


def diffs_of(proposal: Proposal) -> list[Diff]:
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
    return _paired(arguments, "")


def _paired(value: Json, place: str) -> list[Diff]:
    if isinstance(value, list):
        return [diff for index, item in enumerate(value) for diff in _paired(item, f"{place}[{index}]")]
    if not isinstance(value, dict):
        return []
    texts = {tuple(snake_case(key).split("_")): key for key, item in value.items() if isinstance(item, str)}
    found = []
    for words, key in texts.items():
        for old, new in _OLD_AND_NEW:
            partner = texts.get(tuple(new if word == old else word for word in words))
            if old in words and partner:
                found.append(Diff(f"{place} {key} → {partner}".strip(), value[key], value[partner]))
    return found + [diff for key, item in value.items() for diff in _paired(item, f"{place}.{key}".lstrip("."))]
