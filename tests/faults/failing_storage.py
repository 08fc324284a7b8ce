"""Makes the state database fail at a chosen operation, with the errors that SQLite itself gives."""

import sqlite3
import time

from tests.support import core_of


class FailingStorage:
    """Stands between each core and its connection. Polls fail along with the rest, but are not counted."""

    def __init__(self, *meshes):
        self.count = 0
        self.has_failed = False
        self._at, self._seconds, self._until, self._writes_only = None, 0, 0, False
        for mesh in meshes:
            store = core_of(mesh).store
            store._db = _Connection(store._db, self)

    def fail_at(self, number, seconds=0):
        """Fail that operation from now, and all others for so many seconds after it."""
        self.count, self.has_failed, self._at, self._seconds = 0, False, number, seconds

    def fill_disk(self):
        """Until `mend`, reads work and no commit does."""
        self._writes_only, self._until = True, float("inf")

    def fill_disk_when_tools_are_listed(self, mesh):
        """That is the last slow step before an approved write is sent. It happens once."""

        def listen(frame):
            if frame.method == "tools/list":
                listeners.remove(listen)
                self.fill_disk()

        listeners = core_of(mesh).servers.tap_listeners
        listeners.append(listen)

    def mend(self):
        self._at, self._until, self._writes_only = None, 0, False

    def before(self, statement):
        self.count += "data_version" not in statement
        if self._at is not None and self.count >= self._at:
            self._at, self._until, self.has_failed = None, time.monotonic() + self._seconds, True
        elif time.monotonic() >= self._until or (self._writes_only and statement != "COMMIT"):
            return
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error


class _Connection:
    def __init__(self, real, storage):
        self._real, self._storage = real, storage

    def __getattr__(self, name):
        return getattr(self._real, name)

    def execute(self, statement, parameters):
        self._storage.before(statement)
        return self._real.execute(statement, parameters)

    def executemany(self, statement, rows):
        self._storage.before(statement)
        return self._real.executemany(statement, rows)
