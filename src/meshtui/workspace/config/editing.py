"""Changes to `config.toml` that keep its comments."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

import tomli_w

from meshtui.errors import ConfigError, UnknownNameError, UsageError
from meshtui.events import Events, Notice
from meshtui.text import did_you_mean
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.acceptance import Acceptance
from meshtui.workspace.config.codemesh import parse_codemesh
from meshtui.workspace.config.layout import with_headings_restored, with_rule_added, with_server_renamed, without_server
from meshtui.workspace.config.parsing import parse_toml, validate_config
from meshtui.workspace.config.rules import ArgumentRule
from meshtui.workspace.config.settings import Config, Mode, Rule, ServerConfig
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.files import decode, read_bytes, read_text, write_text
from meshtui.workspace.paths import LOCK_SECONDS

Table = MutableMapping[str, Any]

TEMPLATE = """\
# Add a server with `meshtui add ID -- COMMAND` or `meshtui add ID --url URL`.
# Keep secrets out of this file: write "${TOKEN}", and set TOKEN in your environment.

[policy]
mode = "queue"  # what happens to an agent's write: queue, audit, direct or read-only
"""


class ConfigEditor:
    """Each edit locks the file, reads it again, and replaces it only if the result is valid.

    Every method raises ConfigError if the file, after the edit, would hold a mistake.
    """

    def __init__(self, source: ConfigSource, events: Events, lock_seconds: float = LOCK_SECONDS) -> None:
        self._lock_seconds = lock_seconds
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
        self._edit(lambda data: None)
        return True

    def add_server(self, server_id: str, settings: JsonObject, *, accept: bool = True) -> None:
        self.add_servers({server_id: settings}, accept=accept)

    def add_servers(self, entries: dict[str, JsonObject], *, accept: bool = True) -> None:
        """Add all of them or none. `accept` records that the person has seen their launch settings."""
        checked = {server_id: check_server(server_id, settings) for server_id, settings in entries.items()}

        def add(data: JsonObject) -> None:
            for server_id, settings in entries.items():
                _refuse_duplicate(_table(data, "servers"), server_id)
                data["servers"][server_id] = _plain(settings)

        self._edit(add, accept=checked if accept else None)

    def update_server(self, server_id: str, settings: JsonObject, *, new_id: str | None = None) -> None:
        """Make `settings` the server's whole table. Values that stay the same keep their comments."""
        name = new_id or server_id
        checked = check_server(name, settings)

        def update(data: JsonObject) -> None:
            _server(data, server_id)
            if name != server_id:
                _refuse_duplicate(data["servers"], name)
                del data["servers"][server_id]
            data["servers"][name] = _plain(settings)

        self._edit(update, lambda text: with_server_renamed(text, server_id, name), accept={name: checked})

    def remove_server(self, server_id: str) -> None:
        def remove(data: JsonObject) -> None:
            _server(data, server_id)
            del data["servers"][server_id]

        self._edit(remove, lambda text: without_server(text, server_id))

    def set_enabled(self, server_id: str, enabled: bool) -> None:
        self._edit(lambda data: _server(data, server_id).update(enabled=enabled))

    def set_rule(self, server_id: str, tool: str, rule: Rule) -> None:
        self.set_rules(server_id, {tool: rule})

    def add_rule(self, server_id: str, rule: ArgumentRule) -> None:
        """Append a rule on arguments, unless the server has the very same one."""
        written = rule.model_dump(exclude_defaults=True)

        def add(data: JsonObject) -> None:
            rules = _server(data, server_id).setdefault("rules", [])
            if isinstance(rules, list):
                rules.append(written)

        server = self.current.servers.get(server_id)
        if server is None or str(rule) not in map(str, server.rules):
            self._edit(add, lambda text: with_rule_added(text, server_id, written))

    def set_rules(self, server_id: str, rules: dict[str, Rule]) -> None:
        self._edit(lambda data: _table(_server(data, server_id), "tools").update(rules))

    def set_mode(self, mode: Mode) -> None:
        self._edit(lambda data: _table(data, "policy").update(mode=mode))

    def set_section(self, name: str, settings: JsonObject) -> None:
        """Make `settings` the whole of a top-level table, such as `assistant`."""
        self._edit(lambda data: data.update({name: _plain(settings)}))

    def _edit(
        self,
        change: Callable[[JsonObject], object],
        rewrite: Callable[[str], str] = str,
        accept: dict[str, ServerConfig] | None = None,
    ) -> None:
        """`change` says what the file must come to mean. `rewrite` may do part of that better than tomlkit."""
        path = self._workspace.config_file
        with self._workspace.lock("config", self._lock_seconds):
            original = read_bytes(path) if path.exists() else TEMPLATE.encode()
            text = decode(original, path)
            data = parse_toml(text, path)
            if copied := self._source.path != path:
                old = parse_codemesh(read_text(self._source.path), self._source.path)
                data["servers"] = _plain(old.model_dump(exclude_defaults=True).get("servers", {}))
            change(data)
            config = validate_config(data, path, text)
            edited = next((draft for draft in _drafts(text, data, rewrite) if _means(draft, config)), None)
            if edited is None:
                raise ConfigError(f"{path}: its layout cannot take this edit safely. Make the change by hand.")
            # Before the write, so that a running host never sees these settings unaccepted.
            Acceptance(self._workspace).accept(accept or {})
            write_text(path, edited.replace("\n", "\r\n") if b"\r\n" in original else edited)
        if copied:
            self._events.emit(Notice("Copied the servers of .codemesh/config.json into .meshtui/config.toml."))
        self._source.refresh()


