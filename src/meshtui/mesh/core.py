"""Builds the parts of one process's core, keeps them in step with other processes, and closes them."""

import asyncio
import itertools
import logging
import sqlite3
from collections.abc import Mapping
from typing import Any

from meshtui.approvals.notes import apply_approved_notes
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.search import Search
from meshtui.catalog.tool import Tool
from meshtui.errors import MeshError
from meshtui.events import Events, Notice, StoreChanged
from meshtui.notes.store import Notes
from meshtui.runs.calls import Calls
from meshtui.runs.runner import Runner
from meshtui.runs.services import Services
from meshtui.runs.store import RunStore
from meshtui.sandbox.pool import Sandbox
from meshtui.servers.pool import Servers
from meshtui.servers.traffic.log import TrafficLog
from meshtui.servers.traffic.recorder import Recorder
from meshtui.servers.watch import watch_sources
from meshtui.trust.audit import Audit
from meshtui.trust.fingerprints import Fingerprints
from meshtui.trust.gate import Gate
from meshtui.trust.owners import Owners
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.config.watching import watch_workspace
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.05
"""How often the database is asked whether another process has written. The question takes microseconds."""
_POLLS_PER_SWEEP = 20
_POLLS_PER_PRUNE = 200


class Core:
    def __init__(self, workspace: Workspace, provided: Mapping[str, Any], *, interactive: bool) -> None:
        """An `interactive` core asks before it starts servers, and opens even if the config is broken."""
        events, mask = Events(), Masker()
        source = ConfigSource(workspace, events)
        if source.error and not interactive:
            raise source.error
        store = Store(workspace.state_folder / "state.db")
        servers = Servers(source, store, events, mask, provided=provided, ask_first=interactive)
        catalog = Catalog(servers, store, events)
        notes = Notes(workspace, catalog, store, events)
        audit = Audit(store, mask)
        gate = Gate(source, servers, catalog.changes, audit, store, events)
        self.search = Search(catalog, source, events, self._note_text, mask)
        self.editor = ConfigEditor(source, events)
        self.services = Services(
            source=source,
            store=store,
            events=events,
            mask=mask,
            servers=servers,
            catalog=catalog,
            notes=notes,
            audit=audit,
            gate=gate,
            proposals=ProposalStore(store, audit, events),
            owners=Owners(workspace),
            fingerprints=Fingerprints(servers, store),
            calls=Calls(servers, catalog, self.search, gate, audit, events, mask),
            history=RunStore(store, mask),
            sandbox=Sandbox(),
        )
        self.runner = Runner(self.services)
        self._stop = asyncio.Event()
        self._sweep()
        self.traffic = TrafficLog.of(workspace)
        soon = asyncio.get_running_loop().call_soon_threadsafe
        self.recorder = Recorder(
            self.traffic.path,
            mask,
            "tui" if interactive else "cli",
            lambda text: soon(events.emit, Notice(text, "warning")),
        )
        servers.tap_listeners.append(self.recorder.record)
        self._polling = asyncio.create_task(self._poll())
        self._watching: asyncio.Future[Any] | None = None

    def start_background(self) -> None:
        services = self.services
        if self._watching is None:
            watching = watch_workspace(
                services.source.workspace, self._stop, services.source.refresh, services.notes.reload
            )
            self._watching = asyncio.gather(watching, watch_sources(services.servers, services.events, self._stop))
            services.servers.start_all()
            self.search.start()

    async def close(self) -> None:
        services = self.services
        self._stop.set()
        self._polling.cancel()
        await self.runner.close()
        # Released before the slow part, so that others can take over the held runs at once.
        services.owners.close()
        await asyncio.gather(services.servers.close(), services.sandbox.close(), self.search.close())
        if self._watching:
            await asyncio.wait([self._watching])
        self.recorder.close()
        services.catalog.close()
        self._prune()
        services.store.close()

    def _note_text(self, tool: Tool) -> str:
        return "\n\n".join(note.markdown for note in self.services.notes.for_tool(tool))

    async def _poll(self) -> None:
        for polls in itertools.count(1):
            await asyncio.sleep(POLL_SECONDS)
            try:
                if self.services.store.changed_elsewhere():
                    self.services.events.emit(StoreChanged())
                if polls % _POLLS_PER_SWEEP == 0:
                    self._sweep()
                    self.services.servers.start_waiting()
                if polls % _POLLS_PER_PRUNE == 0:
                    self._prune()
            except (sqlite3.Error, MeshError, OSError):
                # A full disk or a long lock passes, and decisions must be noticed again when it has.
                logger.exception("Housekeeping failed")

    def _sweep(self) -> None:
        self.runner.sweep()
        apply_approved_notes(self.services)

    def _prune(self) -> None:
        self.services.history.prune()
        self.services.proposals.prune()
        self.services.audit.prune()
