"""Adding a note as one identity, and keeping the exported files in step with the notes."""

from pathlib import Path

from msgspec import Struct

from meshtui.approvals.notes import NoteOutcome, NoteWriter
from meshtui.catalog.catalog import Catalog
from meshtui.errors import MeshError
from meshtui.events import Events, Notice
from meshtui.mesh.browsing import Browser
from meshtui.notes.exporting import Export
from meshtui.notes.store import Notes
from meshtui.trust.identity import Identity, Scope
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker


class NoteSubmission(Struct, frozen=True):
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


class Exports(Struct, frozen=True):
    _tools: Browser
    """Bound to an agent's identity, so that the files leave out the tools that agents may not see."""
    _notes: Notes
    _source: ConfigSource
    _events: Events
    _mask: Masker

    async def write(self) -> dict[Path, bool]:
        """Gives whether each file was written. One that meshtui did not write is left alone."""
        await self._tools.settle(patience=None)
        return self._export.write(self._tools.all())

    def follow(self, server: str) -> None:
        """A program's own providers, and a replay's recorded tools, are not the workspace's, and stay out."""
        if server not in self._source.current.servers or self._source.workspace.replay_folder:
            return
        try:
            if self._export.exists():
                statuses = self._tools.statuses()
                if any(status.id == server and status.tool_count is not None for status in statuses):
                    self._export.update(server, self._tools.server_names()[server], self._tools.all(server))
        except MeshError as error:
            self._events.emit(Notice(f"The note is saved, but its export is out of date. {error}", "warning"))

    @property
    def _export(self) -> Export:
        return Export(self._source.workspace.folder, self._tools.to_json, self._notes, self._mask)
