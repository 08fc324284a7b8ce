"""The catalogue as one identity may see it."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from meshtui.catalog.names import snake_case
from meshtui.catalog.search import Found
from meshtui.catalog.tool import Tool
from meshtui.errors import ServerError, UnknownNameError
from meshtui.mesh.core import Core
from meshtui.runs.check.checker import Checker
from meshtui.text import visible
from meshtui.trust.identity import Identity
from meshtui.values import JsonObject
from meshtui.workspace.config.settings import Rule


@dataclass(frozen=True)
class Browser:
    """Only `look_up` waits for a server. The rest answer from what is known now, cached or live."""

    _core: Core
    _identity: Identity

    def server_id(self, spelling: str) -> str:
        return self._core.services.catalog.server_names.resolve_wire_first(spelling)

    def all(self, server_id: str | None = None) -> list[Tool]:
        return list(filter(self._may_see, self._core.services.catalog.tools(server_id)))

    def access(self, tool: Tool) -> Rule:
        return self._core.services.gate.access(tool)

    def kind(self, tool: Tool) -> Literal["read", "write"]:
        return "read" if self.access(tool) == "read" else "write"

    def may_write(self, code: str) -> bool:
        """Whether a snippet could reach a write, going by the words in it. It errs toward yes."""
        words = set(re.findall(r"\w+", unicodedata.normalize("NFKC", code)))
        if words & {"mesh", "getattr", "eval", "exec"}:
            return True
        catalog = self._core.services.catalog
        unlisted = {item.id for item in self._core.services.servers if item.tools is None}
        if any(snake_case(word) == catalog.server_names.python[server] for server in unlisted for word in words):
            return True
        spelled = {snake_case(word) for word in words}
        named = [
            tool for tool in catalog.tools() if tool.function_name in words or snake_case(tool.wire_name) in spelled
        ]
        return not named or any(self.kind(tool) == "write" for tool in named)

    def to_json(self, tool: Tool) -> JsonObject:
        names = {"server": tool.server, "tool": tool.wire_name, "name": tool.name}
        return {**names, "summary": self._core.services.mask(tool.summary), "access": self.access(tool)}

    def server_json(self, server_id: str) -> JsonObject:
        services = self._core.services
        connection = services.servers[server_id]
        # A missing variable is known without starting anything.
        problem = connection.launch.problem if connection.state == "stopped" else None
        return {
            "id": server_id,
            "transport": connection.config.transport,
            "enabled": connection.config.enabled,
            "status": "failed" if problem else connection.state,
            "tools": len(self.all(server_id)),
            "error": services.mask(f"{server_id}: {problem}") if problem else connection.error,
        }

    def known(self, name: str) -> list[Tool]:
        """Like `look_up`, from the lists that are known now."""
        return self._core.services.catalog.find(name, None, self._may_see)

    async def search(self, query: str, *, server_id: str | None = None, limit: int = 10, typing: bool = False) -> Found:
        def keep(tool: Tool) -> bool:
            return server_id in (None, tool.server) and self._may_see(tool)

        self._refresh_rules()
        return await self._core.search.find(query, limit=limit, keep=keep, typing=typing, asker=self._identity.agent)

    async def look_up(self, name: str, server_id: str | None = None, *, patience: float | None = 0) -> list[Tool]:
        """The tool that `server.tool` or `tool` means, or all the tools of `server`.

        Raises:
            UnknownNameError: There is no such tool.
            ServerError: Its server has no tool list, and could not start.
        """
        services = self._core.services
        self._refresh_rules()
        server = server_id or services.catalog.server_of(name)
        chosen = None if server is None else [server]
        await services.servers.settle(chosen, patience=patience)
        if server is not None and services.servers[server].tools is None:
            await services.servers[server].ready()
        try:
            return services.catalog.find(name, server_id, self._may_see)
        except UnknownNameError:
            # The cached list may be out of date.
            await services.servers.settle(chosen, patience=None)
            if server is not None and (failure := services.servers[server].error):
                raise ServerError(failure) from None
            return services.catalog.find(name, server_id, self._may_see)

    def api(self, tools: Sequence[Tool]) -> str:
        """Stubs with their notes, for reading. Where there are several servers, each has a heading."""
        servers = dict.fromkeys(tool.server for tool in tools)
        parts = []
        for server in servers:
            own = [tool for tool in tools if tool.server == server]
            shared = "".join(f"# {line}".rstrip() + "\n" for line in self._server_notes(server).splitlines())
            heading = (
                f"# Call as: await {own[0].server_name}.{own[0].function_name if len(own) == 1 else 'NAME'}(...)\n"
            )
            parts.append(f"{heading}{shared}\n{self._core.services.catalog.stubs(own, self._remarks)}")
        for tool in tools:
            self._core.search.described(tool, self._identity.agent)
        return self._core.services.mask("\n".join(parts))

    def stub_file(self, server_id: str) -> str:
        """A valid `.pyi` for one server."""
        services = self._core.services
        preamble = f"The tools of {server_id}.\n\n{self._server_notes(server_id)}".strip()
        return services.mask(services.catalog.stubs(self.all(server_id), self._remarks, preamble=preamble))

    def checker(self, code: str, known_names: Collection[str] = ()) -> Checker:
        """Finds a snippet's mistakes without running it."""
        self._refresh_rules()
        return Checker(code, known_names, self._core.services.catalog, self._may_see, self._core.services.mask)

    def _server_notes(self, server_id: str) -> str:
        notes = self._core.services.notes.of_server(server_id)
        return visible(
            "\n\n".join(f"Note on {server_id}:\n{note.markdown}" for note in notes if not note.target.pattern)
        )

    def _remarks(self, tool: Tool) -> list[str]:
        remarks = []
        for note in self._core.services.notes.for_tool(tool):
            if note.target.pattern:
                scope = "" if note.target.pattern == tool.wire_name else f" on {note.target}"
                origin = " from CodeMesh (its examples are TypeScript; write Python)" if note.from_codemesh else ""
                age = " (outdated: the tool has changed since)" if note.is_outdated(tool) else ""
                remarks.append(f"Note{scope}{origin}{age}:\n{note.markdown}")
        return remarks

    def _refresh_rules(self) -> None:
        if self._identity.agent is not None:
            self._core.services.source.refresh()

    def _may_see(self, tool: Tool) -> bool:
        return not self._core.services.gate.hides(self._identity, tool)
