"""Mesh, the one door into the core."""

import copy
import tempfile
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack
from os import PathLike
from pathlib import Path
from typing import Any, Self

from meshtui.approvals.notes import NoteOutcome, submit_note
from meshtui.approvals.review import Review
from meshtui.catalog.arguments import bind
from meshtui.catalog.tool import Tool
from meshtui.errors import MeshError, RefusedError, ToolError, UsageError
from meshtui.events import Events
from meshtui.inline.providers import Provider
from meshtui.mesh.browsing import Browser
from meshtui.mesh.core import Core
from meshtui.notes.store import Notes
from meshtui.runs.calls import Call
from meshtui.runs.records import RunReport, RunRequest
from meshtui.runs.run import Notebook, Run
from meshtui.sandbox.values import to_argument
from meshtui.servers.pool import Servers
from meshtui.servers.protocol.interaction import Person
from meshtui.servers.protocol.peer import Progress
from meshtui.text import one_line
from meshtui.trust.identity import PERSON, Identity
from meshtui.values import Json, JsonObject
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace


class ApprovalRequiredError(MeshError):
    """An agent's call has become a proposal. Follow it with `mesh.get_run(error.report.run_id)`."""

    def __init__(self, report: RunReport) -> None:
        super().__init__(f"The call waits for approval as {report.proposals[0]['id']}.")
        self.report = report


