"""Merging imported servers into the config."""

import copy
import itertools
import os
from collections.abc import Container, Iterable
from dataclasses import replace

from meshtui.values import Json, JsonObject
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.env_files import append_values, read_secrets
from meshtui.workspace.config.launch import command_words
from meshtui.workspace.config.settings import Config, ServerConfig
from meshtui.workspace.config.variables import fill_known
from meshtui.workspace.importing.clients import UNKNOWN
from meshtui.workspace.importing.entries import Imported, Plan, Secret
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
        return fill_known(program, secrets), fill_known(given, secrets)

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
            planned.append(replace(entry, duplicate_of=twin, dropped=differs))
        else:
            server_id = entry.id if entry.id not in known else _unused(entry.id[:120], {*known, *wanted})
            known[server_id], origins[server_id] = own, entry.source
            planned.append(replace(entry, id=server_id, renamed_from=None if server_id == entry.id else entry.id))
        if entry.client != UNKNOWN.name:
            by_client.setdefault((entry.client, entry.id), twin or planned[-1].id)
    return Plan(planned, [line for source in sources for line in source.skipped])


def apply_import(plan: Plan, editor: ConfigEditor, workspace: Workspace, *, move_secrets: bool) -> list[str]:
    """Add the plan's new servers, all or none, and give their ids.

    `move_secrets` puts their literal credentials in the workspace's private secrets file, and references in the config.
    """
    servers = {entry.id: entry.settings for entry in plan.new}
    if move_secrets and plan.has_secrets:
        with workspace.lock("secrets"):
            stored = read_secrets(workspace)
            values = dict(stored)
            # A name that the config uses already must keep the value that it has.
            reserved = str([servers, editor.current.model_dump()])
            servers = {entry.id: without_secrets(entry.settings, entry.secrets, values, reserved) for entry in plan.new}
            # First, so that no config ever refers to a secret that is not stored.
            append_values(workspace.secrets_file, {name: values[name] for name in values if name not in stored})
    if servers:
        editor.add_servers(servers, accept=False)
    return list(servers)


def without_secrets(
    settings: JsonObject, secrets: Iterable[Secret], values: dict[str, str], reserved: str
) -> JsonObject:
    """A copy with a reference for each secret, which is added to `values` under a name that `reserved` does not use."""
    settings = copy.deepcopy(settings)
    for secret in secrets:
        for name in itertools.chain([secret.variable], (f"{secret.variable}_{n}" for n in itertools.count(2))):
            is_used = f"${{{name}}}" in reserved or f"${{{name}:" in reserved
            is_free = name not in values and (not is_used or os.environ.get(name) == secret.value)
            if is_free or values.get(name) == secret.value:
                break
        values[name] = secret.value
        holder: Json = settings
        for key in secret.path[:-1]:
            holder = holder[key]
        # Only its own place, since a password may also be the user name or the scheme: postgres://postgres:postgres@host.
        text = holder[secret.path[-1]]
        marked = f":{secret.value}@" if f":{secret.value}@" in text else secret.value
        before, _, after = text.rpartition(marked)
        holder[secret.path[-1]] = before + (f"${{{name}}}" if marked == secret.value else f":${{{name}}}@") + after
    return settings


def _unused(name: str, taken: Container[str]) -> str:
    return next(choice for number in itertools.count(2) if (choice := f"{name}-{number}") not in taken)
