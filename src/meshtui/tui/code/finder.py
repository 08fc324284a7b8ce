"""The line that finds text in the editor."""

import re

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup
from textual.widgets import Input, Static
from textual.widgets.text_area import Selection

from meshtui.text import visible
from meshtui.tui.code.editor import CodeEditor
from meshtui.tui.widgets.line_input import LineInput


class Finder(HorizontalGroup):
    """The search ignores case, unless the text to find has a capital letter."""

    BINDINGS = [
        Binding("enter,down", "step(1)", "Next", id="find.next", priority=True),
        Binding("up", "step(-1)", "Previous", id="find.previous"),
        Binding("escape", "close", "Close", id="find.close"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.display = False
        self._editor: CodeEditor | None = None
        self._input = LineInput(placeholder="Find", compact=True)
        self._count = Static()

    def compose(self) -> ComposeResult:
        yield self._input
        yield self._count

    def open(self, editor: CodeEditor) -> None:
        self._editor, self.display = editor, True
        selected = editor.selected_text
        if 0 < len(selected) < 200 and "\n" not in selected and visible(selected) == selected:
            self._input.value = selected
        self._input.focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.action_step(0)

    def action_step(self, direction: int) -> None:
        editor, wanted = self._editor, self._input.value
        if editor is None or not wanted:
            self._count.update("")
            return
        flags = re.IGNORECASE if wanted == wanted.lower() else re.NOFLAG
        spans = [match.span() for match in re.finditer(re.escape(wanted), editor.text, flags)]
        here = editor.offset_of(min(editor.selection))
        if not spans:
            self._count.update("no match")
            return
        following = next((index for index, span in enumerate(spans) if span[0] >= here + (direction > 0)), 0)
        index = (following - (direction < 0)) % len(spans)
        editor.selection = Selection(*map(editor.location_of, spans[index]))
        editor.scroll_cursor_visible(center=True)
        self._count.update(f"{index + 1:,} of {len(spans):,}")

    def action_close(self) -> None:
        if self._editor:
            self._editor.focus()
        self.display = False
