"""What a held call is bound to, and whether that is still so when its turn comes."""

import asyncio

from meshtui.calls.call import Call
from meshtui.catalog.tool import Tool
from meshtui.servers.pool import Servers
from meshtui.trust.preview import Preview
from meshtui.trust.proposal import Proposal, Request
from meshtui.values import JsonObject, digest
from meshtui.workspace.config.source import ConfigSource


class Bindings:
    """A server in this process may have an `uploads` method, which says what files a call would send."""

    def __init__(self, source: ConfigSource, servers: Servers) -> None:
        self._source = source
        self._servers = servers

    async def request_for(self, call: Call, tool: Tool, preview: Preview | None) -> Request:
        launch_digest = self._servers[tool.server].config.launch_digest
        return Request(
            server=tool.server,
            tool=tool.wire_name,
            arguments=call.arguments,
            name=tool.name,
            definition=tool.definition,
            launch_digest=launch_digest,
            held_because=call.verdict.reason,
            rule=call.verdict.rule,
            doubt=call.verdict.doubt,
            secret=call.verdict.access.is_secret,
            destructive=tool.destructive_hint,
            preview=preview,
            uploads=await self.uploads(tool, call.arguments),
        )

    async def uploads(self, tool: Tool, arguments: JsonObject) -> dict[str, str] | None:
        """The digest of each file that the call would send from disk, or None for a tool that sends none."""
        read = getattr(self._servers[tool.server].server_object, "uploads", None)
        digests: dict[str, str] | None = await asyncio.to_thread(read, tool.wire_name, arguments) if read else None
        return digests

    def why_launch_differs(self, server: str, launch_digest: str) -> str | None:
        """Why a server is no longer the one that a write was made for, if so."""
        config = self._source.refresh()
        if server in self._servers and self._servers[server].is_provided:
            settings = self._servers[server].config
        elif server in config.servers:
            settings = config.servers[server]
        else:
            return f"The server {server} has been removed."
        if settings.launch_digest != launch_digest:
            return f"The launch settings of {server} have changed since this was asked for."
        return None

    def why_stale(
        self, proposal: Proposal, tool: Tool, uploads: dict[str, str] | None, now: Preview | None
    ) -> str | None:
        """`uploads` are those of the agent's own arguments as they are now, and `now` is what the write replaces."""
        request = proposal.request
        if why := self.why_launch_differs(request.server, request.launch_digest):
            return why
        if tool.definition != request.definition:
            return f"The definition of {request.name} has changed since this was proposed."
        if (shown := proposal.preview) and (now is None or not _is_same(shown, now, proposal.arguments)):
            if now is None or now.standing == "unknown":
                return f"What it replaces can no longer be read{f': {now.content}' if now else ''}."
            return f"The {'file' if shown.is_file else 'content that it replaces'} has changed since this was proposed."
        if request.uploads is not None and uploads != request.uploads:
            return "A file that it uploads has changed since this was proposed."
        return None


def _is_same(shown: Preview, now: Preview, arguments: JsonObject) -> bool:
    old, new = shown.replaced(arguments), now.replaced(arguments)
    # By digest for a record, since Python takes 1 and true for the same.
    return bool(old == new) and (isinstance(old, str) or digest(old) == digest(new))
