"""Which process drives a run. An owner shows that it lives by holding a file lock."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from meshtui.errors import StorageError
from meshtui.events import Events, StateLost
from meshtui.workspace.paths import Workspace

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Owners:
    def __init__(self, workspace: Workspace, events: Events) -> None:
        self.id = f"{os.getpid()}-{secrets.token_hex(8)}"
        """Starts with the process id, which is only for telling a person what to look for."""
        self._folder = workspace.state_folder / "owners"
        self._lock: BaseFileLock | None = None
        # The lock's file went with the database. The next use of `me` makes a new one.
        events.subscribe(StateLost, lambda event: self.close())

    @property
    def me(self) -> str:
        """This process's id, for storing something under it. Its lock is taken first."""
        if self._lock is None:
            lock = self._file_lock(self.id)
            try:
                self._folder.mkdir(exist_ok=True)
                lock.acquire(blocking=False)
            except OSError as error:
                raise StorageError(f"{lock.lock_file}: cannot be made: {error.strerror}.") from error
            self._lock = lock
        return self.id

    def describe(self, owner: str) -> str:
        """An owner as a person can find it, with what to do if it has been stopped."""
        import psutil

        number = owner.partition("-")[0]
        if "-" not in owner or not number.isdecimal():
            return "another meshtui process."
        with suppress(psutil.Error):
            if psutil.Process(int(number)).status() in (psutil.STATUS_STOPPED, psutil.STATUS_TRACING_STOP):
                return f"process {number}, which is stopped. Resume it with `kill -CONT {number}`, or end it."
        return f"process {number}."

    def is_alive(self, owner: str) -> bool:
        if owner == self.id:
            return True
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
            self._path(self.id).unlink(missing_ok=True)
            self._lock = None

    def _path(self, owner: str) -> Path:
        return self._folder / f"{owner}.lock"

    def _file_lock(self, owner: str) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self._path(owner), thread_local=False)
