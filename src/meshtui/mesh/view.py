"""What any identity may do, which is all that an agent may."""

from collections.abc import Callable, Coroutine
from typing import Any

from msgspec import Struct

from meshtui.approvals.notes import NoteOutcome
from meshtui.catalog.arguments import bind
from meshtui.errors import MeshError, RefusedError, ToolError, UsageError
from meshtui.mesh.browsing import Browser
from meshtui.mesh.calls import Calls
from meshtui.mesh.code_tool import SearchResult
from meshtui.mesh.notes import NoteSubmission
from meshtui.mesh.runs import Runs
from meshtui.runs.records import RunReport
from meshtui.trust.identity import Identity
from meshtui.values import Json, JsonObject
from meshtui.workspace.masking import Masker

NOT_OPEN = "The Mesh is not open. Use it with `async with`."


class ApprovalRequiredError(MeshError):
    """An agent's call has become a proposal. Follow it with `mesh.get_run(error.report.run_id)`."""

    def __init__(self, report: RunReport) -> None:
        super().__init__(f"The call waits for approval as {report.proposals[0]['id']}.")
        self.report = report


class ViewParts(Struct, frozen=True):
    """Each is bound to the identity, and none leads to a connection, the note store or the config editor."""

    identity: Identity
    tools: Browser
    runs: Runs
    calls: Calls
    notes: NoteSubmission
    mask: Masker
    require_person: Callable[[str], None]
    is_closed: Callable[[], bool]
    """A program may keep an agent's view, or its code tool, for longer than the Mesh that it came from."""


class View:
    _parts: ViewParts | None = None

    async def run(
        self, code: str, *, timeout: float | None = None, inputs: JsonObject | None = None, reason: str = ""
    ) -> RunReport:
        """Run a snippet in the sandbox, until it ends or a write of an agent's is held. `inputs` become variables."""
        _require_text("code", code)
        return await self.runs.start(code, timeout=timeout, inputs=inputs, reason=reason).outcome()

    async def get_run(self, run_id: str, wait_seconds: float | None = 0) -> RunReport:
        """A run's report, after waiting until it ends, a new proposal is held, or the time has passed."""
        return await self.runs.wait(run_id, wait_seconds)

    async def call(self, server: str, tool: str, arguments: JsonObject | None = None) -> Json:
        """The value that a snippet would get.

        Raises:
            ToolError: The tool failed, or its server could not be reached.
            ApprovalRequiredError: This is an agent's write, and it waits for a person.
            MeshError: The names or arguments are wrong, or policy refuses the call.
        """
        return await self._call(server, tool, arguments or {}, raw=False)

    async def raw(self, server: str, tool: str, arguments: JsonObject | None = None) -> Json:
        """Like `call`, but gives the tool's whole result, `isError` included."""
        return await self._call(server, tool, arguments or {}, raw=True)

    def server(self, name: str) -> "ServerProxy":
        """An object whose attributes are the server's tools, to be called as in a snippet."""
        return ServerProxy(self, self.tools.server_id(name))

    async def search(self, query: str, limit: int = 10) -> list[SearchResult]:
        """The tools that best match a task, best first. It starts the servers."""
        _require_text("query", query)
        await self.tools.settle(patience=None)
        found = await self.tools.search(query, limit=limit)
        return [SearchResult(tool.name, self.mask(tool.summary)) for tool in found.tools]

    async def api(self, *names: str) -> str:
        """Stubs with their notes, for each `server.tool`, `tool` or `server`. With no name, for every tool.

        Raises:
            MeshError: A name is unknown, or its server could not start.
        """
        _require_text("Each name", *names)
        if not names:
            await self.tools.settle(patience=None)
            return self.tools.stubs(self.tools.all())
        found = {tool.name: tool for name in names for tool in await self.tools.look_up(name, patience=None)}
        return self.tools.api(list(found.values()))

    # What follows is for meshtui's own hosts, and is not part of the public API.

    @property
    def identity(self) -> Identity:
        return self._open_parts.identity

    @property
    def tools(self) -> Browser:
        return self._open_parts.tools

    @property
    def runs(self) -> Runs:
        return self._open_parts.runs

    @property
    def calls(self) -> Calls:
        return self._open_parts.calls

    @property
    def mask(self) -> Masker:
        return self._open_parts.mask

    async def add_note(self, name: str, markdown: str, *, read_only: bool = False) -> NoteOutcome:
        """Save a note on `server.tool`, `server.glob` or `server`, or propose it if the mode says so."""
        return await self._open_parts.notes.add(name, markdown, read_only=read_only)

    @property
    def _open_parts(self) -> ViewParts:
        if self._parts is None or self._parts.is_closed():
            raise UsageError(NOT_OPEN)
        return self._parts

    async def _call(self, server: str, spelling: str, arguments: JsonObject, *, raw: bool) -> Json:
        tool = await self.calls.live_tool(self.tools.server_id(server), spelling)
        if outcome := await self.calls.send_unless_held(tool, arguments):
            return outcome.checked_result() if raw else outcome.checked_value()
        # Only a run can wait for approval. The arguments reach it as data, so no limit or mark of code applies to them.
        code = f"await mesh.{'raw' if raw else 'call'}({tool.server!r}, {tool.wire_name!r}, arguments)"
        report = await self.run(code, inputs={"arguments": arguments})
        if report.status == "pending":
            raise ApprovalRequiredError(report)
        if report.error:
            raise (RefusedError if report.error.type == "PermissionError" else ToolError)(report.error.message)
        return report.result


class ServerProxy:
    """`await proxy.list_issues(state="open")` takes keywords or one dict, and raises as `Mesh.call` does."""

    def __init__(self, view: View, server_id: str) -> None:
        self._view = view
        self._server_id = server_id

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Json]]:
        if name.startswith("_"):
            raise AttributeError(name)

        async def call(*positional: Json, **keywords: Json) -> Json:
            tool = await self._view.calls.live_tool(self._server_id, name, wire_first=False)
            return await self._view.call(self._server_id, tool.wire_name, bind(tool, positional, keywords))

        return call


def _require_text(subject: str, *values: object) -> None:
    for value in values:
        if not isinstance(value, str):
            raise UsageError(f"{subject} must be a string, not {type(value).__name__}.")
