"""What the code editor needs of the core. Its modules load on first use, so that a gateway loads none of them."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.mesh.browsing import Browser
from meshtui.runs.check.finding import Finding
from meshtui.servers.pool import Servers
from meshtui.trust.owners import Owners
from meshtui.workspace.paths import Workspace

if TYPE_CHECKING:
    from meshtui.editor.buffers import Buffers
    from meshtui.editor.completion import Completer
    from meshtui.editor.variables import Variables


class EditorSupport(Struct, frozen=True):
    _workspace: Workspace
    _tools: Browser
    _catalog: Catalog
    _servers: Servers
    _owners: Owners

    def buffers(self) -> "Buffers":
        from meshtui.editor.buffers import Buffers

        return Buffers(self._workspace, self._owners)

    def completer(self, variables: "Variables") -> "Completer":
        from meshtui.editor.completion import Completer

        return Completer(self._catalog, variables)

    async def check_fully(self, code: str, known_names: Collection[str]) -> list[Finding]:
        """All that a run would find, from the servers' live lists, and then a type checker's advice."""
        from meshtui.runs.check.types import check_fully

        return await check_fully(self._tools.checker(code, known_names), self._servers, self._tools.stub_file)
