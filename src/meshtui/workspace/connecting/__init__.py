"""Setting other clients up to use the gateway or a tap. Only a `write` or a `switch_off` changes their files."""

from meshtui.workspace.connecting.bundle import write_bundle
from meshtui.workspace.connecting.clients import CLAUDE_DESKTOP, CLIENTS, Client, client_named
from meshtui.workspace.connecting.direct import DirectRoute, direct_routes, route_summaries
from meshtui.workspace.connecting.entries import Entry, entry_for
from meshtui.workspace.connecting.gateways import approval_warning
from meshtui.workspace.connecting.setup import Setup, plan_setup

__all__ = [
    "CLAUDE_DESKTOP",
    "CLIENTS",
    "Client",
    "DirectRoute",
    "Entry",
    "Setup",
    "approval_warning",
    "client_named",
    "direct_routes",
    "entry_for",
    "plan_setup",
    "route_summaries",
    "write_bundle",
]
