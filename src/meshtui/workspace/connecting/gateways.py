"""The entries by which a client already starts a workspace's gateway."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from meshtui.errors import ConfigError
from meshtui.values import JsonObject, as_text
from meshtui.workspace.connecting.clients import CODEX, Client
from meshtui.workspace.connecting.commands import own_command
from meshtui.workspace.connecting.entries import CODEX_APPROVAL, UNHELD_MODES, config_of
from meshtui.workspace.connecting.places import Place, places_of
from meshtui.workspace.connecting.switches import switched_off
from meshtui.workspace.paths import Workspace


def gateways_of(client: Client, root: Path) -> Iterator[tuple[Place, str]]:
    """The place and name of each one that is switched on. A broken file has none."""
    places = places_of(client, root)
    for place in places:
        for name in (name for name, entry in place.servers.items() if may_serve(entry, root)):
            with contextlib.suppress(ConfigError):
                if name not in switched_off(client, root, places, place):
                    yield place, name


def may_serve(entry: JsonObject, root: Path) -> bool:
    """Whether it starts a gateway, and names no other workspace than this."""
    command = own_command(entry)
    if command is None or not command.is_gateway:
        return False
    parts = [as_text(entry.get("cwd")), command.folder or ""]
    if command.runs_elsewhere or any(sign in part for part in parts for sign in "${%"):
        return True
    return Path(os.path.realpath(root.joinpath(*map(os.path.expanduser, parts)))).is_relative_to(root.resolve())


def approval_warning(workspace: Workspace) -> str | None:
    """Says so if Codex leaves approval to a gateway that holds no write."""
    entries = (place.servers[name] for place, name in gateways_of(CODEX, workspace.root))
    with contextlib.suppress(ConfigError):
        is_unasked = any(entry.get(CODEX_APPROVAL) == "approve" for entry in entries)
        if is_unasked and (mode := config_of(workspace).policy.mode) in UNHELD_MODES:
            return (
                f"Nothing asks before Codex writes: it leaves that to meshtui, and {mode} mode holds no write. "
                "Run `meshtui connect codex --write`, and Codex will ask again."
            )
    return None
