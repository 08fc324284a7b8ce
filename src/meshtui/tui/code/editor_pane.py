"""The pane with the buffers: one editor for each, so that each keeps its own undo."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.timer import Timer
from textual.widgets import TextArea

from meshtui.catalog.tool import Tool
from meshtui.editor import lines
from meshtui.editor.buffers import Buffer, Buffers
from meshtui.editor.variables import Variables
from meshtui.errors import MeshError
from meshtui.tui.code.assistance import Assistance
from meshtui.tui.code.editor import CodeEditor
from meshtui.tui.code.finder import Finder
from meshtui.tui.code.menu import Menu
from meshtui.tui.code.strip import Label, Strip
from meshtui.tui.tab import Pane

STORE_SECONDS = 0.2
FOLLOW_SECONDS = 1


class EditorPane(Pane):
    TITLE = "Editor"
    HELP = (
        "Python that calls your servers: await server.tool(name=value). The last expression is the result."
        " A run takes the selection if there is one. Variables last from run to run, in all buffers.\n\n"
        "Completions appear as you type: tab takes one, and escape closes the list."
        " Tab and shift+tab indent the selected lines. Escape moves to the result and back.\n\n"
        "Every buffer is kept when meshtui ends, saved or not. A dot marks one that differs from its file."
        " A snippet that is saved under a name also runs with: meshtui run NAME"
    )
    BINDINGS = [
        Binding("ctrl+@,ctrl+space", "complete", "Complete", id="editor.complete", key_display="^space", show=False),
        Binding("ctrl+f", "find", "Find", id="editor.find", show=False),
        Binding(
            "ctrl+underscore,ctrl+slash",
            "comment",
            "Comment or uncomment the lines",
            id="editor.comment",
            key_display="^/",
            show=False,
        ),
    ]

    editor: CodeEditor

    def __init__(self, buffers: Buffers, variables: Variables, show_api: Callable[[Tool], None]) -> None:
        super().__init__()
        self.buffers = buffers
        self._menu = Menu()
        self.assistance = Assistance(variables, self._menu, show_api)
        self.editor = CodeEditor(buffers.last_used, self.assistance.take_key)
        self._editors = {self.editor.buffer: self.editor}
        self._strip = Strip()
        self._finder = Finder()
        self._stack = Container(self.editor, id="editors")
        self._unstored: set[Buffer] = set()
        self._store_timer: Timer | None = None
        self._has_warned = False

    def compose(self) -> ComposeResult:
        yield from (self._strip, self._stack, self._finder, self.assistance, self._menu)

    def on_mount(self) -> None:
        self.assistance.attach(self.editor)
        self.set_interval(FOLLOW_SECONDS, self.follow_file)
        self.list_buffers()

    def on_unmount(self) -> None:
        self._unstored.add(self.buffer)
        self.store()

    def enter(self) -> None:
        self.editor.focus()

    @property
    def buffer(self) -> Buffer:
        """The buffer that is shown, updated with the editor's current text."""
        return self._read(self.editor)

    async def show(self, buffer: Buffer, *, replacing_blank: bool = False) -> None:
        previous = self.buffer
        if replacing_blank and previous.is_blank and previous is not buffer:
            self.buffers.close(previous)
        if buffer not in self._editors:
            self._editors[buffer] = CodeEditor(buffer, self.assistance.take_key)
            await self._stack.mount(self._editors[buffer])
        self.editor, buffer.used_at = self._editors[buffer], time.time()
        self._finder.display = False
        for known, editor in list(self._editors.items()):
            editor.display = known is buffer
            if known not in self.buffers.all:
                self._editors.pop(known).remove()
        self.editor.focus()
        self.assistance.attach(self.editor)
        self.follow_file()
        self._store_soon(buffer)
        self.list_buffers()

    async def open_file(self, path: Path) -> None:
        await self.show(self.buffers.open(path), replacing_blank=True)

    async def open_code(self, code: str, name: str) -> None:
        code = code.replace("\r\n", "\n").replace("\r", "\n")
        same = (item for item in self.buffers.all if (item.name, item.text, item.file) == (name, code, None))
        await self.show(next(same, None) or self.buffers.new(code, name), replacing_blank=True)

    def follow_file(self) -> None:
        if self.buffers.follow_file(self.buffer):
            self.editor.set_text(self.editor.buffer.text)

    def store(self) -> None:
        unstored, self._unstored, self._store_timer = self._unstored, set(), None
        for buffer in unstored.intersection(self.buffers.all):
            try:
                self.buffers.store(buffer)
            except MeshError as error:
                self._unstored.add(buffer)
                if not self._has_warned:
                    self.app.notify(f"{buffer.name} would not survive a quit. {error}", severity="error")
        self._has_warned = bool(self._unstored)

    def list_buffers(self) -> None:
        labels = [
            Label(
                f"{item.name}{' •' * bool(item.file and item.is_changed)}",
                partial(self.show, item),
                item is self.editor.buffer,
            )
            for item in self.buffers.all
        ]
        self._strip.show(
            labels, [Label("+", self.new_buffer), Label("×", partial(self.app.run_action, "close_buffer", self.parent))]
        )

    async def new_buffer(self) -> None:
        await self.show(self.buffers.new())

    def on_text_area_changed(self, event: TextArea.Changed) -> None:
        if isinstance(event.text_area, CodeEditor):
            self._store_soon(self._read(event.text_area))
            self.assistance.text_changed()
            self.assistance.cursor_moved()
            self.list_buffers()

    def on_text_area_selection_changed(self) -> None:
        self.assistance.cursor_moved()

    def on_code_editor_typed(self, event: CodeEditor.Typed) -> None:
        self.assistance.complete(only_if_open=event.erased)

    def on_code_editor_completing(self) -> None:
        self.assistance.complete_at_tab()

    def on_descendant_blur(self) -> None:
        self.assistance.dismiss()

    def on_option_list_option_highlighted(self) -> None:
        self.assistance.preview()

    def on_option_list_option_selected(self) -> None:
        self.assistance.accept()

    def action_complete(self) -> None:
        self.assistance.complete(asked=True)

    def action_find(self) -> None:
        self._finder.open(self.editor)

    def action_comment(self) -> None:
        self.editor.change_lines(lines.toggle_comment)

    def _read(self, editor: CodeEditor) -> Buffer:
        editor.buffer.text, editor.buffer.cursor = editor.text, editor.cursor_location
        return editor.buffer

    def _store_soon(self, buffer: Buffer) -> None:
        self._unstored.add(buffer)
        if self._store_timer is None:
            self._store_timer = self.set_timer(STORE_SECONDS, self.store)
