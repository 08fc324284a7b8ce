"""Which launch settings the person has agreed to. Kept outside the workspace, so a clone cannot bring its own."""

from collections.abc import Mapping
from pathlib import Path

from meshtui.values import digest
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.paths import Workspace, user_data_folder


class Acceptance:
    """One empty file for each accepted setting, so that processes need no lock."""

    def __init__(self, workspace: Workspace) -> None:
        self._root = str(workspace.root)

    def is_accepted(self, server_id: str, config: ServerConfig) -> bool:
        return self._marker(server_id, config).exists()

    def accept(self, servers: Mapping[str, ServerConfig]) -> None:
        for server_id, config in servers.items():
            marker = self._marker(server_id, config)
            marker.parent.mkdir(exist_ok=True)
            marker.touch()

    def _marker(self, server_id: str, config: ServerConfig) -> Path:
        return user_data_folder() / "accepted" / digest([self._root, server_id, config.launch_digest])
