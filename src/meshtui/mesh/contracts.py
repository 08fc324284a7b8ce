"""Holding servers to their contracts."""

import shlex
from pathlib import Path

from msgspec import Struct

from meshtui.catalog.compatibility.verdicts import Verdict
from meshtui.contracts.contract import Change, Contract
from meshtui.contracts.files import ContractFolder, NewerFormatError, read_contract, write_contract
from meshtui.errors import ConfigError, ServerError, UnknownNameError, UsageError
from meshtui.mesh.calls import Calls
from meshtui.offload import in_thread
from meshtui.servers.limits import MAX_DEFINITION_DEPTH, is_too_deep
from meshtui.servers.pool import Servers
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace

__all__ = ["Change", "Contracts", "Verdict"]

_QUEUE = "contracts"


class Contracts(Struct, frozen=True):
    """Every method that asks a server raises a MeshError if the server or the file is unusable."""

    _workspace: Workspace
    _servers: Servers
    _calls: Calls
    _mask: Masker

    def stored(self) -> list[str]:
        """The ids of the servers that have a contract, also of those that are no longer configured."""
        return self._folder.servers()

    def path(self, server_id: str) -> Path:
        return self._folder.path(server_id)

    async def check(self, server_id: str) -> list[Change]:
        """How the server differs from its contract, with the worst first."""
        path, update = self._path_of_configured(server_id), f"`meshtui contract {shlex.quote(server_id)} --update`"
        if not path.exists():
            raise UsageError(f"{server_id}: has no contract yet.\n  Make one with {update}, and commit it.")
        try:
            old = await in_thread(_QUEUE, lambda: read_contract(path, self._mask))
        except NewerFormatError:
            raise
        except ConfigError as error:
            raise ConfigError(f"{error}\n  Restore it from version control, or write it anew with {update}.") from error
        return await self._changes(server_id, old)

    async def compare(self, server_id: str, baseline: str | Path) -> list[Change]:
        """How the server differs from another one, given by its id, or from a file."""
        if isinstance(baseline, str):
            return await self._changes(server_id, await self._live(baseline))
        old = await in_thread(_QUEUE, lambda: read_contract(baseline, self._mask, or_tool_list=True))
        return await self._changes(server_id, old)

    async def update(self, server_id: str) -> list[Change]:
        """Write the server's contract, and give the changes that this accepts. A damaged contract is replaced."""
        path = self._path_of_configured(server_id)
        new = await self._live(server_id)

        def replace() -> list[Change]:
            try:
                changes = new.changes_since(read_contract(path, self._mask), server_id)
            except NewerFormatError:
                raise
            except ConfigError:
                changes = []
            write_contract(path, new)
            return changes

        return await in_thread(_QUEUE, replace)

    @property
    def _folder(self) -> ContractFolder:
        return ContractFolder(self._workspace.folder / "contracts")

    def _path_of_configured(self, server_id: str) -> Path:
        path = self.path(server_id)
        if server_id not in self._servers and path.exists():
            raise UnknownNameError(
                f"{server_id}: has a contract, but is not in the config.\n  Add the server again, or delete {path}."
            )
        return self.path(self._servers[server_id].id)

    async def _changes(self, server_id: str, old: Contract) -> list[Change]:
        new = await self._live(server_id)
        return await in_thread(_QUEUE, lambda: new.changes_since(old, server_id))

    async def _live(self, server_id: str) -> Contract:
        connection, offered = self._servers[server_id], self._calls.resources(server_id)
        await connection.ready()
        lists = {
            "resources": await offered.resources(),
            "resourceTemplates": await offered.templates(),
            "prompts": await offered.prompts(),
        }
        # Some servers add tools just after their start, and `ready` waits for the list that follows such a notice.
        await connection.ready()
        lists["tools"] = connection.tools or []

        def build() -> Contract:
            if is_too_deep(lists, MAX_DEFINITION_DEPTH + 2):
                raise ServerError(f"{server_id}: lists a definition nested deeper than {MAX_DEFINITION_DEPTH} levels.")
            return Contract.of({field: self._mask.value(items) for field, items in lists.items()})

        return await in_thread(_QUEUE, build)