class Mesh:
    """A workspace's servers, opened for one identity. Use it with `async with`; servers start on first use."""

    def __init__(self, providers: Iterable[Provider] = ()) -> None:
        """With no workspace: only these providers, and state that is gone once it closes."""
        self._providers = list(providers)
        self._workspace: Workspace | None = None
        self._interactive = False
        self._identity = PERSON
        self._core: Core | None = None
        self._stack = AsyncExitStack()

    @classmethod
    def open(cls, path: str | PathLike[str] = ".", providers: Iterable[Provider] = ()) -> Self:
        """The workspace at or above `path`, with any providers beside its servers."""
        mesh = cls(providers)
        mesh._workspace = Workspace.require(Path(path))
        return mesh

    async def __aenter__(self) -> Self:
        provided = {provider.name: provider.server for provider in self._providers}
        if len(provided) < len(self._providers):
            raise UsageError("Two providers have the same name. Rename one.")
        async with AsyncExitStack() as stack:
            workspace = self._workspace or Workspace(
                Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meshtui-")))
            )
            self._core = Core(workspace, provided, interactive=self._interactive)
            stack.push_async_callback(self._core.close)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()
        self._core = None

    def as_agent(self, name: str) -> "Mesh":
        """A view over the same connections whose every call passes the gate under this name."""
        self._identity.require_person("choose an identity")
        view = copy.copy(self)
        view._core, view._identity, view._stack = self.core, Identity(one_line(name, 80) or "agent"), AsyncExitStack()
        return view

    async def run(
        self, code: str, *, timeout: float | None = None, inputs: JsonObject | None = None, reason: str = ""
    ) -> RunReport:
        """Run a snippet in the sandbox, until it ends or a write of an agent's is held. `inputs` become variables."""
        return await self.core.runner.outcome(self.start_run(code, timeout=timeout, inputs=inputs, reason=reason))

    async def get_run(self, run_id: str, wait_seconds: float | None = 0) -> RunReport:
        """A run's report, after waiting until it ends, a new proposal is held, or the time has passed."""
        return await self.core.runner.wait(self._identity, run_id, wait_seconds)

    async def call(self, server: str, tool: str, arguments: JsonObject | None = None) -> Json:
        """The value that a snippet would get.

        Raises:
            ToolError: The tool failed, or its server could not be reached.
            ApprovalRequiredError: This is an agent's write, and it waits for a person.
            MeshError: The names or arguments are wrong, or policy refuses the call.
        """
        return await self.perform(server, tool, arguments or {}, raw=False)

    async def raw(self, server: str, tool: str, arguments: JsonObject | None = None) -> Json:
        """Like `call`, but gives the tool's whole result, `isError` included."""
        return await self.perform(server, tool, arguments or {}, raw=True)

    def server(self, name: str) -> "ServerProxy":
        """An object whose attributes are the server's tools, to be called as in a snippet."""
        return ServerProxy(self, self.tools.server_id(name))

    # What follows is for meshtui's own hosts, and is not part of the public API.

    @classmethod
    def for_host(cls, workspace: Workspace, *, interactive: bool = False) -> Self:
        mesh = cls()
        mesh._workspace, mesh._interactive = workspace, interactive
        return mesh

    @property
    def core(self) -> Core:
        if self._core is None:
            raise UsageError("The Mesh is not open. Use it with `async with`.")
        return self._core

    @property
    def identity(self) -> Identity:
        return self._identity

    @property
    def workspace(self) -> Workspace:
        return self.core.services.source.workspace

    @property
    def config(self) -> ConfigSource:
        return self.core.services.source

    @property
    def events(self) -> Events:
        return self.core.services.events

    @property
    def mask(self) -> Masker:
        return self.core.services.mask

    @property
    def servers(self) -> Servers:
        return self.core.services.servers

    @property
    def notes(self) -> Notes:
        return self.core.services.notes

    @property
    def tools(self) -> Browser:
        return Browser(self.core, self._identity)

    @property
    def proposals(self) -> Review:
        return Review(self.core.services, self.core.runner, self.core.editor, self._identity)

    @property
    def config_editor(self) -> ConfigEditor:
        self._identity.require_person("change the config")
        return self.core.editor

    async def add_note(self, name: str, markdown: str) -> NoteOutcome:
        """Save a note on `server.tool`, `server.glob` or `server`, or propose it if the mode says so."""
        server = self.core.services.catalog.server_of(name)
        await self.servers.settle(None if server is None else [server])
        target = self.notes.target(name)
        if target.pattern and not target.is_glob:
            # Raises for a tool that this identity may not see.
            await self.tools.look_up(target.pattern, target.server)
        return submit_note(self.core.services, self._identity, target, markdown)

    def set_prompt_handler(self, person: Person) -> None:
        """Put servers' questions to this person. The time that they take does not count against a run."""
        self.servers.set_prompt_handler(ClockPausingHandler(person, self.core))

    def start_run(
        self,
        code: str,
        *,
        timeout: float | None = None,
        inputs: JsonObject | None = None,
        reason: str = "",
        only_server: str | None = None,
        only_tools: Sequence[Tool] | None = None,
        read_only: bool = False,
        notebook: Notebook | None = None,
        on_output: Callable[[str], None] | None = None,
    ) -> Run:
        """Begin a run. `core.runner.outcome` waits for it."""
        if notebook is not None:
            self._identity.require_person("keep variables between runs")
        limits = self.core.services.source.current.sandbox
        request = RunRequest(
            code=code.encode(errors="replace").decode(),
            timeout=limits.timeout if timeout is None else timeout,
            memory_mb=limits.memory_mb,
            reason=reason.encode(errors="replace").decode(),
            inputs=to_argument(inputs) if inputs else {},
            only_server=only_server,
            only_tools=None if only_tools is None else [[tool.server, tool.wire_name] for tool in only_tools],
            read_only=read_only,
        )
        return self.core.runner.start(self._identity, request, notebook=notebook, on_output=on_output)

    async def perform(
        self,
        server: str,
        tool: str,
        arguments: JsonObject,
        *,
        raw: bool,
        on_progress: Callable[[Progress], None] | None = None,
    ) -> Json:
        calls = self.core.services.calls
        live = await calls.live_tool(self.tools.server_id(server), tool, wire_first=True, identity=self._identity)
        call = calls.prepare(self._identity, live, [to_argument(arguments)], {})
        if call.verdict.action == "hold":
            return await self._propose(call, raw=raw)
        result = await calls.send(call, on_progress=on_progress)
        return result if raw else calls.value(call, result)

    async def _propose(self, call: Call, *, raw: bool) -> Json:
        """Only a run can wait for approval, so the call is made by one."""
        function = "raw" if raw else "call"
        report = await self.run(
            f"await mesh.{function}({call.tool.server!r}, {call.tool.wire_name!r}, {call.arguments!r})"
        )
        if report.status == "pending":
            raise ApprovalRequiredError(report)
        if report.error:
            raise (RefusedError if report.error.type == "PermissionError" else ToolError)(report.error.message)
        return report.result


class ServerProxy:
    """`await proxy.list_issues(state="open")` takes keywords or one dict, and raises as `Mesh.call` does."""

    def __init__(self, mesh: Mesh, server_id: str) -> None:
        self._mesh = mesh
        self._server_id = server_id

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Json]]:
        if name.startswith("_"):
            raise AttributeError(name)

        async def call(*positional: Json, **keywords: Json) -> Json:
            calls = self._mesh.core.services.calls
            tool = await calls.live_tool(self._server_id, name, wire_first=False, identity=self._mesh.identity)
            return await self._mesh.call(self._server_id, tool.wire_name, bind(tool, positional, keywords))

        return call


class ClockPausingHandler:
    def __init__(self, person: Person, core: Core) -> None:
        self._person = person
        self._runner = core.runner

    async def elicit(self, server: str, request: JsonObject) -> JsonObject:
        with self._runner.clocks_paused():
            return await self._person.elicit(server, request)

    async def sample(self, server: str, request: JsonObject) -> str | None:
        with self._runner.clocks_paused():
            return await self._person.sample(server, request)
