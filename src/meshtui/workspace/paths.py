"""Where a workspace keeps things, and where the user does."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import platformdirs
from msgspec import Struct

from meshtui.errors import ConfigError, StorageError
from meshtui.workspace.files import write_text

FOLDER = ".meshtui"
CODEMESH_FOLDER = ".codemesh"
LOCK_SECONDS = 10
ONE_SERVER = "one-server"
"""The name of the scratch workspace behind `--stdio` and `--url`."""


class Workspace(Struct, frozen=True, dict=True):
    root: Path
    record_folder: Path | None = None
    """Where this process records its servers."""
    replay_folder: Path | None = None
    """The recordings that answer this process in place of its servers."""
    scratch_state: Path | None = None
    """Takes the place of the state folder, for a replay."""

    @classmethod
    def find(cls, start: Path) -> "Workspace | None":
        """The nearest folder at or above `start` that holds `.meshtui/` or `.codemesh/`."""
        start = start.resolve()
        for folder in (start, *start.parents):
            if (folder / FOLDER).is_dir() or (folder / CODEMESH_FOLDER).is_dir():
                return cls(folder)
        return None

    @classmethod
    def require(cls, start: Path) -> "Workspace":
        """Like `find`, but raises ConfigError where there is none."""
        if workspace := cls.find(start):
            return workspace
        raise ConfigError(
            f"No workspace at or above {start.resolve()}.\n"
            "  Make one with `meshtui init`, or try one server with `meshtui --stdio COMMAND` or `meshtui --url URL`."
        )

    @property
    def folder(self) -> Path:
        return self.root / FOLDER

    @cached_property
    def config_file(self) -> Path:
        return self.folder / "config.toml"

    @property
    def notes_folder(self) -> Path:
        return self.folder / "augmentations"

    @property
    def snippets_folder(self) -> Path:
        return self.folder / "snippets"

    @property
    def tests_folder(self) -> Path:
        return self.folder / "tests"

    @property
    def secrets_file(self) -> Path:
        """Values for `${VAR}` that stay on this machine. A server gets only those that its settings name."""
        return self.folder / "state" / "secrets.env"

    @property
    def codemesh_folder(self) -> Path:
        return self.root / CODEMESH_FOLDER

    @cached_property
    def codemesh_config(self) -> Path:
        return self.codemesh_folder / "config.json"

    @cached_property
    def state_folder(self) -> Path:
        """Made on first use."""
        return self.make_state_folder()

    def make_state_folder(self) -> Path:
        """It is private to the user, and ignored by git."""
        folder = self.scratch_state or self.folder / "state"
        try:
            self.folder.mkdir(exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(0o700)
        except OSError as error:
            raise ConfigError(f"{folder}: cannot be made: {error.strerror}.") from error
        if not (folder / ".gitignore").exists():
            write_text(folder / ".gitignore", "*\n")
        return folder

    @contextmanager
    def lock(self, name: str, seconds: float = LOCK_SECONDS) -> Iterator[None]:
        """Hold a lock that every process on this workspace shares. Raises StorageError if it is not free in time."""
        from filelock import FileLock

        lock = FileLock(self.make_state_folder() / f"{name}.lock")
        try:
            lock.acquire(timeout=seconds)
        except TimeoutError as error:
            way_out = "If a meshtui process is stopped, resume it or end it."
            raise StorageError(f"{lock.lock_file}: another process holds this lock.\n  {way_out}") from error
        except OSError as error:
            raise StorageError(f"{lock.lock_file}: cannot be made: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()


def user_config_folder() -> Path:
    """Holds what the user edits: settings, keys and themes."""
    return platformdirs.user_config_path("meshtui", appauthor=False)


def user_data_folder() -> Path:
    """Holds what no repository may supply: accepted servers and sign-in tokens."""
    folder = platformdirs.user_data_path("meshtui", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
