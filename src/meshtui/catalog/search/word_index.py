"""BM25 over every tool, with FTS5."""

import itertools
import sqlite3
from collections.abc import Iterable, Sequence

from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.words import Query

# Two tables, because BM25 marks a whole row down for its length, and a long description must not bury a good name.
# A third without stemming, because the start of a word is often not the start of its stem.
_SCHEMA = """
CREATE VIRTUAL TABLE body USING fts5(name, server, description, parameters, note, content='', tokenize=porter);
CREATE VIRTUAL TABLE headline USING fts5(name, server, about, content='', tokenize=porter);
CREATE VIRTUAL TABLE spelling USING fts5(name, server, about, content='');
"""
_COLUMNS = {
    "body": "name, server, description, parameters, note",
    "headline": "name, server, about",
    "spelling": "name, server, about",
}
_BODY = "SELECT rowid, -bm25(body, 2, 2, 2, 1, 1) FROM body(?)"
_HEADLINE = "SELECT rowid, -0.6 * bm25(headline, 2, 2, 2) FROM headline(?)"
_SPELLING = "SELECT rowid, -1.6 * bm25(spelling, 4, 2, 0.5) FROM spelling(?)"
_SHORTEST_BODY_PREFIX = 3


class WordIndex:
    """For one thread."""

    def __init__(self) -> None:
        self.documents: dict[int, Document] = {}
        """By row. Replaced, never changed, so that other threads may keep it."""
        self._db = sqlite3.connect(":memory:")
        self._db.executescript(_SCHEMA)
        self._rows: dict[str, dict[str, int]] = {}
        self._numbers = itertools.count(1)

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
        return current

    def scores(self, query: Query) -> dict[int, float]:
        """Above zero, for each row that has any of the query's words."""
        whole = [term for term in query.terms if term != query.prefix]
        terms = _any_of([*query.terms, *query.compounds])
        searches = [(_BODY, terms), (_HEADLINE, _any_of([*whole, *query.compounds]))]
        if query.prefix:
            searches.append((_SPELLING, f'"{query.prefix}"*'))
            if len(query.prefix) >= _SHORTEST_BODY_PREFIX:
                searches[0] = (_BODY, " OR ".join(filter(None, [searches[1][1], f'"{query.prefix}"*'])))
            else:
                searches[0] = (_BODY, searches[1][1] or ("" if query.prefix.isascii() else terms))
        # Summed by SQLite, which does not hold up the event loop's thread as Python would.
        searches = [(sql, match) for sql, match in searches if match]
        tables = ", ".join(f"s{n}(row, score) AS MATERIALIZED ({sql})" for n, (sql, _) in enumerate(searches))
        rows = " UNION ALL ".join(f"SELECT * FROM s{n}" for n in range(len(searches)))
        sql = f"WITH {tables} SELECT row, sum(score) FROM ({rows}) GROUP BY row"
        return dict(self._db.execute(sql, [match for _, match in searches]))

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
