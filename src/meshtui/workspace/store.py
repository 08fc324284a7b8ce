"""The state database, which every process on a workspace shares."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from meshtui.errors import MeshError

MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 30


class Store:
    """One SQLite connection in WAL mode, for one thread. Nothing may be awaited inside a transaction."""

    def __init__(self, path: Path, migrations: Path = MIGRATIONS) -> None:
        """Open the database, and bring it up to date with the numbered `.sql` files in `migrations`."""
        self.path = path
        try:
            self._db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
            self._db.row_factory = sqlite3.Row
            self._enter_wal()
            self._db.executescript("PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 8388608;")
            self._migrate(sorted(migrations.glob("*.sql")))
        except sqlite3.Error as error:
            raise MeshError(
                f"{path}: cannot be opened: {error}.\n  If it is damaged, move it away. Config and notes are not in it."
            ) from error
        self._version = self.value("PRAGMA data_version")

    def close(self) -> None:
        self._db.close()

    def execute(self, sql: str, *parameters: object) -> int:
        """Run one statement, and return how many rows it changed."""
        return self._db.execute(sql, parameters).rowcount

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._db.executemany(sql, rows)

    def put(self, table: str, **columns: object) -> None:
        """Insert a row, in place of any with the same key."""
        marks = ", ".join("?" * len(columns))
        self.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values())

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self._db.execute(sql, parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> sqlite3.Row | None:
        return next(iter(self.rows(sql, *parameters)), None)

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        row = self.row(sql, *parameters)
        return None if row is None else row[0]

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """All or nothing, with other writers shut out. Inside another transaction, it joins that one.

        Every commit survives a killed process. A `durable` one also survives a power cut.
        """
        if self._db.in_transaction:
            yield
            return
        if durable:
            self._db.execute("PRAGMA synchronous = FULL")
        try:
            self._db.execute("BEGIN IMMEDIATE")
            with self._db:
                yield
        finally:
            if durable:
                self._db.execute("PRAGMA synchronous = NORMAL")

    @contextmanager
    def erasing(self) -> Iterator[None]:
        """A transaction whose deleted content is overwritten on disk."""
        previous = self.value("PRAGMA secure_delete")
        self._db.execute("PRAGMA secure_delete = ON")
        try:
            with self.transaction():
                yield
        finally:
            self._db.execute(f"PRAGMA secure_delete = {previous}")
        if not self._db.in_transaction:
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def changed_elsewhere(self) -> bool:
        """Whether another connection has committed since this was last asked."""
        previous, self._version = self._version, self.value("PRAGMA data_version")
        return bool(previous != self._version)

    def _enter_wal(self) -> None:
        # SQLite does not apply its busy timeout to this step when two processes make the file at once.
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self, scripts: list[Path]) -> None:
        if self.value("PRAGMA user_version") == len(scripts):
            return
        with self.transaction():
            version = self.value("PRAGMA user_version")
            if version > len(scripts):
                raise MeshError(f"{self.path}: written by a newer meshtui (format {version}). Upgrade meshtui.")
            for script in scripts[version:]:
                # One statement at a time, because `executescript` would end the transaction.
                statement = ""
                for line in script.read_text(encoding="utf-8").splitlines(keepends=True):
                    if sqlite3.complete_statement(statement := statement + line):
                        self._db.execute(statement)
                        statement = ""
                self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {len(scripts)}")
