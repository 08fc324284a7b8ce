"""The parts of the core that a run works with."""

from dataclasses import dataclass

from meshtui.catalog.catalog import Catalog
from meshtui.events import Events
from meshtui.notes.store import Notes
from meshtui.runs.calls import Calls
from meshtui.runs.store import RunStore
from meshtui.sandbox.pool import Sandbox
from meshtui.servers.pool import Servers
from meshtui.trust.audit import Audit
from meshtui.trust.fingerprints import Fingerprints
from meshtui.trust.gate import Gate
from meshtui.trust.owners import Owners
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker
from meshtui.workspace.store import Store


@dataclass(frozen=True)
class Services:
    source: ConfigSource
    store: Store
    events: Events
    mask: Masker
    servers: Servers
    catalog: Catalog
    notes: Notes
    audit: Audit
    gate: Gate
    proposals: ProposalStore
    owners: Owners
    fingerprints: Fingerprints
    calls: Calls
    history: RunStore
    sandbox: Sandbox
