"""Finding a request's answer in a recording, or else the request that comes nearest."""

import difflib
import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from meshtui.servers.recordings.recording import HANDSHAKES, Exchange, Recording, request_key
from meshtui.text import clip
from meshtui.values import Json, JsonObject, compact

MASK = "•••"
"""What format 1 holds in place of a secret."""

_CLOSELY_COMPARED = 20
_COMPARED_CHARACTERS = 400
_SHOWN_CHARACTERS = 1500
_SHOWN_DIFFERENCES = 5


class Matcher:
    """Remembers how often each request has been answered."""

    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self._turns: Counter[str] = Counter()
        self._requests = [answers[0] for answers in recording.answers.values() if answers[0].method not in HANDSHAKES]
        masked = [request for request in self._requests if MASK in compact(request.params)]
        # The one that leaves least open goes first.
        self._masked = sorted(masked, key=lambda request: -len(compact(request.params).replace(MASK, "")))

    def take(self, method: str, params: JsonObject) -> tuple[Exchange, bool] | None:
        """The request's next answer, and whether it has been given before."""
        key = request_key(method, params)
        if key not in self.recording.answers:
            fitting = (item for item in self._masked if item.method == method and _fits(item.params, params))
            if (found := next(fitting, None)) is None:
                return None
            key = found.key
        answers, turn = self.recording.answers[key], self._turns[key]
        self._turns[key] += 1
        return answers[min(turn, len(answers) - 1)], turn >= len(answers)

    def explain_miss(self, method: str, params: JsonObject) -> str:
        """It repeats none of the request's values, which may be secret."""
        lines = [f"The recording {self.recording.path} has no match for this {method} request."]
        if nearest := self._nearest(method, params):
            lines.append(f"The nearest is: {nearest.method} {clip(compact(nearest.params), _SHOWN_CHARACTERS)}")
            if nearest.method == method and nearest.params.get("name") == params.get("name"):
                places = [clip(place, 100) for place in _differences(nearest.params, params, "")]
                lines.append(f"They differ in {', '.join(places[:_SHOWN_DIFFERENCES])}.")
        lines.append("Make the request under --record. A secret call, and what follows it in a run, is never recorded.")
        return "\n  ".join(lines)

    def _nearest(self, method: str, params: JsonObject) -> Exchange | None:
        text = compact(params)[:_COMPARED_CHARACTERS]

        def roughly(item: Exchange) -> tuple[bool, bool, int]:
            differences = sum(1 for _ in _differences(item.params, params, ""))
            return item.method == method, item.params.get("name") == params.get("name"), -differences

        def closely(item: Exchange) -> tuple[tuple[bool, bool, int], float]:
            other = compact(item.params)[:_COMPARED_CHARACTERS]
            return roughly(item), difflib.SequenceMatcher(None, text, other, autojunk=False).ratio()

        pairs = _pairs(text)
        few = heapq.nlargest(
            _CLOSELY_COMPARED,
            self._requests,
            key=lambda item: (roughly(item), -len(pairs ^ _pairs(compact(item.params)[:_COMPARED_CHARACTERS]))),
        )
        return max(few, key=closely, default=None)


def _fits(recorded: Json, given: Json) -> bool:
    """Whether they are equal, where a mask stands for any text: the machine that replays need not know the secret."""
    if isinstance(recorded, dict) and isinstance(given, dict):
        return recorded.keys() == given.keys() and all(_fits(value, given[key]) for key, value in recorded.items())
    if isinstance(recorded, list) and isinstance(given, list):
        return len(recorded) == len(given) and all(map(_fits, recorded, given))
    if isinstance(recorded, str) and MASK in recorded:
        return _fits_text(recorded, given) if isinstance(given, str) else recorded == MASK and type(given) is int
    return bool(recorded == given) and isinstance(recorded, bool) == isinstance(given, bool)


def _fits_text(recorded: str, given: str) -> bool:
    first, *middle, last = recorded.split(MASK)
    position = len(first)
    for part in middle:
        if (position := given.find(part, position)) < 0:
            return False
        position += len(part)
    return given.startswith(first) and given[position:].endswith(last)


def _differences(recorded: Json, given: Json, place: str) -> Iterator[str]:
    if not (isinstance(recorded, dict) and isinstance(given, dict)):
        yield from [] if _fits(recorded, given) else [place]
        return
    for key in recorded | given:
        inner = f"{place}.{key}" if place else key
        yield from _differences(recorded[key], given[key], inner) if key in recorded and key in given else [inner]


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(text))
