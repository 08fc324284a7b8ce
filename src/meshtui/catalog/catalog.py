"""Every server's tools, under the names that snippets use."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from meshtui.catalog.changes import Changes
from meshtui.catalog.names import NameTable, server_name, tool_name
from meshtui.catalog.observed import Observed
from meshtui.catalog.stubs import Remarks, write_stubs
from meshtui.catalog.tool import Tool
from meshtui.errors import UnknownNameError
from meshtui.events import Events, ToolsChanged
from meshtui.servers.pool import Servers
from meshtui.text import did_you_mean
from meshtui.values import JsonObject
from meshtui.workspace.state import StateStore


class ServerTools(Struct, frozen=True):
    server_name: str
    definitions: list[JsonObject] | None
    names: NameTable
    by_wire_name: dict[str, Tool]

    def named(self, spelling: str, may_suggest: Callable[[Tool], bool] = lambda tool: True) -> Tool:
        """The tool that a snippet's spelling means. Raises UnknownNameError."""
        tools = self.by_wire_name
        return tools[self.names.resolve(spelling, lambda wire: may_suggest(tools[wire]))]

    def wire_first(self, spelling: str, may_suggest: Callable[[Tool], bool] = lambda tool: True) -> Tool:
        return self.by_wire_name.get(spelling) or self.named(spelling, may_suggest)


class Catalog:
    """Shows what the connections hold at this moment: the live list, or else the cached one."""

    def __init__(self, servers: Servers, store: StateStore, events: Events) -> None:
        self.changes = Changes(store)
        self.observed = Observed(store, events)
        self._servers = servers
        self._events = events
        self._ids: tuple[str, ...] = ()
        self._server_names = NameTable((), server_name, "server")
        self._built: dict[str, ServerTools] = {}
        # Built at once, so that a change of definition is on record before anything can be called.
        events.subscribe(ToolsChanged, lambda event: event.server in servers and self.server(event.server))

    @property
    def server_names(self) -> NameTable:
        if (ids := self._servers.ids()) != self._ids:
            self._ids, self._server_names = ids, NameTable(ids, server_name, "server")
            self._built = {key: value for key, value in self._built.items() if key in ids}
        return self._server_names

    def server(self, server_id: str) -> ServerTools:
        connection = self._servers[server_id]
        definitions = connection.tools if connection.config.enabled else None
        name = self.server_names.python[server_id]
        built = self._built.get(server_id)
        if built is None or built.definitions is not definitions or built.server_name != name:
            wires = {definition["name"]: definition for definition in definitions or ()}
            # A live list nearly always has the names of the cached one that it replaces.
            if built and built.server_name == name and list(built.by_wire_name) == list(wires):
                names = built.names
            else:
                names = NameTable(wires, tool_name, f"tool of {name}")
            tools = {wire: Tool(server_id, wire, name, names.python[wire], item) for wire, item in wires.items()}
            self.changes.observe(server_id, tools.values())
            built = self._built[server_id] = ServerTools(name, definitions, names, tools)
        return built

    def tools(self, server_id: str | None = None) -> list[Tool]:
        ids = self._servers.ids() if server_id is None else [server_id]
        return [tool for key in ids for tool in self.server(key).by_wire_name.values()]

    def server_of(self, name: str) -> str | None:
        """The id of the server that `server` or `server.tool` starts with, in any spelling."""
        return next((server for server, _ in self._splits(name)), None)

    def find(
        self, name: str, server_id: str | None = None, keep: Callable[[Tool], bool] = lambda tool: True
    ) -> list[Tool]:
        """The one tool that `server.tool` or `tool` means, or all the tools of `server`.

        Raises:
            UnknownNameError: It means nothing that `keep` allows, or more than one tool.
        """
        for server, rest in self._splits(name):
            tools = self.server(server)
            if server_id in (None, server) and rest in tools.names and keep(tool := tools.wire_first(rest, keep)):
                return [tool]
        ids = self._servers.ids() if server_id is None else [server_id]
        found = [
            tool
            for key in ids
            if name in self.server(key).names and keep(tool := self.server(key).wire_first(name, keep))
        ]
        if name in self.server_names and not (server_id and found):
            return list(filter(keep, self.tools(self.server_names.resolve_wire_first(name))))
        if len(found) > 1:
            raise UnknownNameError(
                f"{name} is on more than one server. Write {' or '.join(tool.name for tool in found)}."
            )
        if not found:
            known = [tool.name if "." in name else tool.function_name for tool in self.tools(server_id) if keep(tool)]
            raise UnknownNameError(f"No tool is named {name}.{did_you_mean(name, known)}")
        return found

    def stubs(self, tools: Sequence[Tool], remarks: Remarks, *, preamble: str | None = None) -> str:
        return write_stubs(tools, remarks, preamble=preamble, observed=self.observed.shape)

    async def accept_change(self, tool: Tool) -> None:
        await self.changes.accept(tool)
        self._events.emit(ToolsChanged(tool.server))

    def close(self) -> None:
        """Store whatever is still waiting to be stored."""
        self.observed.flush()

    def _splits(self, name: str) -> list[tuple[str, str]]:
        # Both server ids and wire names may hold dots.
        cuts = [index for index, char in enumerate(f"{name[:200]}.") if char == "."]
        names = self.server_names
        return [(names.resolve_wire_first(name[:cut]), name[cut + 1 :]) for cut in cuts if name[:cut] in names]
