"""Builds the parts of one process's core, each with what it needs and no more, and closes them."""

import asyncio
from collections.abc import Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from meshtui.approvals.granting import Grants
from meshtui.approvals.notes import NoteWriter
from meshtui.approvals.planning import Planner
from meshtui.approvals.rehearsal import Rehearsal
from meshtui.approvals.rehearsing import Rehearsals
from meshtui.approvals.review import Review
from meshtui.approvals.waiting import OutcomeWaiter
from meshtui.calls.binding import Bindings
from meshtui.calls.ledger import Ledger
from meshtui.calls.pipeline import Pipeline
from meshtui.calls.previews import Previews
from meshtui.calls.senders import LiveSender, Sender, StrictSender
from meshtui.calls.turns import Turns
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.search import Search
from meshtui.catalog.tool import Tool
from meshtui.events import ConfigChanged, Events, Notice, ProposalAdded
from meshtui.mesh.housekeeping import Housekeeping
from meshtui.notes.store import Notes
from meshtui.runs.following import Follower
from meshtui.runs.lifecycle import Lifecycle
from meshtui.runs.note_required import NoteRequirement
from meshtui.runs.preflight import Preflight
from meshtui.runs.run import Run
from meshtui.runs.runner import Runner
from meshtui.runs.store import RunStore
from meshtui.runs.takeover import Takeover
from meshtui.runs.write_counts import WriteCounts
from meshtui.sandbox.pool import Sandbox
from meshtui.servers.pool import Servers
from meshtui.servers.traffic.log import TrafficLog
from meshtui.servers.traffic.recorder import Recorder
from meshtui.servers.watch import watch_sources
from meshtui.trust.audit import Audit
from meshtui.trust.fingerprints import Fingerprints
from meshtui.trust.gate import Gate
from meshtui.trust.grants import GrantStore
from meshtui.trust.origin import Origin
from meshtui.trust.owners import Owners
from meshtui.trust.plans import PlanStore
from meshtui.trust.policy_log import log_policy
from meshtui.trust.proposals import ProposalStore
from meshtui.trust.replacements import ReplacementStore
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.config.watching import watch_workspace
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import LOCK_SECONDS, Workspace
from meshtui.workspace.state import StateStore

if TYPE_CHECKING:
    from meshtui.approvals.notices import Bursts, Notifier
    from meshtui.approvals.offering import Offers
    from meshtui.approvals.unattended import Unattended
    from meshtui.approvals.undo import Undo
    from meshtui.testing.running import StrictRuns


