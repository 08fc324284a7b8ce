"""The Traffic tab: every frame, with its answer."""

import asyncio
import time

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content

from meshtui.errors import UsageError
from meshtui.servers.traffic.log import AGENT_SOURCE, Exchange, StoredFrame
from meshtui.testing.drafting import answered_request
from meshtui.tui.connected import stylesheet
from meshtui.tui.requests import ShowTraffic, TabRequest, TryTool
from meshtui.tui.save_test import save_test
from meshtui.tui.tab import SAVE_TEST, Tab
from meshtui.tui.traffic.details import AnswerPane, RequestPane
from meshtui.tui.traffic.dialogs import Comparison, Resend
from meshtui.tui.traffic.filtering import Field, with_term
from meshtui.tui.traffic.frames import Frames
from meshtui.tui.traffic.summary import Summary
from meshtui.tui.widgets.dialogs import Choose

FOLLOWED_DETAIL_SECONDS = 0.5
"""How often the detail follows new frames. Drawing every frame of a flood would keep keys waiting."""


class TrafficTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("p,space", "pause", "Pause", id="traffic.pause", tooltip="Pause the list, or follow it again"),
        Binding("e", "resend", "Resend", id="traffic.resend", tooltip="Edit the request, and send it again"),
        Binding("t", "try", "Try", id="traffic.try", tooltip="Open this call in its tool's form"),
        SAVE_TEST,
        Binding("S", "summary", "Summary", id="traffic.summary", tooltip="Sum up each tool's calls, times and sizes"),
        Binding("c", "compare", "Compare", id="traffic.compare", tooltip="Mark an answer, or compare with the marked"),
        Binding("x", "errors", "Errors", id="traffic.errors", tooltip="Show only errors, or everything"),
        Binding("s", "server", "Server", id="traffic.server", tooltip="Show only one server"),
        Binding("m", "method", "Method", id="traffic.method", tooltip="Show only this method, or all", show=False),
        Binding(
            "u", "unfold", "Unfold", id="traffic.unfold", tooltip="Lay out JSON and lines inside the answer's text"
        ),
        Binding(
            "a", "agent", "Agent", id="traffic.agent", tooltip="Show what gateways and their agents said, or go back"
        ),
        Binding("E", "export", "Export", id="traffic.export", tooltip="Save what the filter matches as JSON Lines"),
        Binding("C", "clear", "Clear", id="traffic.clear", tooltip="Hide the frames so far, or show them again"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.frames, self.request, self.answer = Frames(), RequestPane(), AnswerPane()
        self._shown: Exchange | None = None
        self._displayed_at = 0.0

    def compose(self) -> ComposeResult:
        yield self.frames
        yield Horizontal(self.request, self.answer, id="traffic-details")

    def enter(self) -> None:
        self.attempt(self.frames.poll, group="follow")
        super().enter()

    def leave(self) -> None:
        self.workers.cancel_group(self, "follow")
        super().leave()

    async def receive(self, request: TabRequest) -> None:
        if isinstance(request, ShowTraffic):
            self.frames.filter.value, self.frames.cleared_through = "", 0
            self._set("server", request.server)
            self.frames.follow()
            self.frames.enter()

    def on_rows_moved(self) -> None:
        self.on_frames_updated()

    def on_frames_updated(self) -> None:
        if self.frames.rows.selected != self._shown:
            self._shown = self.frames.rows.selected
            self.attempt(self._display, group="display")

    def on_rows_chosen(self) -> None:
        (self.answer if self._shown and self._shown.answer_size is not None else self.request).enter()

    def on_descendant_focus(self) -> None:
        # What is being read must not be replaced by the next frame.
        if self.request.has_focus_within or self.answer.has_focus_within:
            self.frames.is_following = False

    def action_pause(self) -> None:
        if self.frames.is_paused:
            self.frames.follow()
        else:
            self.frames.is_paused = True
        self.frames.describe()

    def action_unfold(self) -> None:
        self.answer.is_unfolded = not self.answer.is_unfolded
        self.attempt(self._display, group="display")

    def action_errors(self) -> None:
        self._set("is", "" if self.frames.wanted.errors else "error")

    def action_method(self) -> None:
        selected = self.frames.rows.selected
        own = self.line(selected.method or selected.kind).plain if selected else ""
        self._set("method", "" if self.frames.wanted.method else own)

    def action_server(self) -> None:
        async def choose() -> None:
            tapped = await asyncio.to_thread(self.mesh.traffic.tapped_servers)
            servers = list(dict.fromkeys([*self.mesh.servers.ids(), *tapped]))
            labels = [Content("All servers"), *map(self.line, servers)]
            if (index := await self.app.push_screen_wait(Choose("Server", labels))) is not None:
                self._set("server", ("", *servers)[index])

        self.attempt(choose)

    def action_agent(self) -> None:
        self._set("source", "" if self.frames.wanted.source == AGENT_SOURCE else AGENT_SOURCE)

    def action_summary(self) -> None:
        async def choose() -> None:
            dialog = Summary(self.frames.wanted, self.mesh.mask(self.frames.filter.value))
            if chosen := await self.app.push_screen_wait(dialog):
                self._set("server", chosen.server)
                self._set("tool", chosen.tool or "")

        self.attempt(choose, group="summary")

    def action_try(self) -> None:
        async def open_form(number: int) -> None:
            frame = (await self._exchange(number))[0]
            tool, arguments = frame.tool_call()
            if server := await self._own_server(frame):
                await self.workbench.send(TryTool(server, tool, arguments))

        if selected := self.frames.rows.selected:
            self.attempt(lambda: open_form(selected.number), group="resend")

    def action_save_test(self) -> None:
        async def save(number: int) -> None:
            frames = await self._exchange(number)
            method, params, result = answered_request(frames)
            if server := await self._own_server(frames[0]):
                await save_test(self, await self.mesh.test_drafts.of_request(server, method, params, result))

        if selected := self.frames.rows.selected:
            self.attempt(lambda: save(selected.number), group="test")

    def action_clear(self) -> None:
        frames = self.frames
        frames.cleared_through = frames.newest if frames.rows.items else 0
        frames.rows.empty = "Earlier frames are hidden. C shows them again." if frames.cleared_through else frames.EMPTY
        frames.follow()

    def action_export(self) -> None:
        async def export() -> None:
            text = await asyncio.to_thread(self.mesh.traffic.export, self.frames.wanted)
            self.workbench.save(self.mesh.mask(text), "traffic.jsonl")

        self.attempt(export, group="export")

    def action_resend(self) -> None:
        async def edit(number: int) -> None:
            frame = (await self._exchange(number))[0]
            if server := await self._own_server(frame):
                await self.app.push_screen_wait(Resend(replace(frame, server=server)))

        if selected := self.frames.rows.selected:
            self.attempt(lambda: edit(selected.number), group="resend")

    def action_compare(self) -> None:
        async def compare(number: int) -> None:
            second, marked = await self._answer_to(number), self.frames.marked
            self.frames.marked = number if marked is None else None
            self.frames.rows.refresh()
            if marked is None:
                self.app.notify("Marked. Choose another request, and compare again.")
            elif marked != number:
                await self.app.push_screen_wait(Comparison(await self._answer_to(marked), second))

        if selected := self.frames.rows.selected:
            self.attempt(lambda: compare(selected.number))

    def _set(self, field: Field, value: str) -> None:
        box = self.frames.filter
        box.value = with_term(box.value, field, value)
        box.display = bool(box.value)

    async def _exchange(self, number: int) -> list[StoredFrame]:
        if frames := await asyncio.to_thread(self.mesh.traffic.exchange, number):
            return frames
        raise UsageError("That frame has been dropped to make room for newer ones.")

    async def _own_server(self, frame: StoredFrame) -> str | None:
        """The workspace's server for a frame. A tap may know it by another name, and then the person chooses."""
        if frame.source == AGENT_SOURCE:
            raise UsageError("This went to a gateway. Activity has its run, and can open the code.")
        if frame.server in self.mesh.servers:
            return frame.server
        servers = list(dict.fromkeys(tool.server for tool in self.mesh.tools.all() if tool.wire_name == frame.tool))
        if not servers:
            raise UsageError(f"{frame.server} is not a server of this workspace. Add it in Explore, under that name.")
        index = await self.app.push_screen_wait(
            Choose(f"Which server is {frame.server}?", list(map(self.line, servers)))
        )
        return None if index is None else servers[index]

    async def _answer_to(self, number: int) -> StoredFrame:
        for frame in await self._exchange(number):
            if frame.role == "answer":
                return frame
        raise UsageError("Only a request that has been answered can be compared.")

    async def _display(self) -> None:
        if self.frames.is_following:
            await asyncio.sleep(self._displayed_at + FOLLOWED_DETAIL_SECONDS - time.monotonic())
        self._displayed_at = time.monotonic()
        frames = await asyncio.to_thread(self.mesh.traffic.exchange, self._shown.number) if self._shown else []
        # A frame that has no answer gets the whole width, which a traceback needs.
        self.answer.display = not frames or frames[0].role == "request"
        self.request.show(frames)
        self.answer.show(frames)
