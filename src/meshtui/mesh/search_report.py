"""The decision log of a workspace, which can be read with no Mesh open."""

from contextlib import closing

from meshtui.catalog.search.database import database_path, open_database
from meshtui.catalog.search.hints import LEAST_QUERIES, Trial, learn
from meshtui.catalog.search.labels import Labelled, read_labelled
from meshtui.workspace.paths import Workspace

__all__ = ["LEAST_QUERIES", "Labelled", "Trial", "study_searches"]


def study_searches(workspace: Workspace, *, learning: bool) -> tuple[list[Labelled], Trial | None]:
    """The logged searches and, if `learning`, how a ranking hint that was fitted on them did."""
    with closing(open_database(database_path(workspace))) as store:
        labelled = read_labelled(store)
        return labelled, learn(store, labelled) if learning else None