class Core:
    """Only the door sees this object. No part is given it, so none can reach more than it was built with."""

    def __init__(self, workspace: Workspace, provided: Mapping[str, Any], *, interactive: bool, strict: bool) -> None:
        """An `interactive` core asks before it starts servers, and opens even if the config is broken."""
        events = self.events = Events()
        mask = self.mask = Masker()
        source = self.source = ConfigSource(workspace, events)
        if source.error and not interactive:
            raise source.error
        # A screen must not freeze on a lock that another process has stopped with.
        self.editor = ConfigEditor(source, events, lock_seconds=0.2 if interactive else LOCK_SECONDS)
        store = self.store = StateStore(workspace, events)

        servers = self.servers = Servers(
            source, store, events, mask, provided=provided, ask_first=interactive, strict=strict
        )
        catalog = self.catalog = Catalog(servers, store, events)
        notes = self.notes = Notes(workspace, catalog, store, events)
        search = self.search = Search(catalog, source, events, self._note_text, mask)

        audit = self.audit = Audit(store, mask)
        replacements = self._replacements = ReplacementStore(store)
        proposals = self.proposals = ProposalStore(store, audit, replacements, events, mask)
        plans = PlanStore(store, proposals, audit, mask)
        owners = self.owners = Owners(workspace, events)
        fingerprints, origin = Fingerprints(servers, store), Origin(store)
        grants = GrantStore(store, audit, events)
        gate = Gate(source, servers, catalog.changes, search, fingerprints, grants, plans, audit, store, mask)
        self.gate = gate

        bindings = Bindings(source, servers)
        ledger = Ledger(store, gate, grants, audit, proposals, replacements, origin, mask)
        previews = Previews(servers, catalog, gate, mask)
        sender: Sender = StrictSender(LiveSender(servers), events, mask) if strict else LiveSender(servers)
        self.pipeline = Pipeline(sender, servers, catalog, gate, bindings, ledger, events, mask, previews, Turns())

        sandbox = self.sandbox = Sandbox()
        runs = self.runs = RunStore(store, mask)
        lifecycle = Lifecycle(store, runs, proposals, plans, gate, fingerprints, owners, source, events, mask)
        self.preflight = Preflight(source, servers, catalog, gate, proposals, sandbox, mask)
        make_run = partial(
            Run,
            pipeline=self.pipeline,
            lifecycle=lifecycle,
            preflight=self.preflight,
            sandbox=sandbox,
            note_requirement=NoteRequirement(catalog, notes, proposals, gate),
        )
        runner = self.runner = Runner(make_run, lifecycle, runs, proposals, owners, store, events)
        takeover = self.takeover = Takeover(runner, lifecycle, runs, proposals, gate, owners, store)
        self.follower = Follower(runner, takeover, runs, proposals, gate, store, mask)

        self.note_writer = NoteWriter(notes, gate, proposals, audit, servers, source, store)
        waiter = OutcomeWaiter(runner, takeover, self.note_writer, proposals, plans, runs, store, events)
        self.review = Review(proposals, gate, bindings, takeover, waiter, servers, notes, store, mask)
        self.grants = Grants(grants, gate, catalog, source, runs, store)
        rehearsal = Rehearsal(self.pipeline, lifecycle, self.preflight, sandbox)
        self._rehearsals = Rehearsals(rehearsal, plans, runs, proposals, owners, store, events, mask)
        self.planner = Planner(plans, self._rehearsals, self.review, proposals, runner, runs, takeover, waiter, store)
        self.write_counts = WriteCounts(store)
        self._notifier: Notifier | None = None
        if workspace.replay_folder is None:
            events.subscribe(ProposalAdded, self._notify)
        prunable = (proposals, plans, grants, replacements, audit)
        self.housekeeping = Housekeeping(store, takeover, self.note_writer, runs, prunable, servers)

        def prepare_database() -> None:
            # Deferred writes come before all others, so nothing can be approved in a copy before this has run.
            if not origin.is_recorded():
                store.defer(lambda: takeover.disown_if_copied(origin), durable=True, essential=True)
            log_policy(source, store, audit)

        prepare_database()
        store.after_reopening = prepare_database
        events.subscribe(ConfigChanged, lambda event: log_policy(source, store, audit))

        self.traffic = TrafficLog.of(workspace)
        soon = asyncio.get_running_loop().call_soon_threadsafe
        self.recorder = Recorder(
            self.traffic.path,
            mask,
            "tui" if interactive else "cli",
            lambda text: soon(events.emit, Notice(text, "warning")),
        )
        servers.tap_listeners.append(self.recorder.record)
        self.closed = asyncio.Event()
        self._stop = asyncio.Event()
        self._watching: asyncio.Future[Any] | None = None

    # These parts are loaded on first use, so that they add nothing to the start.

    @cached_property
    def offers(self) -> "Offers":
        from meshtui.approvals.offering import Offers

        return Offers(self.review, self.grants, self.gate, self.proposals, self.editor, self.mask)

    @cached_property
    def undo(self) -> "Undo":
        from meshtui.approvals.undo import Undo

        return Undo(self._replacements, self.proposals, self.runner, self.pipeline, self.audit, self.store, self.events)

    @cached_property
    def unattended(self) -> "Unattended":
        from meshtui.approvals.unattended import Unattended

        return Unattended(self.store, self.mask, self.source.workspace.root)

    @cached_property
    def bursts(self) -> "Bursts":
        from meshtui.approvals.notices import Bursts

        return Bursts(self.store, self.proposals, self.mask)

    @cached_property
    def test_runs(self) -> "StrictRuns":
        from meshtui.testing.running import StrictRuns

        sender = StrictSender(LiveSender(self.servers), self.events, self.mask)
        return StrictRuns(replace(self.pipeline, sender=sender), self.runner, self.follower, self.source)

    def _notify(self, event: ProposalAdded) -> None:
        from meshtui.approvals.notices import Notifier

        self._notifier = self._notifier or Notifier(self.bursts, self.store, self.events)
        self._notifier.note(event.proposal_id)

    def start_background(self) -> None:
        if self._watching is None:
            watching = watch_workspace(self.source.workspace, self._stop, self.source.refresh, self.notes.reload)
            self._watching = asyncio.gather(watching, watch_sources(self.servers, self.events, self._stop))
            self.servers.start_all()
            self.search.start()

    async def close(self) -> None:
        self._stop.set()
        await self.housekeeping.stop()
        await self._rehearsals.close()
        await self.runner.close()
        if self._notifier:
            await self._notifier.close()
        self.catalog.close()
        await self.store.flush()
        # Released before the slow part, so that others can take over the held runs at once.
        self.owners.close()
        await asyncio.gather(self.servers.close(), self.sandbox.close(), self.search.close())
        if self._watching:
            await asyncio.wait([self._watching])
        await asyncio.to_thread(self.recorder.close)
        self.housekeeping.prune_if_possible()
        self.closed.set()
        self.store.finish()

    def _note_text(self, tool: Tool) -> str:
        return "\n\n".join(note.markdown for note in self.notes.for_tool(tool))
