"""Adding a note as one identity."""

from dataclasses import dataclass

from meshtui.approvals.notes import NoteOutcome, NoteWriter
from meshtui.catalog.catalog import Catalog
from meshtui.mesh.browsing import Browser
from meshtui.notes.store import Notes
from meshtui.trust.identity import Identity, Scope


@dataclass(frozen=True)
class NoteSubmission:
    _identity: Identity
    _tools: Browser
    _catalog: Catalog
    _notes: Notes
    _writer: NoteWriter

    async def add(self, name: str, markdown: str, *, read_only: bool) -> NoteOutcome:
        server = self._catalog.server_of(name)
        await self._tools.settle(None if server is None else [server])
        target = self._notes.target(name)
        if target.pattern and not target.is_glob:
            # Raises for a tool that this identity may not see.
            await self._tools.look_up(target.pattern, target.server)
        return await self._writer.submit(Scope(self._identity, read_only=read_only), target, markdown)
