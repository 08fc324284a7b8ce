"""The bundled `state` server: JSON values by key, which runs and processes of one workspace share."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Annotated, Any

from pydantic import Field

from meshtui.errors import ToolError
from meshtui.inline.functions import LOCAL_READ, LOCAL_WRITE, FunctionServer
from meshtui.values import compact
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.paths import Workspace

MAX_VALUE_BYTES = 8 * 1024 * 1024
MAX_STORE_BYTES = 256 * 1024 * 1024

Key = Annotated[str, Field(min_length=1, max_length=1000)]


def create(launch: Launch) -> FunctionServer:
    workspace, server = Workspace(launch.root), launch.server

    @contextmanager
    def database() -> Iterator[sqlite3.Connection]:
        file = workspace.make_state_folder() / "values.sqlite"
        with closing(sqlite3.connect(file, timeout=30)) as connection, connection:
            connection.execute("CREATE TABLE IF NOT EXISTS entries (server, key, value, PRIMARY KEY (server, key))")
            yield connection

    def get(key: Key, default: Any = None) -> Any:
        """Read the value that is stored under a key, or `default` if there is none."""
        with database() as db:
            row = db.execute("SELECT value FROM entries WHERE server = ? AND key = ?", (server, key)).fetchone()
        return json.loads(row[0]) if row else default

    def keys(prefix: str = "") -> list[str]:
        """List the stored keys that start with a prefix, in order."""
        with database() as db:
            rows = db.execute("SELECT key FROM entries WHERE server = ? ORDER BY key", (server,)).fetchall()
        return [key for (key,) in rows if key.startswith(prefix)]

    def set(key: Key, value: Any) -> None:
        """Store any JSON value under a key, for later runs."""
        data = compact(value).encode()
        if len(data) > MAX_VALUE_BYTES:
            raise ToolError(f"The value is larger than the limit of {MAX_VALUE_BYTES // 2**20} MiB.")
        with database() as db:
            db.execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", (server, key, data))
            if db.execute("SELECT sum(length(value) + length(key)) FROM entries").fetchone()[0] > MAX_STORE_BYTES:
                raise ToolError(f"The store would pass its limit of {MAX_STORE_BYTES // 2**20} MiB. Delete some keys.")

    def delete(key: Key) -> bool:
        """Remove a key, and say whether it was there."""
        with database() as db:
            return db.execute("DELETE FROM entries WHERE server = ? AND key = ?", (server, key)).rowcount > 0

    return FunctionServer("state", {get: LOCAL_READ, keys: LOCAL_READ, set: LOCAL_WRITE, delete: LOCAL_WRITE})
