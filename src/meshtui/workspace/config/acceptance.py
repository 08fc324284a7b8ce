"""Which launch settings the person has agreed to. Kept outside the workspace, so a clone cannot bring its own."""

from collections.abc import Mapping
from pathlib import Path

from meshtui.values import digest
from meshtui.workspace.config.launch import Launch, resolve_launch
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.paths import Workspace, user_data_folder


class Acceptance:
    """One empty file for each accepted setting, so that processes need no lock."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = workspace.root

    def is_accepted(self, server_id: str, config: ServerConfig) -> bool:
        return self._marker(server_id, config.launch_digest).exists()

    def are_values_accepted(self, config: ServerConfig, launch: Launch) -> bool:
        """Whether the person has agreed to these settings while their files held these values."""
        return self._marker(launch.server, config.launch_digest, launch.stored_values).exists()

    def accept(self, servers: Mapping[str, ServerConfig]) -> None:
        """Agree to the settings, and to the values that their files hold now."""
        for server_id, config in servers.items():
            values = resolve_launch(server_id, config, self._root).stored_values
            for parts in ([config.launch_digest], [config.launch_digest, values]):
                marker = self._marker(server_id, *parts)
                marker.parent.mkdir(exist_ok=True)
                marker.touch()

    def _marker(self, server_id: str, *parts: str) -> Path:
        return user_data_folder() / "accepted" / digest([str(self._root), server_id, *parts])
