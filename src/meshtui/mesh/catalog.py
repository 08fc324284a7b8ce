"""What a person may do with the catalogue beyond browsing it."""

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.changes import Revision
from meshtui.catalog.tool import Tool


class Definitions(Struct, frozen=True):
    _catalog: Catalog

    def change(self, tool: Tool) -> Revision | None:
        """How its definition differs from the one that was accepted, if it does."""
        return self._catalog.changes.of(tool)

    def changed_names(self, server_id: str) -> set[str]:
        return self._catalog.changes.changed_names(server_id)

    async def accept_change(self, tool: Tool) -> None:
        await self._catalog.accept_change(tool)

    def is_server(self, spelling: str) -> bool:
        return spelling in self._catalog.server_names

    async def forget_results(self, server_id: str | None, wire_name: str | None = None) -> int:
        """Drop the result types that were learned for one tool, one server or all. Gives their number."""
        return await self._catalog.observed.forget(server_id, wire_name)
