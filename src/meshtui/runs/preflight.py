"""What comes before a snippet executes: its check, and the start of the servers that it needs."""

import asyncio
from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.errors import MeshError, UnknownNameError
from meshtui.runs.builtins import MESH
from meshtui.runs.check.checker import Checker
from meshtui.runs.check.finding import Finding
from meshtui.runs.records import RunRecord
from meshtui.sandbox.pool import Sandbox
from meshtui.sandbox.steps import SnippetError
from meshtui.servers.pool import Servers
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity
from meshtui.trust.proposals import ProposalStore
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker


class Preflight(Struct, frozen=True):
    source: ConfigSource
    servers: Servers
    catalog: Catalog
    gate: Gate
    proposals: ProposalStore
    sandbox: Sandbox
    mask: Masker

    def checker(self, code: str, identity: Identity, known_names: Collection[str]) -> Checker:
        if identity.agent is not None:
            self.source.refresh_if_touched()
        return Checker(code, known_names, self.catalog, lambda tool: not self.gate.hides(identity, tool), self.mask)

    def namespace(self, name: str) -> str | None:
        """The server that a name in a snippet stands for, if any."""
        names = self.catalog.server_names
        try:
            return MESH if name == "mesh" else names.resolve(name) if name in names else None
        except UnknownNameError as error:
            raise SnippetError("NameError", str(error)) from error

    async def check(self, record: RunRecord, variables: Collection[str]) -> tuple[Checker, list[str]]:
        """Gives its warnings, or raises SnippetError. A server's names are judged only by its live list."""
        request = record.request
        checker = self.checker(request.code, Identity(record.agent), {*request.inputs, *variables})
        warnings = _warnings_in(await checker.check_language())
        allowed = None if request.only_tools is None else {server for server, _ in request.only_tools}
        named = [
            self.servers[server]
            for server in checker.servers
            if request.only_server in (None, server) and (allowed is None or server in allowed)
        ]
        if starting := [connection.ready() for connection in named if not connection.is_settled]:
            self.sandbox.warm_up()
            # One that cannot start fails only its own calls, which the snippet may be ready for.
            await asyncio.gather(*starting, return_exceptions=True)
        live = [connection.id for connection in named if connection.is_settled]
        return checker, warnings + _warnings_in(await checker.check_calls(live))

    async def before_resuming(self, record: RunRecord, code: str) -> Checker:
        """All that is slow is done before a held run is claimed, so that a kill at this point loses nothing."""
        checker = self.checker(code, Identity(record.agent), record.request.inputs)
        await checker.check_language()
        # Whatever fails here is met again, and reported, when the proposal is carried out.
        with suppress(MeshError):
            approved = self.proposals.approved_servers(record.id)
            await asyncio.gather(
                *[self.servers[server].ready() for server in approved if server in self.servers], return_exceptions=True
            )
        return checker


def _warnings_in(findings: list[Finding]) -> list[str]:
    if errors := [finding for finding in findings if finding.severity == "error"]:
        first, *others = errors[:5]
        more = "".join(f"\n  Also line {other.line}: {other.message}" for other in others if other != first)
        raise SnippetError(first.kind, f"{first.message}{more}", first.line)
    return [f"line {finding.line}: {finding.message}" for finding in findings if finding.kind == "RuntimeWarning"]
