"""Noticing a write that names a file which decides the policy, or what a server's launch does."""

import os
import re
from collections.abc import Iterator
from urllib.parse import unquote

from meshtui.values import Json
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.settings import Config
from meshtui.workspace.paths import CODEMESH_FOLDER, FOLDER, Workspace


class Tripwire:
    """For one config. It goes by names alone, since each server reads paths in its own way."""

    def __init__(self, config: Config, workspace: Workspace) -> None:
        self.config = config
        self._reasons: dict[str, str] = {}
        for server_id, server in config.servers.items():
            for path in resolve_launch(server_id, server, workspace.root).files():
                for name in (path.name, os.path.basename(os.path.realpath(path))):
                    self._reasons[name.casefold()] = f"its arguments name {name}, which is read when {server_id} starts"
        if workspace.config_file.is_symlink():
            name = os.path.basename(os.path.realpath(workspace.config_file))
            self._reasons[name.casefold()] = f"its arguments name {name}, which holds the policy"
        for separator in "/\\":
            name = f"meshtui{separator}settings.toml"
            self._reasons[name] = f"its arguments name {name}, which can hold a command that meshtui runs"
        self._reasons.pop("", None)

    def tripped_by(self, arguments: Json) -> str | None:
        """Why a write with these arguments must be decided by a person, if it must."""
        text = unquote("\n".join(_strings(arguments))).casefold()
        if FOLDER in text or CODEMESH_FOLDER in text:
            return "its arguments name the folder that holds the policy"
        for name, reason in self._reasons.items():
            # Only as a whole name: `.env` is not named by `process.env` or by `.env.example`.
            literal = re.escape(name)
            if re.search(rf"{literal}(?<![\w-]{literal})(?![\w-]|\.\w)", text):
                return reason
        return None


def _strings(value: Json) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            yield item
        elif isinstance(item, dict):
            waiting += [*item, *item.values()]
        elif isinstance(item, list):
            waiting += item
