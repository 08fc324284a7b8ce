"""Explore: servers, their tools, and the one under the cursor in detail."""

import asyncio
import importlib

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer

from meshtui.catalog.tool import Tool
from meshtui.notes.note import Target
from meshtui.tui.connected import stylesheet
from meshtui.tui.explore.detail import SEND, DetailPane
from meshtui.tui.explore.selection import Offering, Opened, Server
from meshtui.tui.explore.servers import ServersPane
from meshtui.tui.explore.tools import ToolsPane
from meshtui.tui.requests import AddServer, EditNote, ImportServers, InsertCode, TabRequest, TryTool
from meshtui.tui.tab import SAVE_TEST, Tab
from meshtui.tui.widgets.line_input import LineInput

SETTLE_SECONDS = 0.06
"""The detail pane is drawn once the cursor has rested this long, so that it never slows typing or a held key."""
PRELOAD_SECONDS = 1.5


async def _preload() -> None:
    """Import the Try view early. If it loaded on first use, keys typed meanwhile would miss the form."""
    await asyncio.to_thread(importlib.import_module, "meshtui.tui.explore.try_view")


class ExploreTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        # This has priority, so that the letters typed after it cannot reach a list and act as commands.
        Binding("slash", "search", "Search", id="explore.search", tooltip="Search the tools", priority=True),
        SEND,
        SAVE_TEST,
        Binding("t", "try", "Try", id="explore.try", tooltip="Try it in a form (also enter)"),
        Binding("R", "suggest_reads", "Reads", id="explore.reads", tooltip="Say which tools without a hint only read"),
        Binding("i", "insert", "Insert", id="explore.insert", tooltip="Put a ready call in the editor"),
        Binding("n", "note", "Note", id="explore.note", tooltip="Write a note on it"),
        Binding("c", "accept_change", "Accept change", id="explore.change", tooltip="Review and accept a changed tool"),
        Binding("F", "forget_type", "Forget the result type learned from calls", id="explore.forget", show=False),
        Binding("right_square_bracket", "view(1)", "View", id="explore.next_view", tooltip="Show the next view"),
        Binding("left_square_bracket", "view(-1)", "Show the previous view", id="explore.previous_view", show=False),
        Binding("escape", "back", "Go back to the list", id="explore.back", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.servers = ServersPane()
        self.tools = ToolsPane(self._open_tool)
        self.detail = DetailPane()
        self._leader: ServersPane | ToolsPane = self.tools
        self._settling: Timer | None = None

    def compose(self) -> ComposeResult:
        yield Container(self.servers, self.tools, id="lists")
        yield self.detail

    def on_mount(self) -> None:
        self.set_timer(PRELOAD_SECONDS, lambda: self.attempt(_preload))

    def enter(self) -> None:
        if self._last_focus:
            super().enter()
        else:
            (self.tools if self.mesh.servers.ids() else self.servers).enter()

    async def receive(self, request: TabRequest) -> None:
        (self.tools if isinstance(request, TryTool) else self.servers).enter()
        if isinstance(request, AddServer):
            self.servers.action_add()
        elif isinstance(request, ImportServers):
            self.servers.action_import()
        elif isinstance(request, TryTool):
            self.attempt(lambda: self._try_with(request), group="try")

    def on_descendant_focus(self) -> None:
        self.tools.is_choice_in_use = self.detail.has_focus_within
        for pane in (self.servers, self.tools):
            if pane.has_focus_within:
                self._leader = pane
                self.on_moved()

    def on_moved(self) -> None:
        self.tools.narrow_to(self.servers.server_id)
        self._follow()
        if self._settling:
            self._settling.stop()
        self._settling = self.set_timer(SETTLE_SECONDS, self.detail.draw)

    async def on_opened(self, event: Opened) -> None:
        self._follow()
        await self.detail.open_view(event.view)

    def on_rows_chosen(self) -> None:
        if not self.servers.check_action("accept", ()):
            self.tools.enter()
        else:
            self.servers.action_accept()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "suggest_reads":
            return self._server_without_hints() is not None
        subject, trying = self.detail.subject, self.detail.trying
        is_tool = isinstance(subject, Tool)
        return {
            "search": not self._is_in_editor(),
            "send": trying is not None and not trying.is_busy,
            "save_test": bool(trying and trying.trial and trying.trial.exchange),
            "try": isinstance(subject, Tool | Offering) and not (trying and trying.has_focus_within),
            "insert": isinstance(subject, Tool | Offering),
            "note": is_tool or (isinstance(subject, Server) and subject.id is not None),
            "accept_change": "Changed" in self.detail.views.names,
            "forget_type": is_tool,
            "view": len(self.detail.views.names) > 1,
        }.get(action, True)

    def action_search(self) -> None:
        self.screen.minimize()
        self.screen.set_focus(self.tools.search)

    def action_send(self) -> None:
        if self.detail.trying:
            self.detail.trying.send()

    def action_save_test(self) -> None:
        if self.detail.trying:
            self.detail.trying.save_test()

    async def action_try(self) -> None:
        await self.detail.open_view("Try")

    async def action_view(self, step: int) -> None:
        await self.detail.open_view(self.detail.views.neighbour(step), focus=self.detail.has_focus_within)

    def action_back(self) -> None:
        if self.detail.has_focus_within:
            self._leader.enter()
        else:
            self.servers.select(None)

    def action_insert(self) -> None:
        from meshtui.tui.explore.manual_call import call_for

        async def insert() -> None:
            if isinstance(subject := self.detail.subject, Tool | Offering):
                form = self.detail.trying.form if self.detail.trying else None
                call = call_for(subject, (form.value() or None) if form else None)
                self.app.call_later(self.workbench.send, InsertCode(call))

        self.attempt(insert)

    def action_note(self) -> None:
        subject = self.detail.subject
        if isinstance(subject, Tool | Server):
            target = Target.of(subject) if isinstance(subject, Tool) else Target(subject.id or "")
            self.app.call_later(self.workbench.send, EditNote(target))

    def action_suggest_reads(self) -> None:
        from meshtui.tui.explore.reads import suggest_reads

        if server_id := self._server_without_hints():
            self.attempt(lambda: suggest_reads(self, server_id), group="reads")

    async def action_accept_change(self) -> None:
        """The first press shows the difference, so that nothing is accepted unseen."""
        if self.detail.views.current != "Changed":
            await self.detail.open_view("Changed", focus=False)
        elif isinstance(tool := self.detail.subject, Tool):
            await self.mesh.definitions.accept_change(tool)
            self.app.notify(f"Accepted the new definition of {tool.name}.")

    async def action_forget_type(self) -> None:
        if isinstance(tool := self.detail.subject, Tool):
            known = await self.mesh.definitions.forget_results(tool.server, tool.wire_name)
            self.app.notify(f"{'Forgot the' if known else 'There is no'} learned result type of {tool.name}.")

    async def _try_with(self, request: TryTool) -> None:
        tool = await self.mesh.calls.live_tool(request.server, request.tool)
        self.servers.select(tool.server)
        await self.tools.reveal(tool)
        await self._open_tool("Try")
        if self.detail.trying and self.detail.subject is tool:
            await self.detail.trying.fill(request.arguments)

    async def _open_tool(self, view: str) -> None:
        self._leader = self.tools
        await self.on_opened(Opened(view))

    def _server_without_hints(self) -> str | None:
        """The server under the cursor, or that of the tool under it, if any of its tools has no hint and no rule."""
        subject = self.detail.subject
        server_id = subject.id if isinstance(subject, Server) else subject.server if subject else None
        return server_id if server_id and self.mesh.reads.has_undeclared(server_id) else None

    def _is_in_editor(self) -> bool:
        """Unlike a LineInput, an editor does not tell Textual that it takes the slash."""
        focused = self.screen.focused
        return focused is not None and not isinstance(focused, LineInput) and focused.check_consume_key("slash", "/")

    def _follow(self) -> None:
        subject = self._leader.subject
        if subject is None and not self.tools.search.value:
            subject = self.servers.subject
        before = (type(self.detail.subject), self.detail.views.names, self.detail.views.current)
        self.detail.choose(subject)
        if before != (type(subject), self.detail.views.names, self.detail.views.current):
            self.refresh_bindings()
