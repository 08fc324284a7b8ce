"""A small ranking hint: which tools were chosen after which words."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from meshtui.catalog.search.labels import Labelled
from meshtui.catalog.search.words import Query
from meshtui.values import compact, digest
from meshtui.workspace.store import Store

Hint = dict[str, dict[str, float]]
"""By word, then by tool: what is added to a score that is 1 for the best tool."""

CANDIDATES = 20
"""A hint reorders only this many tools. The log keeps as many, so a trial on it gives what a search would have."""
LEAST_QUERIES = 12
_STRENGTHS = (0.1, 0.25, 0.5, 1.0, 2.0)
_LEAST_GAIN = 0.01
_WORDS_KEPT = 2000


class Trial(Struct, frozen=True):
    fitted_on: int
    held_out: int
    before: float
    after: float
    """Both are the mean reciprocal rank of the chosen tool, over the held-out searches."""

    @property
    def wins(self) -> bool:
        return self.after >= self.before + _LEAST_GAIN


def reorder(hint: Hint, terms: Sequence[str], candidates: Mapping[str, float]) -> list[str]:
    def score(tool: str) -> float:
        return candidates[tool] + sum(hint.get(term, {}).get(tool, 0) for term in terms) / len(terms)

    return sorted(candidates, key=score, reverse=True)


def read_hint(store: Store) -> Hint:
    hint: Hint = json.loads(store.value("SELECT weights FROM hint") or "{}")
    return hint


def learn(store: Store, labelled: Sequence[Labelled]) -> Trial | None:
    """Fit a hint, and keep it only if it wins on searches that it has not seen. None if the log is too short."""
    groups: dict[str, list[Labelled]] = {}
    for item in labelled:
        if item.tool and (terms := _terms(item)):
            # Split by query, so that a repeated search is never both learned and tested.
            groups.setdefault(digest(sorted(terms)), []).append(item)
    if len(groups) < LEAST_QUERIES:
        return None
    ordered = [groups[key] for key in sorted(groups)]
    first, second, held_out = ([item for group in ordered[part::3] for item in group] for part in range(3))
    strength = max(
        _STRENGTHS, key=lambda each: _quality(_fit(first, each), second) + _quality(_fit(second, each), first)
    )
    hint = _fit(first + second, strength)
    trial = Trial(len(first + second), len(held_out), _quality({}, held_out), _quality(hint, held_out))
    store.put("hint", only=1, weights=compact(hint if trial.wins else {}))
    return trial


def _fit(examples: Sequence[Labelled], strength: float) -> Hint:
    chosen: dict[str, Counter[str]] = {}
    for item in examples:
        for term in _terms(item):
            chosen.setdefault(term, Counter())[str(item.tool)] += 1
    commonest = sorted(chosen, key=lambda term: chosen[term].total(), reverse=True)[:_WORDS_KEPT]
    # One is added to each total, so that a word which was seen once counts for less.
    return {
        term: {tool: round(strength * n / (chosen[term].total() + 1), 3) for tool, n in chosen[term].most_common(5)}
        for term in commonest
    }


def _quality(hint: Hint, examples: Sequence[Labelled]) -> float:
    orders = [(item.tool, reorder(hint, _terms(item), item.search.candidates)) for item in examples]
    from statistics import fmean

    return fmean(1 / (order.index(tool) + 1) if tool in order else 0 for tool, order in orders)


def _terms(item: Labelled) -> list[str]:
    return Query.parse(item.search.query).terms
