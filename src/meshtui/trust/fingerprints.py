"""Whether another process resolves a server's variables as the run's first owner did, without storing them."""

import hmac
import secrets
from functools import cached_property

from meshtui.errors import RefusedError
from meshtui.servers.pool import Servers
from meshtui.workspace.store import Store

Prints = dict[str, dict[str, str]]
"""Keyed hashes, by server and variable."""

_LAUNCH = ""
"""In place of a variable's name, this key holds the digest of the launch settings."""


class Fingerprints:
    def __init__(self, servers: Servers, store: Store) -> None:
        self._servers = servers
        self._store = store

    def take(self) -> Prints:
        return {connection.id: self._of(connection.id) for connection in self._servers}

    def compare(self, recorded: Prints, server: str) -> None:
        """Raises RefusedError, which names the variables that differ."""
        if server not in recorded or server not in self._servers:
            return
        ours, theirs = self._of(server), recorded[server]
        # With the same settings, a variable that only one side has (from pass_env or a file) is a difference too.
        same_settings = ours[_LAUNCH] == theirs.get(_LAUNCH)
        names = ours.keys() | theirs.keys() if same_settings else (ours.keys() & theirs.keys()) - {_LAUNCH}
        if differing := sorted(name for name in names if ours.get(name) != theirs.get(name)):
            raise RefusedError(
                f"{server}: {', '.join(differing)} is not the same here as it was for the agent.\n"
                "  Decide from a shell with the agent's variables, or start the agent's gateway again."
            )

    def _of(self, server: str) -> dict[str, str]:
        connection = self._servers[server]
        return {_LAUNCH: connection.config.launch_digest} | {
            name: hmac.digest(self._key, repr(value).encode(), "sha256").hex()[:24]
            for name, value in connection.launch.variables.items()
        }

    @cached_property
    def _key(self) -> bytes:
        self._store.execute("INSERT OR IGNORE INTO meta VALUES ('fingerprint_key', ?)", secrets.token_hex(32))
        return bytes.fromhex(self._store.value("SELECT value FROM meta WHERE key = 'fingerprint_key'"))
