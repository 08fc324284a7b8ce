"""Mesh: a workspace opened for a person, who may hand narrower views of it to agents."""

import tempfile
from collections.abc import Iterable
from contextlib import AsyncExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from meshtui.approvals.granting import Grants
from meshtui.approvals.planning import Planner
from meshtui.approvals.review import Review
from meshtui.calls.resending import EditedRequest
from meshtui.diagnosis.finding import Diagnosis
from meshtui.errors import UsageError
from meshtui.events import Events
from meshtui.inline.providers import Provider
from meshtui.mesh.browsing import Browser
from meshtui.mesh.calls import Calls
from meshtui.mesh.catalog import Definitions
from meshtui.mesh.code_tool import CodeTool, make_code_tool
from meshtui.mesh.core import Core
from meshtui.mesh.editor import EditorSupport
from meshtui.mesh.notes import Exports, NoteSubmission
from meshtui.mesh.runs import RunHistory, Runs
from meshtui.mesh.servers import ClockPausingHandler, ServerList
from meshtui.mesh.view import NOT_OPEN, View, ViewParts
from meshtui.notes.store import Notes
from meshtui.servers.protocol.interaction import Person
from meshtui.servers.traffic.log import TrafficLog
from meshtui.text import one_line
from meshtui.trust.audit import AuditLog
from meshtui.trust.identity import PERSON, Identity, Scope
from meshtui.values import JsonObject
from meshtui.workspace.config.editing import ConfigEditor
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.nesting import register_gateway
from meshtui.workspace.paths import Workspace

if TYPE_CHECKING:
    from meshtui.approvals.notices import Bursts
    from meshtui.approvals.offering import Offers
    from meshtui.approvals.unattended import Unattended
    from meshtui.approvals.undo import Undo
    from meshtui.mesh.contracts import Contracts
    from meshtui.mesh.reads import Reads
    from meshtui.testing.drafting import Drafts
    from meshtui.testing.suite import Suite