def check_server(server_id: str, settings: JsonObject) -> ServerConfig:
    """Raises ConfigError if these settings would not be a valid server."""
    return validate_config({"servers": {server_id: _plain(settings)}}, "config").servers[server_id]


def _drafts(text: str, data: JsonObject, rewrite: Callable[[str], str]) -> Iterator[str]:
    """Texts that may mean `data`, the tidiest first."""
    import tomlkit
    from tomlkit.exceptions import TOMLKitError

    for start in dict.fromkeys([rewrite(text), text]):
        for all_inline in (False, True):
            with contextlib.suppress(TOMLKitError, ValueError):
                document = tomlkit.parse(start if start.endswith("\n") or not start else f"{start}\n")
                _update(document, data, (), all_inline)
                # tomlkit writes the escape character in a way that Python's own reader does not know.
                edited = re.sub(r"(?<!\\)((?:\\\\)*)\\e", r"\1\\u001b", dumped := tomlkit.dumps(document))
                for draft in dict.fromkeys([dumped, edited]):
                    yield with_headings_restored(start, draft)
                    yield draft
    if "#" not in text:
        yield tomli_w.dumps(data)


def _means(text: str, config: Config) -> bool:
    try:
        return validate_config(parse_toml(text, "draft"), "draft") == config
    except ConfigError:
        return False


def _refuse_duplicate(servers: JsonObject, server_id: str) -> None:
    if server_id in servers:
        raise UsageError(f"A server named {server_id} exists already. Choose another id, or remove that one first.")


def _server(data: JsonObject, server_id: str) -> JsonObject:
    servers = _table(data, "servers")
    if server_id not in servers:
        raise UnknownNameError(f"No server is named {server_id}.{did_you_mean(server_id, servers)}")
    return _table(servers, server_id)


def _table(parent: JsonObject, key: str) -> JsonObject:
    table = parent.setdefault(key, {})
    if not isinstance(table, dict):
        raise ConfigError(f"config.toml: {key}: should be a table.")
    return table


def _plain(value: Json) -> Json:
    """A copy as TOML holds it: with no None, and whole numbers written as such."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return int(value) if isinstance(value, float) and value.is_integer() else copy.copy(value)


def _update(table: Table, data: JsonObject, path: tuple[str, ...], all_inline: bool) -> None:
    """Touches only what differs."""
    from tomlkit.items import InlineTable

    for key in [key for key in table if key not in data]:
        del table[key]
    for key, value in data.items():
        if isinstance(value, dict) and isinstance(table.get(key), MutableMapping):
            _update(table[key], value, (*path, key), all_inline)
        elif (path or value) and not (key in table and _is_same(table[key], value)):
            table[key] = _item(value, (*path, key), all_inline or isinstance(table, InlineTable))


def _is_same(written: Json, value: Json) -> bool:
    """`PORT = 8080` may stay where a form hands back "8080"."""
    return bool(written == value or (isinstance(written, int) and str(written).lower() == value))


def _item(value: Json, path: tuple[str, ...], inline: bool) -> Json:
    import tomlkit

    if not isinstance(value, dict):
        return value
    inline = inline or (len(path) > 2 and path[-1] != "tools")
    table = tomlkit.inline_table() if inline else tomlkit.table(is_super_table=path == ("servers",) or None)
    for key, item in value.items():
        table[key] = _item(item, (*path, key), inline)
    return table
