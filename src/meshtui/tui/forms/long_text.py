"""A field of several lines, in an editor."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Button

from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.text_editor import TextEditor

MAX_EDITED_LINE = 100_000
"""An editor crawls on a longer line if it wraps or colours it."""


class LongText(Dialog[str]):
    """However it is closed, the text is kept."""

    BINDINGS = [Binding("ctrl+s", "cancel", "Done", id="form.done")]

    def __init__(self, title: str, text: str, changed: Callable[[str], None]) -> None:
        super().__init__(title, wide=True)
        self._editor = TextEditor(text, compact=True, soft_wrap=len(text) <= MAX_EDITED_LINE)
        self._changed = changed

    def compose_body(self) -> ComposeResult:
        yield self._editor
        yield Buttons(Button("Done", "primary", id="cancel", compact=True))

    def on_text_area_changed(self) -> None:
        self._changed(self._editor.text)

    def action_cancel(self) -> None:
        self.close(self._editor.text)