class Mesh(View):
    """A workspace's servers, opened for one identity. Use it with `async with`; servers start on first use."""

    def __init__(self, providers: Iterable[Provider] = ()) -> None:
        """With no workspace: only these providers, and state that is gone once it closes."""
        self._providers = list(providers)
        self._workspace: Workspace | None = None
        self._interactive = self._strict = False
        self._core: Core | None = None
        """None in an agent's view, which therefore cannot reach more than its `ViewParts`."""
        self._stack = AsyncExitStack()

    @classmethod
    def open(cls, path: str | PathLike[str] = ".", providers: Iterable[Provider] = ()) -> Self:
        """The workspace at or above `path`, with any providers beside its servers."""
        mesh = cls(providers)
        mesh._workspace = Workspace.require(Path(path))
        return mesh

    async def __aenter__(self) -> Self:
        if self._is_agent:
            return self
        provided = {provider.name: provider.server for provider in self._providers}
        if len(provided) < len(self._providers):
            raise UsageError("Two providers have the same name. Rename one.")
        async with AsyncExitStack() as stack:
            workspace = self._workspace or Workspace(
                Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="meshtui-")))
            )
            core = Core(workspace, provided, interactive=self._interactive, strict=self._strict)
            stack.push_async_callback(core.close)
            core.notes.on_change = _exports_of(core).follow
            await core.housekeeping.start()
            self._core, self._parts = core, _parts_for(PERSON, core)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()
        if not self._is_agent:
            self._core = self._parts = None

    def as_agent(self, name: str) -> "Mesh":
        """A view over the same connections whose every call passes the gate under this name."""
        view = Mesh()
        view._parts = _parts_for(Identity(one_line(name, 80) or "agent"), self._own("choose an identity"))
        return view

    async def code_tool(self) -> CodeTool:
        """One tool to hand to any model. It runs as this agent or, from a person's Mesh, as one named `agent`."""
        agent = self if self._is_agent else self.as_agent("agent")
        return await make_code_tool(agent.tools, agent.runs, agent.run)

    # What follows is for meshtui's own hosts, and is not part of the public API.

    @classmethod
    def for_host(cls, workspace: Workspace, *, interactive: bool = False, strict: bool = False) -> Self:
        """With `strict`, whatever official clients would reject is an error."""
        mesh = cls()
        mesh._workspace, mesh._interactive, mesh._strict = workspace, interactive, strict
        return mesh

    @property
    def workspace(self) -> Workspace:
        return self._own("see the workspace").source.workspace

    @property
    def config(self) -> ConfigSource:
        return self._own("read the config").source

    @property
    def config_editor(self) -> ConfigEditor:
        return self._own("change the config").editor

    @property
    def events(self) -> Events:
        return self._own("listen to events").events

    @property
    def servers(self) -> ServerList:
        return ServerList(self._own("manage servers").servers)

    @property
    def definitions(self) -> Definitions:
        return Definitions(self._own("accept or forget what is known of tools").catalog)

    @property
    def contracts(self) -> "Contracts":
        from meshtui.mesh.contracts import Contracts

        core = self._own("check or update a contract")
        return Contracts(core.source.workspace, core.servers, self.calls, core.mask)

    @property
    def notes(self) -> Notes:
        return self._own("edit notes").notes

    @property
    def exports(self) -> Exports:
        return _exports_of(self._own("export the notes"))

    @property
    def proposals(self) -> Review:
        return self._own("review proposals").review

    @property
    def plans(self) -> Planner:
        return self._own("make or approve a plan").planner

    @property
    def grants(self) -> Grants:
        return self._own("give or revoke a grant, or ask how the rules decide").grants

    @property
    def offers(self) -> "Offers":
        return self._own("make a grant or a rule from a proposal").offers

    @property
    def undo(self) -> "Undo":
        return self._own("undo a write").undo

    @property
    def bursts(self) -> "Bursts":
        return self._own("be told of proposals").bursts

    @property
    def unattended(self) -> "Unattended":
        return self._own("see the unattended writes").unattended

    @property
    def reads(self) -> "Reads":
        from meshtui.mesh.reads import Reads

        core = self._own("say which tools read")
        return Reads(core.source, core.catalog, core.editor)

    @property
    def tests(self) -> "Suite":
        from meshtui.testing.suite import Suite

        core = self._own("run the tests")
        return Suite(self.workspace.tests_folder, core.test_runs, self.contracts, core.servers, core.events, core.mask)

    @property
    def test_drafts(self) -> "Drafts":
        from meshtui.testing.drafting import Drafts

        core = self._own("save a test")
        return Drafts(self.workspace, core.test_runs, core.preflight)

    @property
    def history(self) -> RunHistory:
        core = self._own("see every run")
        return RunHistory(core.runner, core.runs, core.write_counts)

    @property
    def audit(self) -> AuditLog:
        return AuditLog(self._own("read the audit log").store)

    @property
    def traffic(self) -> TrafficLog:
        return self._own("read the traffic").traffic

    @property
    def editor(self) -> EditorSupport:
        core = self._own("use the editor")
        return EditorSupport(self.workspace, self.tools, core.catalog, core.servers, core.owners)

    async def resend(self, server_id: str, request: EditedRequest) -> JsonObject:
        """Send a request as it stands, and give its whole result. Raises ServerError as any request does."""
        pipeline = self._own("send a request by hand").pipeline
        call = await pipeline.prepare_request(Scope(PERSON), server_id, request.method, request.params)
        return (await pipeline.send(call)).checked_result()

    async def diagnose(self, server_id: str) -> list[Diagnosis]:
        """A server that is up is left running, and one that is down is started again."""
        from meshtui.diagnosis.doctor import diagnose

        core = self._own("run the doctor")
        return await diagnose(server_id, core.servers, core.catalog, self.calls.resources(server_id), core.mask)

    def set_prompt_handler(self, person: Person) -> None:
        """Put servers' questions to this person. The time that they take does not count against a run."""
        core = self._own("answer servers' questions")
        core.servers.set_prompt_handler(ClockPausingHandler(person, core.runner))

    def start_background(self) -> None:
        """For a host that lasts: start every server, follow the config and the notes, and keep search ready."""
        self._own("start background work").start_background()

    def start_gateway(self) -> None:
        """Like `start_background`, and also take over the held runs of gateways that have gone."""
        core = self._own("start a gateway")
        register_gateway(core.source.workspace)
        core.recorder.source = "gateway"
        core.start_background()
        core.housekeeping.adopt_ownerless()
        core.sandbox.warm_up()

    def log_searches(self) -> None:
        """Keep the decision log, whatever the config says."""
        self._own("turn the decision log on").search.always_log = True

    @property
    def _is_agent(self) -> bool:
        return self._parts is not None and self._parts.identity.agent is not None

    def _own(self, action: str) -> Core:
        """The core, for what only a person may do."""
        if self._core is None:
            self._open_parts.require_person(action)
            raise UsageError(NOT_OPEN)
        return self._core


def _exports_of(core: Core) -> Exports:
    return Exports(_parts_for(Identity("export"), core).tools, core.notes, core.source, core.events, core.mask)


def _parts_for(identity: Identity, core: Core) -> ViewParts:
    tools = Browser(
        identity,
        core.source,
        core.servers,
        core.catalog,
        core.search,
        core.notes,
        core.gate,
        core.preflight,
        core.mask,
        core.proposals.open_notes,
    )
    return ViewParts(
        identity=identity,
        tools=tools,
        runs=Runs(identity, core.runner, core.follower, core.gate, core.source),
        calls=Calls(Scope(identity), core.pipeline),
        notes=NoteSubmission(identity, tools, core.catalog, core.notes, core.note_writer),
        mask=core.mask,
        require_person=partial(core.gate.require_person, identity),
        is_closed=core.closed.is_set,
    )
