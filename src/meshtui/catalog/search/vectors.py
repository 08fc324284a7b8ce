"""Every tool's vectors, cached by a hash of what the model reads of its definition and note."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from meshtui.catalog.search.database import open_database
from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.model import Model, Vector, unit
from meshtui.values import digest

_BATCH = 8
_SPARE_VECTORS = 5000
"""Kept beyond those in use, for servers that are switched off for a while."""


class Vectors(Struct, frozen=True):
    model: Model
    documents: Mapping[int, Document]
    rows: NDArray[np.int64]
    starts: NDArray[np.int64]
    """Where each row's passages start in `matrix`."""
    matrix: Vector

    def similarities(self, text: str, least: float, also: Iterable[int]) -> dict[int, float]:
        """Cosines by row, for those that reach `least` and those in `also`."""
        if not len(self.rows):
            return {}
        # Not `@`, whose pool of threads costs more than it saves on a busy machine.
        closest = np.maximum.reduceat(np.einsum("ij,j->i", self.matrix, self.model.embed(text)), self.starts)
        wanted = (closest >= least) | np.isin(self.rows, list(also))
        return dict(zip(self.rows[wanted].tolist(), closest[wanted].tolist(), strict=True))


def build_vectors(
    model: Model, documents: Mapping[int, Document], database: Path, report: Callable[[int, int], None]
) -> Vectors:
    """`report` is told how many of the new passages are done, and may raise to stop. What is done stays cached."""
    passages = [passage for document in documents.values() for passage in document.passages]
    keys = [digest([model.identity, passage]) for passage in passages]
    with contextlib.closing(open_database(database)) as store:
        cached = {row["key"]: row["vector"] for row in store.rows("SELECT * FROM vectors")}
        missing = list({key: passage for key, passage in zip(keys, passages, strict=True) if key not in cached}.items())
        for start in range(0, len(missing), _BATCH):
            report(start, len(missing))
            batch = [(key, _embed(model, passage).tobytes()) for key, passage in missing[start : start + _BATCH]]
            cached.update(batch)
            with store.transaction():
                store.execute_many("INSERT OR REPLACE INTO vectors VALUES (?, ?)", batch)
        if len(unused := cached.keys() - set(keys)) > _SPARE_VECTORS:
            with store.transaction():
                store.execute_many("DELETE FROM vectors WHERE key = ?", [(key,) for key in unused])
    matrix = np.frombuffer(b"".join(cached[key] for key in keys), dtype=np.float32).reshape(-1, model.size)
    starts = np.cumsum([0, *(len(document.passages) for document in documents.values())])[:-1]
    return Vectors(model, documents, np.array(list(documents), dtype=np.int64), starts, matrix)


def _embed(model: Model, passage: tuple[str, ...]) -> Vector:
    vectors = {text: model.embed(text) for text in set(passage)}
    return unit(np.sum([vectors[text] for text in passage], axis=0))
