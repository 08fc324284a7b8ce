"""Merging imported servers into the config."""

import itertools
from collections.abc import Container, Iterable

from msgspec.structs import replace

from meshtui.values import Json
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.env_files import read_secrets
from meshtui.workspace.config.launch import command_words
from meshtui.workspace.config.settings import Config, ServerConfig
from meshtui.workspace.config.variables import fill_known
from meshtui.workspace.importing.clients import UNKNOWN
from meshtui.workspace.importing.entries import Entry, Imported, Plan
from meshtui.workspace.importing.moving import store_secrets
from meshtui.workspace.importing.tool_rules import is_denied, strictest
from meshtui.workspace.paths import Workspace


def plan_import(sources: Iterable[Imported], existing: Config) -> Plan:
    """What importing would do. Earlier sources win, and a server that is already here is never changed."""
    sources = list(sources)
    if not sources:
        return Plan([])
    root = sources[0].root
    secrets = read_secrets(Workspace(root))

    def identity(config: ServerConfig) -> tuple[Json, Json]:
        """What starts, and what it starts with. A secret that was moved counts as if still written out."""
        program = [command_words(config, root) + config.args, config.url]
        given = [config.cwd, config.env, config.headers, config.oauth and config.oauth.client_id]
        return fill_known(program, secrets, unescape=True), fill_known(given, secrets, unescape=True)

    known = {server_id: identity(config) for server_id, config in existing.servers.items()}
    entries = sorted((entry for source in sources for entry in source.entries), key=lambda entry: not entry.overrides)
    wanted = {entry.id for entry in entries}
    origins: dict[str, str] = {}
    by_client: dict[tuple[str, str], str] = {}
    planned = []
    for entry in entries:
        own = identity(ServerConfig.model_validate(entry.settings))
        # Two names in one file are two servers, however alike.
        alike = [key for key, other in known.items() if other == own and origins.get(key) != entry.source]
        twin = entry.id if entry.id in alike else next(iter(alike), None)
        if twin is None:
            is_same_program = entry.id in known and known[entry.id][0] == own[0]
            twin = by_client.get((entry.client, entry.id)) or (entry.id if is_same_program else None)
        if twin is not None:
            differs = [] if known[twin] == own else [f"Its settings differ from those of {twin}, which are kept."]
            # Its other notes are about settings that are not imported.
            denials = [note for note in entry.dropped if '"deny"' in note]
            planned.append(replace(entry, duplicate_of=twin, dropped=differs + denials))
        else:
            server_id = entry.id if entry.id not in known else _unused(entry.id[:120], {*known, *wanted})
            known[server_id], origins[server_id] = own, entry.source
            planned.append(replace(entry, id=server_id, renamed_from=None if server_id == entry.id else entry.id))
        if entry.client != UNKNOWN.name:
            by_client.setdefault((entry.client, entry.id), twin or planned[-1].id)
    return Plan(_with_twins_denials(planned, existing), [line for source in sources for line in source.skipped])


def apply_import(plan: Plan, editor: ConfigEditor, workspace: Workspace, *, move_secrets: bool) -> list[str]:
    """Add the plan's new servers, all or none, and give their ids.

    `move_secrets` puts their literal credentials in the workspace's private secrets file, and references in the config.
    """
    servers = {entry.id: entry.settings for entry in plan.new}
    if move_secrets:
        servers = store_secrets(servers, {entry.id: entry.secrets for entry in plan.new}, editor.current, workspace)
    if servers:
        editor.add_servers(servers, accept=False)
    return list(servers)


def _with_twins_denials(planned: list[Entry], existing: Config) -> list[Entry]:
    """A duplicate's denials go to its twin where that is new. A server that is already here gets only a note."""
    rules = {entry.id: entry.settings.get("tools", {}) for entry in planned if not entry.is_duplicate}
    noted = []
    for entry in planned:
        own, note = entry.settings.get("tools", {}), []
        if (twin := entry.duplicate_of) and "deny" in own.values():
            theirs = rules[twin] if twin in rules else existing.servers[twin].tools
            lacking = [name for name in (*own, *theirs) if is_denied(own, name) and not is_denied(theirs, name)]
            if lacking and twin in rules:
                rules[twin] = strictest(theirs, own)
                note = [f"What it denies is added to the rules of {twin}."]
            elif lacking:
                names = ", ".join(dict.fromkeys(lacking))
                note = [f'Add "deny" rules under [servers.{twin}.tools] for what only this entry denies: {names}.']
        noted.append(replace(entry, dropped=[*entry.dropped, *note]))
    return [
        entry
        if entry.is_duplicate or not rules[entry.id]
        else replace(entry, settings=entry.settings | {"tools": rules[entry.id]})
        for entry in noted
    ]


def _unused(name: str, taken: Container[str]) -> str:
    return next(choice for number in itertools.count(2) if (choice := f"{name}-{number}") not in taken)
