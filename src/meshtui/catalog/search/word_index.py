"""BM25 over every tool, with FTS5."""

import difflib
import itertools
import sqlite3
from collections.abc import Iterable, Sequence
from functools import lru_cache

from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.words import Query, other_verbs

# Two tables, because BM25 marks a whole row down for its length, and a long description must not bury a good name.
# A third without stemming, because the start of a word is often not the start of its stem.
_SCHEMA = """
CREATE VIRTUAL TABLE body USING fts5(name, server, description, parameters, note, content='', tokenize=porter);
CREATE VIRTUAL TABLE headline USING fts5(name, server, about, content='', tokenize=porter);
CREATE VIRTUAL TABLE spelling USING fts5(name, server, about, content='', prefix='1 2');
CREATE VIRTUAL TABLE terms USING fts5vocab(spelling, row);
"""
_COLUMNS = {
    "body": "name, server, description, parameters, note",
    "headline": "name, server, about",
    "spelling": "name, server, about",
}
_BODY = "SELECT rowid, -bm25(body, 2, 2, 2, 1, 1) FROM body(?)"
_HEADLINE = "SELECT rowid, -0.8 * bm25(headline, 2, 2, 2) FROM headline(?)"
_SPELLING = "SELECT rowid, -1.8 * bm25(spelling, 4, 2, 1) FROM spelling(?)"

_RELATIVE = 0.4
"""What a word is worth that only starts like the one asked for, or is one slip of the fingers from it."""
_OTHER_VERB = 0.35
_FADING = 0.05
"""A request names its task first and its details last, so each word counts a little less than the one before."""
_SHORT_PREFIX = 2
"""Up to this length, the start of a word is looked for in names only. It would match nearly every description."""
_SHORTEST_ROOT = 4
_TERMS_CACHED = 32


class WordIndex:
    """For one thread."""

    def __init__(self) -> None:
        self.documents: dict[int, Document] = {}
        """By row. Replaced, never changed, so that other threads may keep it."""
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(_SCHEMA)
        self._rows: dict[str, dict[str, int]] = {}
        self._numbers = itertools.count(1)
        # BM25 is a sum over words, so a keystroke scores only the word that it changed.
        self._exact = lru_cache(_TERMS_CACHED)(self._score_exact)
        self._term = lru_cache(_TERMS_CACHED)(self._score_term)
        self._start = lru_cache(_TERMS_CACHED)(self._score_start)

    def close(self) -> None:
        self._db.close()

    def replace(self, server: str, documents: Sequence[Document]) -> dict[int, Document]:
        """Make these the server's tools, and give every server's. Only those that differ are indexed again."""
        current, old, rows = dict(self.documents), self._rows.get(server, {}).copy(), {}
        with self._db:
            for document in documents:
                name = document.tool.wire_name
                if name in old and current[old[name]].reads_like(document):
                    rows[name] = old.pop(name)
                else:
                    rows[name] = next(self._numbers)
                    self._write(rows[name], document, None)
                current[rows[name]] = document
            for row in old.values():
                self._write(row, current.pop(row), "delete")
        self.documents, self._rows[server] = current, rows
        for cached in (self._exact, self._term, self._start):
            cached.cache_clear()
        return current

    def scores(self, query: Query) -> dict[int, float]:
        """Above zero, for each row that has any of the query's words."""
        whole = [term for term in query.terms if term != query.prefix]
        parts = [*map(self._term, whole), *([self._start(query.prefix)] if query.prefix else [])]
        parts += map(self._exact, query.compounds)
        total: dict[int, float] = {}
        for place, part in enumerate(parts):
            weight = 1 / (1 + _FADING * min(place, len(query.terms)))
            for row, score in part.items():
                total[row] = total.get(row, 0) + weight * score
        return total

    def coverage(self, query: Query, row: int) -> float:
        """The share of the query's words that this row has. One that is only in its body counts half."""
        total = 0.0
        for term in query.terms:
            joined = [compound for compound in query.compounds if compound.startswith(term) or compound.endswith(term)]
            match = _any_of([term, *joined])
            if self._has("headline", match, row) or (term == query.prefix and self._has("spelling", f'"{term}"*', row)):
                total += 1
            elif self._has("body", match, row):
                total += 0.5
        return total / len(query.terms)

    def _score_exact(self, term: str) -> dict[int, float]:
        scores = dict(self._db.execute(_BODY, (f'"{term}"',)))
        for row, score in self._db.execute(_HEADLINE, (f'"{term}"',)):
            scores[row] = scores.get(row, 0) + score
        return scores

    def _score_term(self, term: str) -> dict[int, float]:
        scores = dict(self._exact(term))
        if verbs := other_verbs(term):
            self._raise_to_spelling(scores, f"name: ({_any_of(verbs)})", _OTHER_VERB)
        if len(term) >= _SHORTEST_ROOT:
            # The stemmer does not relate `config` to `configuration`, or `repo` to `repository`.
            self._raise_to_spelling(scores, f'"{term[: max(_SHORTEST_ROOT, len(term) - 3)]}"*', _RELATIVE)
        if not scores and len(term) > _SHORTEST_ROOT:
            known = self._db.execute("SELECT term FROM terms WHERE term BETWEEN ? AND ?", (term[:2], f"{term[:2]}~"))
            for word in difflib.get_close_matches(term, [word for (word,) in known], n=1, cutoff=0.82):
                self._raise_to_spelling(scores, f'"{word}"', _RELATIVE)
        return scores

    def _score_start(self, start: str) -> dict[int, float]:
        if len(start) <= _SHORT_PREFIX and start.isascii():
            scores = dict(self._db.execute(_SPELLING, (f'{{name server}}: "{start}"*',)))
        else:
            scores = dict(self._exact(start))
            self._raise_to_spelling(scores, f'"{start}"*', 1)
        return scores or dict(self._db.execute(_BODY, (f'"{start}"*',))) or self._term(start)

    def _raise_to_spelling(self, scores: dict[int, float], match: str, weight: float) -> None:
        for row, score in self._db.execute(_SPELLING, (match,)):
            if weight * score > scores.get(row, 0):
                scores[row] = weight * score

    def _has(self, table: str, match: str, row: int) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM {table}(?) WHERE rowid = ?", (match, row)).fetchall())

    def _write(self, row: int, document: Document, command: str | None) -> None:
        # A table that keeps no content is told the text again in order to forget it.
        headline = document.headline()
        for table, texts in (("body", document.body()), ("headline", headline), ("spelling", headline)):
            sql = f"INSERT INTO {table} ({table}, rowid, {_COLUMNS[table]}) VALUES (?, ?{', ?' * len(texts)})"
            self._db.execute(sql, (command, row, *texts))


def _any_of(terms: Iterable[str]) -> str:
    return " OR ".join(f'"{term}"' for term in terms)
