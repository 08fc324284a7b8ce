"""The detail pane: several views of the tool, resource, prompt or server under the cursor."""

import asyncio
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from meshtui.catalog.tool import Tool
from meshtui.diagnosis.finding import combined
from meshtui.events import NotesChanged, ShapesChanged, ToolsChanged
from meshtui.tui.explore import reports
from meshtui.tui.explore.selection import Offering, Server, Subject, identify
from meshtui.tui.explore.switch import Switch
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.log_view import LogView
from meshtui.values import pretty

if TYPE_CHECKING:
    from meshtui.tui.explore.try_view import TryView

SEND = Binding("ctrl+r,f5,ctrl+j,ctrl+enter", "send", "Call", id="try.send", tooltip="Send what the form holds")
STDERR_LINES = 500
_COSTLY = ("Try", "Doctor")
"""Views that are not carried over to the next subject."""


class DetailPane(Pane):
    TITLE = "Detail"
    HELP = """API is the typed function that a snippet calls, with its notes, exactly as an agent reads it. Schema is
    the definition that the server sent.

    Try calls the tool. A field that you leave blank is not sent; ctrl+n makes it empty or null, and f3 gives it
    several lines. * marks a required field. Enter lists a field's choices, opens an object, or adds an item to a
    list. In the last field it calls a tool that only reads. What you type is kept for each tool.

    Under the answer is what the server said meanwhile: stderr, logs and progress. Tab moves there, and a log with
    long lines then takes the whole screen. A verdict above the answer says if official clients would reject it."""
    BINDINGS = [
        Binding("ctrl+g", "cancel", "Cancel", id="try.cancel", tooltip="Cancel the call"),
        Binding("ctrl+t", "toggle_json", "JSON", id="try.json", tooltip="Switch between the form and its JSON"),
        # These two have priority, because the JSON editor would take their keys.
        Binding("f6", "toggle_raw", "Raw", id="try.raw", tooltip="Switch to the raw result, or back", priority=True),
        Binding(
            "f7",
            "force",
            "Send anyway",
            id="try.force",
            tooltip="Send arguments that the schema refuses",
            priority=True,
        ),
        Binding(
            "ctrl+s", "save_media", "Save media", id="try.save", tooltip="Save the answer's images, audio and blobs"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.subject: Subject | None = None
        self.views = Switch(self.open_view)
        self.text = LogView()
        self._is_widened = False
        self._try: TryView | None = None
        self._drawing = asyncio.Lock()
        self._drawn: tuple[str, str, object] = ("", "", None)

    def compose(self) -> ComposeResult:
        yield self.views
        yield self.text

    def on_mount(self) -> None:
        self.refresh_on(self.draw, NotesChanged, ShapesChanged, ToolsChanged, every=0.2)
        self.set_interval(1, self._follow_stderr)

    @property
    def trying(self) -> "TryView | None":
        """The Try view, while it is the one shown."""
        is_current = self._try and identify(self._try.subject) == identify(self.subject)
        return self._try if is_current and self.views.current == "Try" else None

    def enter(self) -> None:
        self.trying.enter() if self.trying else self.text.focus()

    def choose(self, subject: Subject | None) -> None:
        """Make this the subject. `draw` shows it."""
        is_same, self.subject = identify(subject) == identify(self.subject), subject
        names, view = self._view_names(), self.views.current
        self.views.show(names, view if view in names and (is_same or view not in _COSTLY) else names[0])

    async def open_view(self, view: str, *, focus: bool = True) -> None:
        if view not in self.views.names:
            return
        self.views.show(self.views.names, view)
        await self.draw()
        if focus:
            self.enter()
            self._fit_log()
        if view == "Doctor" and isinstance(subject := self.subject, Server):
            self.attempt(lambda: self._diagnose(subject), group="doctor")
        elif isinstance(self.subject, Offering) and self.subject.kind == "resource" and self.trying:
            self.trying.send()

    async def draw(self) -> None:
        async with self._drawing:
            subject = self.subject
            server = subject.id if isinstance(subject, Server) else subject.server if subject else None
            self.choose(subject if server is None or server in self.mesh.servers else None)
            subject, view, had_focus = self.subject, self.views.current, self.has_focus_within
            self._show_title()
            if view == "Try" and isinstance(subject, Tool | Offering):
                if self._try is None:
                    from meshtui.tui.explore.try_view import TryView

                    self._try = TryView(SEND)
                    await self.mount(self._try)
                await self._try.show(subject)
            elif view == "Changed" and isinstance(subject, Tool):
                self._write(await self._change_text(subject), "diff")
            elif view != "Doctor":
                self._write(*self._text(subject, view))
            if self.text.display == (view == "Try"):
                self.text.display = view != "Try"
                if had_focus:
                    self.call_later(self.enter)
            if self._try:
                self._try.display = view == "Try"
            self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        view = self.trying
        return view is not None and {
            "cancel": view.is_busy,
            "toggle_json": isinstance(self.subject, Tool),
            "toggle_raw": view.has_raw,
            "force": view.may_force,
            "save_media": bool(view.trial and view.trial.media),
        }.get(action, True)

    def action_cancel(self) -> None:
        if self.trying:
            self.trying.cancel()

    def action_toggle_json(self) -> None:
        if self.trying:
            self.trying.toggle_json()

    def action_toggle_raw(self) -> None:
        if self.trying:
            self.trying.toggle_raw()

    def action_force(self) -> None:
        if self.trying:
            self.trying.send(unchecked=True)

    def on_descendant_focus(self) -> None:
        self._fit_log()

    def _fit_log(self) -> None:
        """A log that is being read gets the whole screen, if its lines need that."""
        log = self.screen.focused
        is_reading = isinstance(log, LogView) and self.has_focus_within and log.log_width > 0
        if not is_reading and self._is_widened:
            self._is_widened = False
            self.screen.minimize()
        elif isinstance(log, LogView) and is_reading and log.log_width > log.size.width and not self.screen.maximized:
            self._is_widened = self.screen.maximize(self, container=False)

    def action_save_media(self) -> None:
        if self.trying:
            self.trying.save_media()

    def _view_names(self) -> tuple[str, ...]:
        if isinstance(self.subject, Tool):
            changed = ("Changed",) if self.mesh.definitions.change(self.subject) else ()
            return ("API", "Try", "Schema", "Notes", *changed)
        if isinstance(self.subject, Server):
            return ("Details", "Stderr", "Doctor") if self.subject.id else ("Details", "Doctor")
        return ("About", "Try") if self.subject else ("",)

    def _show_title(self) -> None:
        subject = self.subject
        if isinstance(subject, Tool):
            access = self.mesh.tools.access(subject)
            label = f"{access} · destructive" if subject.destructive_hint and access != "read" else access
            self.set_title(
                subject.name, Content.styled(label, "$text-success" if access == "read" else "$text-warning")
            )
        elif isinstance(subject, Offering):
            self.set_title(subject.address, f"{subject.kind} of {subject.server}")
        else:
            self.set_title((subject.id or "All servers") if subject else self.TITLE)

    def _text(self, subject: Subject | None, view: str) -> tuple[str | Content, str | None]:
        if isinstance(subject, Tool):
            return self._tool_text(subject, view)
        if isinstance(subject, Offering):
            return pretty(subject.definition), "json"
        if subject is None:
            return _muted("The typed API of the tool under the cursor appears here."), None
        if subject.id is None:
            return reports.overview(self), None
        connection = self.mesh.servers[subject.id]
        if view == "Stderr":
            return "\n".join(connection.stderr(STDERR_LINES)) or _muted("It has written nothing to stderr."), None
        return reports.details(self, connection), None

    def _tool_text(self, tool: Tool, view: str) -> tuple[str | Content, str | None]:
        if view == "Schema":
            return pretty(tool.definition), "json"
        if view == "Notes":
            notes = [
                f"# {note.target}{' (outdated)' if note.is_outdated(tool) else ''}\n\n{note.markdown}"
                for note in self.mesh.notes.for_tool(tool)
            ]
            return "\n\n".join(notes) or _muted("No note yet. n writes one; agents read it with the API."), "markdown"
        return self.mesh.tools.api([tool]), "python"

    async def _change_text(self, tool: Tool) -> str:
        if (change := self.mesh.definitions.change(tool)) is None:
            return ""
        turned = "It now claims to be read-only, and stays a write for agents until you accept that.\n"
        verdicts = reports.verdicts(await change.verdicts(self.mesh.mask.value))
        return f"c accepts this definition.\n{turned * change.turned_read_only}\n{verdicts}\n\n{change.diff}"

    def _write(self, text: str | Content, language: str | None = None) -> None:
        drawn, self._drawn = self._drawn, (identify(self.subject), self.views.current, text)
        if drawn == self._drawn:
            return
        is_same_place = drawn[:2] == self._drawn[:2]
        follows = self.views.current == "Stderr" and (not is_same_place or self.text.is_vertical_scroll_end)
        self.text.put(text, language, is_log=self.views.current == "Stderr", keep_place=True)
        if follows:
            self.text.scroll_end(animate=False, x_axis=False)
        elif not is_same_place:
            self.text.scroll_home(animate=False)

    async def _follow_stderr(self) -> None:
        if isinstance(self.subject, Server) and self.is_on_screen:
            await self.draw()

    async def _diagnose(self, server: Server) -> None:

        self._write(_muted("Checking variables, the command, the start, the handshake and the lists…"))
        ids = [server.id] if server.id else self.mesh.servers.ids()
        found = await asyncio.gather(*map(self.mesh.diagnose, ids))
        if self.subject == server and self.views.current == "Doctor":
            self._write(reports.diagnoses(self, combined(found)))


def _muted(text: str) -> Content:
    return Content.styled(text, "$text-muted")
