"""What a tap must keep out of the record. A client starts it, so it learns that from all that it can see."""

import os
from contextlib import suppress

from msgspec import Struct

from meshtui.errors import MeshError
from meshtui.network.proxies import proxy_secrets
from meshtui.tap.observer import Subject
from meshtui.trust.policy import may_be_secret
from meshtui.workspace.config.env_files import read_secrets
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker, credentials_in_launch

_GATEWAY_RUN_TOOLS = ("execute-code", "get-run")


def masker_for(subject: Subject, source: ConfigSource) -> Masker:
    mask, workspace = Masker(), source.workspace
    mask.add(credentials_in_launch(subject.command, os.environ, subject.url or ""))
    mask.add(proxy_secrets())
    with suppress(MeshError):
        mask.add(read_secrets(workspace).values())
    for server_id, config in source.current.servers.items():
        mask.add_server(config, resolve_launch(server_id, config, workspace.root))
    return mask


class SecretTools(Struct, frozen=True):
    """The tools that any `secret` rule names on the workspace's server of the tap's name. With no config, none."""

    source: ConfigSource | None = None
    server: str = ""

    def exist(self) -> bool:
        return self._exist_behind_gateway() if (config := self._config()) is None else _has_secret_rule(config)

    def include(self, wire_name: str) -> bool:
        if (config := self._config()) is None:
            return wire_name in _GATEWAY_RUN_TOOLS and self._exist_behind_gateway()
        return may_be_secret(config, wire_name)

    def _exist_behind_gateway(self) -> bool:
        """What is tapped may be the workspace's gateway, and a tap cannot tell which tools a snippet calls."""
        return self.source is not None and any(map(_has_secret_rule, self.source.refresh().servers.values()))

    def _config(self) -> ServerConfig | None:
        return self.source.refresh().servers.get(self.server) if self.source else None


def _has_secret_rule(config: ServerConfig) -> bool:
    return "secret" in (*config.tools.values(), *(rule.then for rule in config.rules))
