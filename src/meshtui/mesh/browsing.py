"""The catalogue as one identity may see it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.search import Found, Search
from meshtui.catalog.tool import Tool
from meshtui.errors import ServerError, StorageError, UnknownNameError
from meshtui.notes.note import Target, covers
from meshtui.notes.store import Notes
from meshtui.runs.check.checker import Checker
from meshtui.runs.preflight import Preflight
from meshtui.servers.connection import State
from meshtui.servers.pool import Servers
from meshtui.text import visible
from meshtui.trust.gate import Gate
from meshtui.trust.identity import Identity
from meshtui.trust.proposal import Proposal
from meshtui.values import JsonObject
from meshtui.workspace.config.settings import Rule
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker


class ServerStatus(Struct, frozen=True):
    """What anyone may know of a server. Its texts are masked."""

    id: str
    state: State
    error: str | None
    stderr: list[str]
    """Its last lines, where it has failed."""
    tool_count: int | None
    """None while it has no tool list, live or cached."""
    starting_since: float


class Browser(Struct, frozen=True):
    """Only `settle` and `look_up` wait for a server. The rest answer from what is known now, cached or live."""

    _identity: Identity
    _source: ConfigSource
    _servers: Servers
    _catalog: Catalog
    _search: Search
    _notes: Notes
    _gate: Gate
    _preflight: Preflight
    _mask: Masker
    _open_notes: Callable[[], list[Proposal]]

    def server_id(self, spelling: str) -> str:
        return self._catalog.server_names.resolve_wire_first(spelling)

    def server_names(self) -> dict[str, str]:
        """What a snippet calls each server, by its id."""
        return dict(self._catalog.server_names.python)

    def statuses(self) -> list[ServerStatus]:
        self._refresh_rules()
        return [
            ServerStatus(
                id=connection.id,
                state=connection.state,
                error=connection.error,
                stderr=connection.stderr(3) if connection.error else [],
                tool_count=None if connection.tools is None else len(connection.tools),
                starting_since=connection.starting_since,
            )
            for connection in self._servers
        ]

    async def settle(self, server_ids: list[str] | None = None, *, patience: float | None = 0) -> None:
        """Start servers, and wait until each has a tool list or has failed.

        One with a cached list is waited for only `patience` seconds, or to the end if that is None.
        """
        self._refresh_rules()
        await self._servers.settle(server_ids, patience=patience)

    def all(self, server_id: str | None = None) -> list[Tool]:
        return list(filter(self._may_see, self._catalog.tools(server_id)))

    def current(self, tool: Tool) -> Tool | None:
        """The same tool as its server lists it now, if it still does."""
        found = (
            self._catalog.server(tool.server).by_wire_name.get(tool.wire_name) if tool.server in self._servers else None
        )
        return found if found and self._may_see(found) else None

    def access(self, tool: Tool) -> Rule:
        return self._gate.access(tool).rule

    def kind(self, tool: Tool) -> Literal["read", "write"]:
        return self._gate.access(tool).effect

    def to_json(self, tool: Tool) -> JsonObject:
        names = {"server": tool.server, "tool": tool.wire_name, "name": tool.name}
        return {**names, "summary": self._mask(tool.summary), "access": self.access(tool)}

    def server_json(self, server_id: str) -> JsonObject:
        connection = self._servers[server_id]
        # A missing variable is known without starting anything.
        problem = connection.launch.problem if connection.state == "stopped" else None
        return {
            "id": server_id,
            "transport": connection.config.transport,
            "enabled": connection.config.enabled,
            "status": "failed" if problem else connection.state,
            "tools": len(self.all(server_id)),
            "error": self._mask(f"{server_id}: {problem}") if problem else connection.error,
        }

    def known(self, name: str) -> list[Tool]:
        """Like `look_up`, from the lists that are known now."""
        return self._catalog.find(name, None, self._may_see)

    async def search(
        self, query: str, *, server_id: str | None = None, limit: int = 10, typing: bool = False, request: str = ""
    ) -> Found:
        """`request` is what the user asked for in their own words. It goes to the decision log, and ranks nothing."""

        def keep(tool: Tool) -> bool:
            return server_id in (None, tool.server) and self._may_see(tool)

        self._refresh_rules()
        return await self._search.find(
            query, limit=limit, keep=keep, typing=typing, asker=self._identity.agent, request=request
        )

    async def look_up(self, name: str, server_id: str | None = None, *, patience: float | None = 0) -> list[Tool]:
        """The tool that `server.tool` or `tool` means, or all the tools of `server`.

        Raises:
            UnknownNameError: There is no such tool.
            ServerError: Its server has no tool list, and could not start.
        """
        self._refresh_rules()
        server = server_id or self._catalog.server_of(name)
        chosen = None if server is None else [server]
        await self._servers.settle(chosen, patience=patience)
        if server is not None and self._servers[server].tools is None:
            await self._servers[server].ready()
        try:
            return self._catalog.find(name, server_id, self._may_see)
        except UnknownNameError:
            # The cached list may be out of date.
            await self._servers.settle(chosen, patience=None)
            if server is not None and (failure := self._servers[server].error):
                raise ServerError(failure) from None
            return self._catalog.find(name, server_id, self._may_see)

    def api(self, tools: Sequence[Tool]) -> str:
        """Like `stubs`, for tools that the asker chose, which the decision log records."""
        for tool in tools:
            self._search.described(tool, self._identity.agent)
        return self.stubs(tools)

    def stubs(self, tools: Sequence[Tool]) -> str:
        """Stubs with their notes, for reading. Where there are several servers, each has a heading."""
        servers = dict.fromkeys(tool.server for tool in tools)
        parts, pending = [], self._own_pending_notes()
        for server in servers:
            own = [tool for tool in tools if tool.server == server]
            shared = "".join(f"# {line}".rstrip() + "\n" for line in self._server_notes(server).splitlines())
            heading = (
                f"# Call as: await {own[0].server_name}.{own[0].function_name if len(own) == 1 else 'NAME'}(...)\n"
            )
            stubs = self._catalog.stubs(own, lambda tool: self._remarks(tool) + _pending_on(tool, pending))
            parts.append(f"{heading}{shared}\n{stubs}")
        return self._mask("\n".join(parts))

    def stub_file(self, server_id: str) -> str:
        """A valid `.pyi` for one server."""
        preamble = f"The tools of {server_id}.\n\n{self._server_notes(server_id)}".strip()
        return self._mask(self._catalog.stubs(self.all(server_id), self._remarks, preamble=preamble))

    def checker(self, code: str, known_names: Collection[str] = ()) -> Checker:
        """Finds a snippet's mistakes without running it."""
        return self._preflight.checker(code, self._identity, known_names)

    def _server_notes(self, server_id: str) -> str:
        notes = self._notes.of_server(server_id)
        return visible(
            "\n\n".join(f"Note on {server_id}:\n{note.markdown}" for note in notes if not note.target.pattern),
            keep_spaces=True,
        )

    def _remarks(self, tool: Tool) -> list[str]:
        remarks = []
        for note in self._notes.for_tool(tool):
            if note.target.pattern:
                scope = "" if note.target.pattern == tool.wire_name else f" on {note.target}"
                origin = " from CodeMesh (its examples are TypeScript; write Python)" if note.from_codemesh else ""
                age = " (outdated: the tool has changed since)" if note.is_outdated(tool) else ""
                remarks.append(f"Note{scope}{origin}{age}:\n{note.markdown}")
        return remarks

    def _own_pending_notes(self) -> list[Proposal]:
        """Nobody has reviewed these yet, so only the agent that wrote one is shown it."""
        with suppress(StorageError):
            if self._identity.agent is not None:
                return [proposal for proposal in self._open_notes() if proposal.agent == self._identity.agent]
        return []

    def _refresh_rules(self) -> None:
        if self._identity.agent is not None:
            self._source.refresh()

    def _may_see(self, tool: Tool) -> bool:
        return not self._gate.hides(self._identity, tool)


def _pending_on(tool: Tool, notes: list[Proposal]) -> list[str]:
    latest = {Target(note.request.server, note.request.note_pattern or ""): note for note in notes}
    return [
        f"Your note on {target} (pending the user's review):\n{note.arguments['markdown']}"
        for target, note in latest.items()
        if target.server == tool.server and covers(target, tool)
    ]
