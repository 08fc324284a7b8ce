"""From scores by words and by meaning to one order, and how far to trust its top."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from msgspec import Struct

from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.found import Confidence
from meshtui.catalog.search.words import Query, other_verbs, spaced
from meshtui.catalog.tool import Tool

if TYPE_CHECKING:
    from meshtui.catalog.search.vectors import Vectors

_WORDS_BESIDE_MEANING = 0.2
_UNRELATED = 0.2
"""The similarity below which a tool that shares no word with the query is left out."""
_SERVER_WEIGHT = 0.3
_NAME_WEIGHT = 0.4
_SMALL_SERVER_POWER = 0.07
_ROOT = 4
_CONTENDERS = 200
_ENOUGH_FOR_A_LIST = 20
_PUNCTUATION = re.compile(r"[\W_]+")


class Hit(Struct, frozen=True):
    row: int
    tool: Tool
    score: float
    similarity: float | None
    is_named: bool
    """Whether the query is this tool's name."""


class Ranking(Struct, frozen=True):
    documents: Mapping[int, Document]
    scores: Mapping[int, float]
    similarities: Mapping[int, float] | None
    named: frozenset[int]
    order: Sequence[int]

    def hits(self, keep: Callable[[Tool], bool]) -> Iterator[Hit]:
        for row in self.order:
            if keep(tool := self.documents[row].tool):
                similarity = None if self.similarities is None else self.similarities.get(row, 0)
                yield Hit(row, tool, self.scores[row], similarity, row in self.named)


def rank(
    query: Query, documents: Mapping[int, Document], words: dict[int, float], vectors: "Vectors | None"
) -> Ranking:
    contenders = sorted(words, key=words.__getitem__, reverse=True)[:_CONTENDERS]
    similarities = None
    # A few words typed into a list are a filter, and half a word means little to a model.
    is_filter = query.prefix is not None and len(query.terms) <= 2
    if vectors is None or (is_filter and len(words) >= _ENOUGH_FOR_A_LIST):
        scores = _favour_servers(_weigh_tools(query, words, contenders, documents), contenders, documents)
    else:
        similarities = vectors.similarities(query.text, _UNRELATED, contenders)
        scores = _fuse({row: words[row] for row in contenders}, similarities, len(documents), is_filter)
    letters = _letters(query.text)
    named = frozenset(row for row in contenders if _is_named(documents[row].tool, letters))
    best = max(scores.values(), default=0)
    for row in named:
        scores[row] += best
    return Ranking(documents, scores, similarities, named, sorted(scores, key=scores.__getitem__, reverse=True))


def confidence(hits: Sequence[Hit], coverage: float) -> Confidence:
    """`coverage` is the share of the query's words that the first hit has."""
    if not hits:
        return "low"
    first = hits[0]
    lead = 1 - hits[1].score / first.score if len(hits) > 1 and first.score > 0 else 1
    if first.is_named:
        return "medium" if len(hits) > 1 and hits[1].is_named else "high"
    if first.similarity is None:
        return "low" if coverage < 0.45 else "high" if coverage >= 0.5 and lead >= 0.15 else "medium"
    if first.similarity < 0.45 and coverage < 0.6:
        return "low"
    return "high" if lead >= 0.08 and (first.similarity >= 0.5 or coverage == 1) else "medium"


def _weigh_tools(
    query: Query, words: dict[int, float], best: list[int], documents: Mapping[int, Document]
) -> dict[int, float]:
    """Favours a name that says nothing but what was asked, and a small server: a large one matches more by chance."""
    sizes = Counter(document.tool.server for document in documents.values())
    largest = max(sizes.values(), default=1)
    asked = {word[:_ROOT] for term in query.terms for word in (term, *other_verbs(term))}
    scores = dict(words)
    for row in best:
        tool = documents[row].tool
        name = spaced(tool.wire_name).split()
        share = sum(word[:_ROOT] in asked for word in name) / max(len(name), 1)
        scores[row] *= (1 + _NAME_WEIGHT * share) * (largest / sizes[tool.server]) ** _SMALL_SERVER_POWER
    return scores


def _favour_servers(words: dict[int, float], best: list[int], documents: Mapping[int, Document]) -> dict[int, float]:
    """A server with several good matches is probably the one that is meant."""
    by_server: dict[str, list[int]] = {}
    for row in best:
        by_server.setdefault(documents[row].tool.server, []).append(row)
    scores = dict(words)
    for rows in by_server.values():
        support = sum(words[row] for row in sorted(rows, key=words.__getitem__)[-3:]) / 3
        for row in rows:
            scores[row] += _SERVER_WEIGHT * support
    return scores


def _fuse(words: dict[int, float], similarities: dict[int, float], size: int, is_filter: bool) -> dict[int, float]:
    """Words count only where they match well: a weak match is noise beside the model's opinion."""
    best = max(words.values(), default=1)
    # BM25 grows with the logarithm of the number of tools, and so does the score of a good match.
    scale, weight = (best, 1.0) if is_filter else (max(best, 3.5 * math.log(size + 1)), _WORDS_BESIDE_MEANING)
    scores = dict(similarities)
    for row, score in words.items():
        scores[row] = max(scores.get(row, 0), 0) + weight * (score / scale) ** 2 + is_filter
    return scores


def _is_named(tool: Tool, letters: str) -> bool:
    return letters in (_letters(tool.wire_name), _letters(tool.name), _letters(tool.server + tool.wire_name))


@lru_cache(8 * _CONTENDERS)
def _letters(name: str) -> str:
    """The same for every spelling of a name."""
    return _PUNCTUATION.sub("", name.lower())
