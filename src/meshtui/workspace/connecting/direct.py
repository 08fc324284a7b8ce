"""The entries by which a client reaches a workspace's servers without the gateway, and so without its gate."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from meshtui.errors import ConfigError
from meshtui.text import one_line
from meshtui.values import JsonObject, as_text
from meshtui.workspace.config.settings import Config
from meshtui.workspace.connecting.clients import CLAUDE_CODE, CLIENTS, GEMINI, OPENCODE, Client
from meshtui.workspace.connecting.commands import own_command, tap_port
from meshtui.workspace.connecting.entries import config_of
from meshtui.workspace.connecting.gateways import gateways_of
from meshtui.workspace.connecting.merging import URL_KEYS
from meshtui.workspace.connecting.places import Place, places_of
from meshtui.workspace.connecting.switches import Switch, switch_for, switched_off
from meshtui.workspace.importing import plan_import, read_file
from meshtui.workspace.paths import Workspace


class DirectRoute(Struct, frozen=True):
    client: Client
    server_id: str
    name: str
    """What the client calls the server."""
    path: Path
    switch: Switch | None
    """None where only the client itself can switch it off."""
    is_certain: bool
    """Otherwise it has the server's name and other settings."""

    @property
    def is_suggested(self) -> bool:
        """Whether switching it off can cost the person nothing."""
        return self.is_certain and self.switch is not None and not self.switch.is_for_all_projects

    def __str__(self) -> str:
        alias = "" if self.name == self.server_id else f", as {self.name}"
        advice = "" if self.switch else f" Switch it off in {self.client.title}'s list of servers."
        if not self.is_certain:
            has = f"{self.client.title} also has a server named {self.name}, with other settings, in {self.path}."
            return f"{has} Its writes pass no gate.{advice}"
        reach = f"{self.client.title} also reaches {self.server_id} directly{alias}, through {self.path}."
        return f"{reach} Those writes pass no gate.{advice}"


def direct_routes(client: Client, workspace: Workspace) -> tuple[list[DirectRoute], list[str]]:
    """The routes, and a warning for each file that could not be checked."""
    root, config = workspace.root, config_of(workspace)
    places = places_of(client, root)
    routes, warnings, seen = [], [], set[str]()
    for place in places:
        try:
            if place.error:
                raise place.error
            unused = switched_off(client, root, places, place) | seen
            known = _known_servers(place, config, root)
            namesakes = [name for name in _others(place) if name in config.servers and place.defines(name)]
            for name, server_id in (known | {name: known.get(name, name) for name in namesakes}).items():
                if name not in unused:
                    switch = switch_for(client, root, places, place, name)
                    routes.append(DirectRoute(client, server_id, name, place.path, switch, name in known))
        except ConfigError as error:
            warnings.append(f"Could not check for servers that {client.title} reaches directly: {error}")
        # These switch off a name. In the others, an entry that is hidden now may be the next to be used.
        if client in (CLAUDE_CODE, GEMINI):
            seen |= place.servers.keys()
        elif client is OPENCODE:
            seen |= {name for name, entry in place.servers.items() if {"command", "url"} & entry.keys()}
    return routes, list(dict.fromkeys(warnings))


def route_summaries(workspace: Workspace) -> dict[str, str] | None:
    """A sentence for each connected client that has direct routes, by its key in CLIENTS. None if none is connected."""
    connected = {key: client for key, client in CLIENTS.items() if any(gateways_of(client, workspace.root))}
    summaries = {}
    for key, client in connected.items():
        if names := dict.fromkeys(route.server_id for route in direct_routes(client, workspace)[0]):
            reached = one_line(", ".join(names), 400)
            summaries[key] = f"{client.title} still reaches {reached} directly, and those writes pass no gate."
    return summaries if connected else None


def _others(place: Place) -> list[str]:
    """The names of the entries that are no gateway."""
    return [name for name, entry in place.servers.items() if not ((own := own_command(entry)) and own.is_gateway)]


def _known_servers(place: Place, config: Config, root: Path) -> dict[str, str]:
    """The workspace's id for each entry that importing would find to be here already, or that taps such a server."""
    known = {name: tapped for name, entry in place.servers.items() if (tapped := _tapped(entry, config, root))}
    if others := _others(place):
        imported = read_file(place.path, root)
        # Each counts as a file of its own, since one server may be listed under two names.
        entries = [replace(each, source=each.id) for each in imported.entries if each.overrides == place.is_local_scope]
        for entry in plan_import([replace(imported, root=root, entries=entries)], config).entries:
            if entry.duplicate_of in config.servers and entry.id in others:
                known.setdefault(entry.id, entry.duplicate_of)
    return known


def _tapped(entry: JsonObject, config: Config, root: Path) -> str | None:
    if command := own_command(entry):
        return command.tapped if command.tapped in config.servers else None
    urls = [as_text(entry.get(key)) for key in URL_KEYS]
    if not any(url.startswith("http://127.0.0.1:") for url in urls):
        return None
    addresses = {f"http://127.0.0.1:{tap_port(root, server_id)}": server_id for server_id in config.servers}
    return next((server_id for start, server_id in addresses.items() for url in urls if url.startswith(start)), None)
