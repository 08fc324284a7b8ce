"""Putting an entry into a client's file: what would change, and changing it."""

import copy
import re
import tempfile
from pathlib import Path

from msgspec import Struct

from meshtui.errors import ConfigError, UsageError
from meshtui.values import JsonObject, as_object, as_text
from meshtui.workspace.config.settings import Config
from meshtui.workspace.config.variables import REFERENCE
from meshtui.workspace.connecting.clients import CLAUDE_DESKTOP, CODEX, Client
from meshtui.workspace.connecting.commands import own_command, words_of
from meshtui.workspace.connecting.documents import Saved, edit_document, table_at
from meshtui.workspace.connecting.entries import (
    CODEX_APPROVAL,
    UNHELD_MODES,
    config_of,
    gateway_entry,
    respelled,
    tap_entry,
    to_fill_in,
)
from meshtui.workspace.connecting.gateways import gateways_of, may_serve
from meshtui.workspace.connecting.merging import URL_KEYS, keeps_command, merged
from meshtui.workspace.connecting.places import Place, places_of, usual_file
from meshtui.workspace.connecting.switches import switched_off
from meshtui.workspace.connecting.variables import named_variables
from meshtui.workspace.masking import Masker, credentials_in_launch
from meshtui.workspace.paths import ONE_SERVER, Workspace


class Setup(Struct, frozen=True):
    client: Client
    place: Place
    name: str
    old: JsonObject | None
    new: JsonObject
    remarks: tuple[str, ...]
    """What the person should know or is left to do, a sentence each."""

    @property
    def is_change(self) -> bool:
        return self.new != self.old

    def preview(self) -> tuple[str, str]:
        """The entry before and after, with credentials masked. The rest of the file is never shown."""
        mask, old = Masker(), self.old or {}
        for key in (self.client.env_key, "headers", "http_headers"):
            values = {name: str(value) for name, value in as_object(old.get(key)).items()}
            mask.add(value for value in values.values() if not REFERENCE.fullmatch(value))
        for key in URL_KEYS:
            mask.add(credentials_in_launch(words_of(old), {}, as_text(old.get(key))))
        before, after = (self.client.text(self.name, mask.value(entry)) + "\n" for entry in (old, self.new))
        return "" if self.old is None else before, after

    def write(self) -> Saved:
        """The rest of the file is taken as it is by now. Raises ConfigError, and then nothing has changed."""

        def put(document: JsonObject) -> None:
            servers = table_at(document, self.place.keys, self.place.path)
            if servers.get(self.name) not in (self.old, self.new):
                raise ConfigError(f"{self.place.path}: its entry {self.name} has just been changed. Try again.")
            servers[self.name] = self.new

        return edit_document(self.place.path, put)


def plan_setup(client: Client, workspace: Workspace, tap: str | None = None) -> Setup:
    """Changes nothing. Raises ConfigError if the client's file, or the workspace's config, cannot be read."""
    root = workspace.root
    if _is_scratch(root):
        raise UsageError("This workspace is deleted when you quit. To connect an agent, start meshtui in a project.")
    config = config_of(workspace)
    entry = gateway_entry(client, workspace, config) if tap is None else tap_entry(client, workspace, config, tap)
    places, usual = places_of(client, root), usual_file(client, root)
    # An entry of this name that the client prefers would hide a new one, so that is the one to change.
    place = next(each for each in places if each.path == usual or each.defines(entry.name))
    if place.error:
        raise ConfigError(f"{place.error}\n  The file was not changed.")
    servers = table_at(copy.deepcopy(place.document), place.keys, place.path)
    gateways = [] if tap else list(gateways_of(client, root))
    name = entry.name if place.defines(entry.name) else _name_in_use(gateways, place, root) or entry.name
    old = table_at(servers, [name], place.path) if servers.get(name) is not None else None
    if tap is None:
        new = merged(client, old or {}, entry.server)
        remarks = list(entry.remarks) if new != old and new.get(CODEX_APPROVAL) == "approve" else []
        if config.policy.mode in UNHELD_MODES and new.get(CODEX_APPROVAL) == "approve":
            del new[CODEX_APPROVAL]
            remarks.append(f"Codex will ask before each snippet again, as {config.policy.mode} mode holds no write.")
        if name != entry.name:
            remarks.append(f"The entry {name} starts this gateway already, so no second one is added.")
        remarks += [
            f"{other} in {each.path} starts a gateway too. Remove one, or the agent sees each tool twice."
            for each, other in gateways
            if other != name
        ]
        remarks += _gateway_remarks(client, workspace, config, old or {}, new)
        if old and not keeps_command(old, new):
            remarks += _replacement_remarks(client, place, root, old)
    else:
        new = merged(client, old or {}, _with_variables(client, entry.server))
        remarks = [*entry.remarks, *to_fill_in(entry, new)]
    if old and keeps_command(old, entry.server):
        remarks.append(
            f"The command of {name} is left as it is, since it runs through a shell, a container or another machine. "
            f"Check that it uses the workspace {root}."
        )
    if _is_off(client, root, places, place, name, new):
        remarks.append(f"{name} is switched off in {client.title}. Switch it on there.")
    return Setup(client, place, name, old, new, tuple(remarks))


