"""Changes to `config.toml` that keep its comments."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from meshtui.errors import ConfigError, UnknownNameError, UsageError
from meshtui.events import Events, Notice
from meshtui.text import did_you_mean
from meshtui.values import Json, JsonObject
from meshtui.workspace.acceptance import Acceptance
from meshtui.workspace.codemesh import parse_codemesh
from meshtui.workspace.config import Config, Mode, Rule, ServerConfig
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.parsing import parse_config, parse_toml, validate_config
from meshtui.workspace.source import ConfigSource

Table = MutableMapping[str, Any]

TEMPLATE = """\
# Add a server with `meshtui add ID -- COMMAND` or `meshtui add ID --url URL`.
# Keep secrets out of this file: write "${TOKEN}", and set TOKEN in your environment.

[policy]
mode = "queue"  # what happens to an agent's write: queue, audit, direct or read-only
"""


class ConfigEditor:
    """Each edit locks the file, reads it again, and replaces it only if the result is valid.

    Every method raises ConfigError if the file, before or after the edit, holds a mistake.
    """

    def __init__(self, source: ConfigSource, events: Events) -> None:
        self._source = source
        self._workspace = source.workspace
        self._events = events

    @property
    def current(self) -> Config:
        return self._source.refresh()

    def create(self) -> bool:
        """Write the first config, and say whether there was none."""
        if self._workspace.config_file.exists():
            return False
        with self._document():
            return True

    def add_server(self, server_id: str, settings: JsonObject, *, accept: bool = True) -> None:
        self.add_servers({server_id: settings}, accept=accept)

    def add_servers(self, entries: dict[str, JsonObject], *, accept: bool = True) -> None:
        """Add all of them or none. `accept` records that the person has seen their launch settings."""
        with self._document() as document:
            servers = _table(document, "servers")
            for server_id, settings in entries.items():
                _refuse_duplicate(servers, server_id)
                checked = check_server(server_id, settings)
                _update(_table(servers, server_id), settings)
                if accept:
                    Acceptance(self._workspace).accept({server_id: checked})

    def update_server(self, server_id: str, settings: JsonObject, *, new_id: str | None = None) -> None:
        """Make `settings` the server's whole table. Values that stay the same keep their comments."""
        new_id = new_id or server_id
        checked = check_server(new_id, settings)
        with self._document() as document:
            table = _server(document, server_id)
            _update(table, settings)
            if new_id != server_id:
                _refuse_duplicate(document["servers"], new_id)
                del document["servers"][server_id]
                # A parsed table remembers its header, and so do the tables inside it.
                if hasattr(table, "invalidate_display_name"):
                    table.invalidate_display_name()
                document["servers"][new_id] = table
            Acceptance(self._workspace).accept({new_id: checked})

    def remove_server(self, server_id: str) -> None:
        with self._document() as document:
            _server(document, server_id)
            del document["servers"][server_id]

    def set_enabled(self, server_id: str, enabled: bool) -> None:
        with self._document() as document:
            _server(document, server_id)["enabled"] = enabled

    def set_rule(self, server_id: str, tool: str, rule: Rule) -> None:
        with self._document() as document:
            _table(_server(document, server_id), "tools")[tool] = rule

    def set_mode(self, mode: Mode) -> None:
        with self._document() as document:
            _table(document, "policy")["mode"] = mode

    def set_section(self, name: str, settings: JsonObject) -> None:
        """Make `settings` the whole of a top-level table, such as `assistant`."""
        with self._document() as document:
            _update(_table(document, name), settings)

    @contextmanager
    def _document(self) -> Iterator[Table]:
        path = self._workspace.config_file
        with self._workspace.lock("config"):
            copied = self._source.path != path
            text = read_text(path) if path.exists() else TEMPLATE
            parse_toml(text, path)
            document = tomlkit.parse(text)
            if copied:
                old = parse_codemesh(read_text(self._source.path), self._source.path)
                for server_id, server in old.servers.items():
                    _update(_table(_table(document, "servers"), server_id), server.model_dump(exclude_defaults=True))
            yield document
            edited = tomlkit.dumps(document)
            if parse_config(edited, path) != validate_config(document.unwrap(), path):
                raise ConfigError(f"{path}: its layout cannot take this edit safely. Make the change by hand.")
            write_text(path, edited)
        if copied:
            self._events.emit(Notice("Copied the servers of .codemesh/config.json into .meshtui/config.toml."))
        self._source.refresh()


def check_server(server_id: str, settings: JsonObject) -> ServerConfig:
    """Raises ConfigError if these settings would not be a valid server."""
    return validate_config({"servers": {server_id: settings}}, "config").servers[server_id]


def _refuse_duplicate(servers: Table, server_id: str) -> None:
    if server_id in servers:
        raise UsageError(f"A server named {server_id} exists already. Choose another id, or remove that one first.")


def _server(document: Table, server_id: str) -> Table:
    servers = document.get("servers", {})
    if server_id not in servers:
        raise UnknownNameError(f"No server is named {server_id}.{did_you_mean(server_id, servers)}")
    return _table(servers, server_id)


def _table(parent: Table, key: str) -> Table:
    if key not in parent:
        inline = isinstance(parent, InlineTable)
        parent[key] = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=key == "servers" or None)
    table = parent[key]
    if not isinstance(table, MutableMapping):
        raise ConfigError(f"config.toml: {key}: should be a table.")
    return table


def _update(table: Table, settings: JsonObject) -> None:
    for key in [key for key in table if settings.get(key) is None]:
        del table[key]
    for key, value in settings.items():
        if value is None or (key in table and table[key] == value):
            continue
        if isinstance(value, dict) and (key == "tools" or isinstance(table.get(key), MutableMapping)):
            _update(_table(table, key), value)
        else:
            table[key] = _item(value)


def _item(value: Json) -> Json:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update({key: item for key, item in value.items() if item is not None})
        return inline
    return int(value) if isinstance(value, float) and value.is_integer() else value
