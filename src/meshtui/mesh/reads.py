"""Suggesting which of a server's tools only read, and writing the rules for those that a person confirms."""

import glob
from collections.abc import Iterator, Sequence

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.likely_reads import declares_effect, seems_to_read
from meshtui.catalog.tool import Tool
from meshtui.errors import ConflictError
from meshtui.offload import in_thread
from meshtui.trust.policy import rule_for
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.source import ConfigSource


class Reads(Struct, frozen=True):
    _source: ConfigSource
    _catalog: Catalog
    _editor: ConfigEditor

    def undeclared(self, server_id: str) -> list[Tool]:
        """The tools that count as writes only because no hint and no rule says what they are.

        One that a glob matches is left out, since a rule for its exact name would beat even a `deny`.
        """
        return list(self._undeclared(server_id))

    def has_undeclared(self, server_id: str) -> bool:
        return any(self._undeclared(server_id))

    async def likely(self, tools: Sequence[Tool]) -> list[Tool]:
        """Those that seem only to read. This changes nothing."""
        return await in_thread("values", lambda: list(filter(seems_to_read, tools)))

    def confirm(self, server_id: str, tools: Sequence[Tool]) -> None:
        """Give each a `read` rule, in one edit of the config.

        Raises:
            ConflictError: One of them is no longer as the person saw it. Nothing is written.
        """
        self._source.refresh()
        now = {tool.wire_name: tool.digest for tool in self.undeclared(server_id)}
        if changed := [tool.name for tool in tools if now.get(tool.wire_name) != tool.digest]:
            raise ConflictError(f"No rule was written: {changed[0]} has changed, or has a rule by now. Look again.")
        # Escaped, or a tool named `*` would make all the others reads.
        self._editor.set_rules(server_id, {glob.escape(tool.wire_name): "read" for tool in tools})

    def _undeclared(self, server_id: str) -> Iterator[Tool]:
        settings = self._source.current.servers.get(server_id)
        if settings and server_id in self._catalog.server_names.python:
            for tool in self._catalog.tools(server_id):
                if not declares_effect(tool) and not rule_for(settings.tools, tool.wire_name):
                    yield tool
