"""What a proposal would change, where that can be told."""

import difflib
from dataclasses import dataclass

from meshtui.catalog.names import snake_case
from meshtui.trust.proposals import Proposal
from meshtui.values import Json, JsonObject

_PATH_KEYS = ("path", "file_path", "filepath", "file", "filename", "file_name")
_CONTENT_KEYS = ("content", "contents", "text", "new_content", "data", "body")
_PARTIAL_READ_KEYS = ("head", "tail", "offset", "limit", "length", "start_line", "end_line", "lines")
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
    path, content = path_in(arguments), _text_at(arguments, _CONTENT_KEYS)
    if request.before is not None and path == path_in(request.arguments):
        if request.after is not None and proposal.edited is None:
            return [Diff(path or request.name, request.before, request.after)]
        if content is not None:
            known = "" if request.bound_to_before else ", against what this run read"
            return [Diff(f"{path}{known}", request.before, content)]
    return _paired(arguments, "")


def path_in(arguments: JsonObject) -> str | None:
    return _text_at(arguments, _PATH_KEYS)


def whole_text_read(arguments: JsonObject, value: Json, text: str) -> str | None:
    """The text that a read of a path returned, unless it asked for only a part. `text` is the result unparsed."""
    if any(snake_case(key) in _PARTIAL_READ_KEYS and item for key, item in arguments.items()):
        return None
    wrapped = _text_at(value, _CONTENT_KEYS) if isinstance(value, dict) else None
    return value if isinstance(value, str) else wrapped if wrapped is not None else text or None


def _text_at(arguments: JsonObject, keys: tuple[str, ...]) -> str | None:
    return next((item for key, item in arguments.items() if isinstance(item, str) and snake_case(key) in keys), None)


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
