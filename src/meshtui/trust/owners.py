"""Which process drives a run. An owner shows that it lives by holding a file lock."""

import secrets
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from meshtui.workspace.paths import Workspace

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Owners:
    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.state_folder / "owners"
        self._id = secrets.token_hex(8)
        self._lock: BaseFileLock | None = None

    @cached_property
    def me(self) -> str:
        """This process's id. The lock is held before anything can be stored under it."""
        self._folder.mkdir(exist_ok=True)
        self._lock = self._file_lock(self._id)
        self._lock.acquire()
        return self._id

    def is_me(self, owner: str) -> bool:
        return owner == self._id

    def is_alive(self, owner: str) -> bool:
        if self.is_me(owner):
            return self._lock is not None
        if not self._path(owner).exists():
            return False
        try:
            with self._file_lock(owner).acquire(blocking=False), suppress(OSError):
                self._path(owner).unlink()
        except TimeoutError:
            return True
        return False

    def prune(self) -> None:
        """Remove the lock files of killed processes."""
        for path in self._folder.glob("*.lock"):
            # A new file may be about to be locked.
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < time.time() - 3600:
                    self.is_alive(path.stem)

    def close(self) -> None:
        if self._lock:
            self._lock.release()
            self._path(self._id).unlink(missing_ok=True)
            self._lock = None

    def _path(self, owner: str) -> Path:
        return self._folder / f"{owner}.lock"

    def _file_lock(self, owner: str) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self._path(owner), thread_local=False)
