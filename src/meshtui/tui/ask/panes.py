"""The conversation, and the box in which a question is typed."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widgets import Static

from meshtui.assistant.transcript import Entry
from meshtui.tui.ask.entries import EntryView
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.text_editor import TextEditor

MAX_ENTRIES_SHOWN = 200


class EntryList(VerticalScroll, can_focus=False, inherit_bindings=False):
    """This container takes no focus and binds no keys, so that its entries get the arrow keys."""


class ConversationPane(Pane):
    TITLE = "Conversation"
    HELP = (
        "A model works here with the same five tools that an agent gets from the gateway, so you can see whether it "
        "can use your servers. Its writes wait in Review, and it goes on by itself once you have decided."
    )
    BINDINGS = [
        Binding("up,k", "move(-1)", "Previous entry", id="ask.previous", show=False),
        Binding("down,j", "move(1)", "Next entry", id="ask.next", show=False),
        Binding("pageup", "page(-1)", "Scroll up", id="ask.page_up", show=False),
        Binding("pagedown", "page(1)", "Scroll down", id="ask.page_down", show=False),
        Binding("y", "copy", "Copy", id="ask.copy", tooltip="Copy the selected entry"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._views: dict[Entry, EntryView] = {}
        self._list = EntryList()
        self._empty = Static(classes="empty")

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._list

    @property
    def selected(self) -> Entry | None:
        return self.screen.focused.entry if isinstance(self.screen.focused, EntryView) else None

    def enter(self) -> None:
        if self._views:
            next(reversed(self._views.values())).focus()

    def show(self, entries: list[Entry], changed: set[Entry], when_empty: str) -> None:
        shown = entries[-MAX_ENTRIES_SHOWN:]
        for entry in self._views.keys() - set(shown):
            self._views.pop(entry).remove()
        for entry in changed & self._views.keys():
            self._views[entry].redraw()
        if new := {entry: EntryView(entry) for entry in shown if entry not in self._views}:
            self._views |= new
            self._list.mount_all(new.values())
            if any(entry.kind == "question" for entry in new):
                self._list.anchor()
        self._empty.update(self.literal(when_empty))
        self._empty.display, self._list.display = not shown, bool(shown)

    def action_move(self, step: int) -> None:
        entries, selected = list(self._views), self.selected
        if selected and selected in entries and 0 <= (index := entries.index(selected) + step) < len(entries):
            self._list.release_anchor()
            self._views[entries[index]].focus()

    def action_page(self, step: int) -> None:
        (self._list.scroll_page_down if step > 0 else self._list.scroll_page_up)(animate=False)

    def action_copy(self) -> None:
        if self.selected:
            self.workbench.copy(self.mesh.mask(self.selected.code or self.selected.text))


class QuestionPane(Pane):
    TITLE = "Question"
    HELP = "Type a question and press enter. With nothing typed, enter takes up a turn that was stopped or failed."
    BINDINGS = [
        Binding("enter", "submit", "Ask", id="ask.submit", tooltip="Send the question", priority=True),
        Binding("ctrl+l,alt+enter,shift+enter", "break_line", "New line", id="ask.new_line", show=False),
    ]

    class Submitted(Message):
        """The person wants the question sent."""

    def __init__(self) -> None:
        super().__init__()
        self.editor = TextEditor(placeholder="Ask something that your tools can answer", highlight_cursor_line=False)

    def compose(self) -> ComposeResult:
        yield self.editor

    def on_mount(self) -> None:
        self.editor.open("ask", "")

    def action_submit(self) -> None:
        self.post_message(self.Submitted())

    def action_break_line(self) -> None:
        self.editor.insert("\n")
