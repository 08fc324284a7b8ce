"""A SQLite database that several processes share, with numbered migrations."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from meshtui.errors import StorageError

T = TypeVar("T")

MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 30

_WAYS_OUT = {
    sqlite3.SQLITE_BUSY: "Another process holds its lock. If a meshtui process is stopped, resume it or end it.",
    sqlite3.SQLITE_FULL: "The disk is full. Free some space.",
    sqlite3.SQLITE_IOERR: "Check that the disk has space, and that it works.",
    sqlite3.SQLITE_CANTOPEN: "Check that its folder exists, can be written, and has space.",
    sqlite3.SQLITE_READONLY: "Check that you can write to it and to its folder.",
    sqlite3.SQLITE_PROTOCOL: "Other processes are contending for it. Try again.",
    sqlite3.SQLITE_NOMEM: "Free some memory.",
}
"""For the failures that can pass. Any other means that the file is damaged."""
_IF_DAMAGED = "If it is damaged, move it away. Config and notes are not in it."


class Store:
    """One connection in WAL mode, for one thread, which waits for other writers. Failures raise StorageError."""

    _db: sqlite3.Connection
    _version: int | None
    _is_in_transaction: bool
    _is_durable: bool

    def __init__(self, path: Path, migrations: Path = MIGRATIONS) -> None:
        """Open the database, and bring it up to date with the numbered `.sql` files in `migrations`."""
        self.path = path
        self._scripts = sorted(migrations.glob("*.sql"))
        self._open(BUSY_SECONDS)

    def close(self) -> None:
        self._db.close()

    def execute(self, sql: str, *parameters: object) -> int:
        """Run one statement, and return how many rows it changed."""
        return self._run(lambda: self._db.execute(sql, parameters).rowcount)

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._run(lambda: self._db.executemany(sql, rows))

    def put(self, table: str, **columns: object) -> None:
        """Insert a row, in place of any with the same key."""
        marks = ", ".join("?" * len(columns))
        self.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values())

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self._run(lambda: self._db.execute(sql, parameters).fetchall())

    def row(self, sql: str, *parameters: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.row(sql, *parameters)
        return None if row is None else row[0]

    def decoded(self, decode: Callable[[sqlite3.Row], T], sql: str, *parameters: object) -> list[T]:
        """Each row through a codec. SQLite does not notice damage inside a value, so that shows only here."""
        rows = self.rows(sql, *parameters)
        try:
            return [decode(row) for row in rows]
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise self._damage("a stored value is malformed") from error

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing, with other writers shut out. Inside another transaction, it joins that one.

        Nothing may be awaited inside. Every commit survives a killed process; a `durable` one also a power cut.
        """
        if self._is_in_transaction:
            yield
            return
        if durable != self._is_durable:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._is_durable = durable
        self.execute("BEGIN IMMEDIATE")
        self._is_in_transaction = True
        try:
            yield
            self.execute("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                self._db.rollback()
            raise
        finally:
            self._is_in_transaction = False

    def changed_elsewhere(self) -> bool:
        """Whether another connection has committed since this was last asked."""
        previous, self._version = self._version, self.value("PRAGMA data_version")
        return bool(previous != self._version)

    def is_replaced(self) -> bool:
        """Whether its files have been deleted or replaced, so that no other process would see what is written."""
        return self._file_ids() != self._opened_files

    def _run(self, operation: Callable[[], T]) -> T:
        """Every use of the connection passes through here."""
        try:
            return operation()
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError, sqlite3.DataError):
            # These are faults of the statement, not of the storage.
            raise
        except sqlite3.Error as error:
            # Extended codes keep the primary code in their lowest byte.
            if way_out := _WAYS_OUT.get(getattr(error, "sqlite_errorcode", 0) & 0xFF):
                raise StorageError(f"{self.path}: {error}.\n  {way_out}") from error
            raise self._damage(str(error).partition(" with text ")[0]) from error
        except UnicodeDecodeError as error:
            raise self._damage("its schema is malformed") from error

    def _damage(self, cause: str) -> StorageError:
        return StorageError(f"{self.path}: cannot be read: {cause}.\n  {_IF_DAMAGED}", may_pass=False)

    def _open(self, busy_seconds: float) -> None:
        self._is_in_transaction = self._is_durable = False
        self._db = self._run(lambda: sqlite3.connect(self.path, timeout=busy_seconds, isolation_level=None))
        self._db.row_factory = sqlite3.Row
        # This is noted at once, since the file may be deleted during the steps below. Its log exists only after them.
        connected = self._file_ids()[0]
        try:
            self._enter_wal(time.monotonic() + busy_seconds)
            self.execute("PRAGMA synchronous = NORMAL")
            # Without this, a sync on macOS leaves the data in the drive's cache. Other systems ignore it.
            self.execute("PRAGMA fullfsync = ON")
            self.execute("PRAGMA journal_size_limit = 8388608")
            self._migrate()
            self._version = self.value("PRAGMA data_version")
        except BaseException:
            self._db.close()
            raise
        self._opened_files = [connected, *self._file_ids()[1:]]

    def _file_ids(self) -> list[int | None]:
        ids: list[int | None] = []
        for suffix in ("", "-wal", "-shm"):
            try:
                ids.append(os.stat(f"{self.path}{suffix}").st_ino)
            except OSError:
                ids.append(None)
        return ids

    def _enter_wal(self, deadline: float) -> None:
        # SQLite does not apply its busy timeout to this step when two processes make the file at once.
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
                return
            except StorageError as error:
                is_busy = getattr(error.__cause__, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self) -> None:
        if self.value("PRAGMA user_version") == len(self._scripts):
            return
        with Store.transaction(self):
            version = self.value("PRAGMA user_version")
            if version > len(self._scripts):
                message = f"{self.path}: written by a newer meshtui (format {version}). Upgrade meshtui."
                raise StorageError(message, may_pass=False)
            for script in self._scripts[version:]:
                # One statement at a time, because `executescript` would end the transaction.
                statement = ""
                for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
                    if sqlite3.complete_statement(statement := statement + line):
                        self.execute(statement)
                        statement = ""
                self.execute(statement)
            self.execute(f"PRAGMA user_version = {len(self._scripts)}")
