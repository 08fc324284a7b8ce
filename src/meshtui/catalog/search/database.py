"""Search's own SQLite file, apart from the state database so that indexing never delays a run."""

from pathlib import Path

from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store


def database_path(workspace: Workspace) -> Path:
    return workspace.state_folder / "search.db"


def open_database(path: Path) -> Store:
    return Store(path, Path(__file__).parent / "migrations")
