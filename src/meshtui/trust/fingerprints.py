"""Whether another process resolves a server's variables as the run's first owner did, without storing them."""

import hmac
import secrets

from meshtui.servers.pool import Servers
from meshtui.workspace.state import StateStore

Prints = dict[str, dict[str, str]]
"""Keyed hashes, by server and variable."""

_LAUNCH = ""
"""In place of a variable's name, this key holds the digest of the launch settings."""


class Fingerprints:
    def __init__(self, servers: Servers, store: StateStore) -> None:
        self._servers = servers
        self._store = store

    def take(self) -> Prints:
        """Call it in the transaction that stores them, as it may have to store the key too."""
        self._store.execute("INSERT OR IGNORE INTO meta VALUES ('fingerprint_key', ?)", secrets.token_hex(32))
        key = self._key()
        return {connection.id: self._of(connection.id, key) for connection in self._servers}

    def differing(self, recorded: Prints, server: str) -> list[str]:
        """The names of the server's variables that have another value in this process."""
        if server not in recorded or server not in self._servers:
            return []
        ours, theirs = self._of(server, self._key()), recorded[server]
        # With the same settings, a variable that only one side has (from pass_env or a file) is a difference too.
        same_settings = ours[_LAUNCH] == theirs.get(_LAUNCH)
        names = ours.keys() | theirs.keys() if same_settings else (ours.keys() & theirs.keys()) - {_LAUNCH}
        return sorted(name for name in names if ours.get(name) != theirs.get(name))

    def _of(self, server: str, key: bytes) -> dict[str, str]:
        connection = self._servers[server]
        return {_LAUNCH: connection.config.launch_digest} | {
            name: hmac.digest(key, repr(value).encode(), "sha256").hex()[:24]
            for name, value in connection.launch.variables.items()
        }

    def _key(self) -> bytes:
        query = "SELECT value FROM meta WHERE key = 'fingerprint_key'"
        return b"".join(self._store.decoded(lambda row: bytes.fromhex(row[0]), query))