def _name_in_use(gateways: list[tuple[Place, str]], place: Place, root: Path) -> str | None:
    """That of this workspace's gateway in `place`. One with no -C in a user's file serves other projects too."""
    for name in (name for each, name in gateways if each == place):
        if place.is_only_for(root) or str(root) in words_of(place.servers[name]):
            return name
    return None


def _replacement_remarks(client: Client, place: Place, root: Path, old: JsonObject) -> list[str]:
    command = own_command(old)
    if command is None:
        return ["This takes the place of another entry of the same name."]
    if may_serve(old, root) and (command.folder or place.is_only_for(root)):
        return []
    remarks = [f"This takes the place of the gateway for {command.folder or 'your other projects'}."]
    off = [name for name, entry in place.servers.items() if entry.get("enabled") is False and entry != old]
    if client is CODEX and off:
        remarks.append(f"Codex is left with no route to {', '.join(off)} there, until you set enabled to true.")
    return remarks


def _gateway_remarks(
    client: Client, workspace: Workspace, config: Config, old: JsonObject, new: JsonObject
) -> list[str]:
    remarks = []
    if client is CODEX and not old:
        remarks.append("For `codex exec` to wait until the server is up, add required = true to the entry.")
    if client is CLAUDE_DESKTOP:
        names = [name for name in named_variables(config, workspace) if name not in as_object(new.get("env"))]
        if names:
            remarks.append(
                f"Claude Desktop does not pass on {', '.join(names)}. Put the values in {workspace.secrets_file}."
            )
    if not config.servers:
        remarks.append("The workspace has no server yet. Connect again once you have added or imported some.")
    return remarks


def _with_variables(client: Client, server: JsonObject) -> JsonObject:
    """Codex expands no reference, but has settings that name a variable for it to pass on or to send."""
    if client is not CODEX:
        return dict(respelled(server, client))
    env, headers = as_object(server.get("env")), dict(as_object(server.get("http_headers")))
    names = [name for name, value in env.items() if value == f"${{{name}}}"]
    named: JsonObject = {"env_vars": names, "env_http_headers": {}}
    for header, value in list(headers.items()):
        if header.lower() == "authorization" and (found := re.fullmatch(r"Bearer \$\{(\w+)\}", value)):
            named["bearer_token_env_var"] = found[1]
        elif found := re.fullmatch(r"\$\{(\w+)\}", value):
            named["env_http_headers"][header] = found[1]
        if found:
            del headers[header]
    rest = {"env": {name: value for name, value in env.items() if name not in names}, "http_headers": headers}
    return {key: value for key, value in (server | rest | named).items() if value}


def _is_off(client: Client, root: Path, places: list[Place], place: Place, name: str, entry: JsonObject) -> bool:
    document = copy.deepcopy(place.document)
    table_at(document, place.keys, place.path)[name] = entry
    written = Place(place.path, place.keys, document)
    try:
        return name in switched_off(client, root, [written if each is place else each for each in places], written)
    except ConfigError:
        # Looking for direct routes reports the broken file.
        return False


def _is_scratch(root: Path) -> bool:
    is_temporary = root.parent.parent == Path(tempfile.gettempdir()).resolve() and root.parent.match("meshtui-*")
    return is_temporary and root.name in ("demo", ONE_SERVER)
