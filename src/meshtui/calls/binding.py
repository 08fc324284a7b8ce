"""What a held call is bound to, and whether that is still so when its turn comes."""

import asyncio

from meshtui.calls.call import Call
from meshtui.catalog.tool import Tool
from meshtui.servers.pool import Servers
from meshtui.trust.proposal import Proposal, Request
from meshtui.values import JsonObject
from meshtui.workspace.config.source import ConfigSource


class Bindings:
    """A server in this process may have `preview` and `uploads` methods, which say what a call would touch."""

    def __init__(self, source: ConfigSource, servers: Servers) -> None:
        self._source = source
        self._servers = servers

    async def request_for(self, call: Call, tool: Tool) -> Request:
        launch_digest = self._servers[tool.server].config.launch_digest
        preview = self._preview(tool, call.arguments)
        return Request(
            server=tool.server,
            tool=tool.wire_name,
            arguments=call.arguments,
            name=tool.name,
            definition=tool.definition,
            launch_digest=launch_digest,
            held_because=call.verdict.reason,
            secret=call.verdict.access.is_secret,
            destructive=tool.destructive_hint,
            before=preview[0] if preview else None,
            after=preview[1] if preview else None,
            bound_to_before=preview is not None,
            uploads=await self.uploads(tool, call.arguments),
        )

    async def uploads(self, tool: Tool, arguments: JsonObject) -> dict[str, str] | None:
        """The digest of each file that the call would send from disk, or None for a tool that sends none."""
        read = getattr(self._servers[tool.server].server_object, "uploads", None)
        digests: dict[str, str] | None = await asyncio.to_thread(read, tool.wire_name, arguments) if read else None
        return digests

    def why_launch_differs(self, proposal: Proposal) -> str | None:
        """Why the proposal's server is no longer the one that it was made for, if so."""
        config, server = self._source.refresh(), proposal.request.server
        if server in self._servers and self._servers[server].is_provided:
            settings = self._servers[server].config
        elif server in config.servers:
            settings = config.servers[server]
        else:
            return f"The server {server} has been removed."
        if settings.launch_digest != proposal.request.launch_digest:
            return f"The launch settings of {server} have changed since this was proposed."
        return None

    def why_stale(self, proposal: Proposal, tool: Tool, uploads: dict[str, str] | None) -> str | None:
        """`uploads` are those of the agent's own arguments, as they are now."""
        request = proposal.request
        if why := self.why_launch_differs(proposal):
            return why
        if tool.definition != request.definition:
            return f"The definition of {request.name} has changed since this was proposed."
        if request.bound_to_before and (self._preview(tool, request.arguments) or (None,))[0] != request.before:
            return "The file has changed since this was proposed."
        if request.uploads is not None and uploads != request.uploads:
            return "A file that it uploads has changed since this was proposed."
        return None

    def _preview(self, tool: Tool, arguments: JsonObject) -> tuple[str, str] | None:
        """The text before and after a write."""
        preview = getattr(self._servers[tool.server].server_object, "preview", None)
        texts: tuple[str, str] | None = preview(tool.wire_name, arguments) if preview else None
        return texts
