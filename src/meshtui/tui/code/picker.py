"""A list that narrows as the person types, with a preview of the highlighted row."""

from collections.abc import Callable, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList

from meshtui.errors import MeshError
from meshtui.tui.connected import stylesheet
from meshtui.tui.widgets.dialogs import Dialog
from meshtui.tui.widgets.line_input import LineInput
from meshtui.tui.widgets.text_view import TextView


class Picker(Dialog[int | str]):
    """Gives the index of the chosen row, or the typed text where no row fits it."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("enter", "choose", "Open", id="picker.choose", priority=True),
        Binding("down", "step(1)", "Next", id="picker.next", show=False),
        Binding("up", "step(-1)", "Previous", id="picker.previous", show=False),
    ]

    def __init__(
        self, title: str, labels: Sequence[Content], hint: str, preview: Callable[[int], str] | None = None
    ) -> None:
        super().__init__(title, wide=preview is not None)
        self._labels = labels
        self._preview = preview
        self._shown: list[int] = []
        self._input = LineInput(placeholder=hint, compact=True)
        self._rows = OptionList(compact=True)
        self._rows.can_focus = False
        self._code = TextView()

    def compose_body(self) -> ComposeResult:
        yield self._input
        yield self._rows
        if self._preview:
            yield self._code

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_input_changed(self) -> None:
        words = self._input.value.casefold().split()
        self._shown = [
            index for index, label in enumerate(self._labels) if all(word in label.plain.casefold() for word in words)
        ]
        self._rows.set_options(self._labels[index] for index in self._shown)
        self._rows.highlighted = 0 if self._shown else None
        self.on_option_list_option_highlighted()

    def on_option_list_option_highlighted(self) -> None:
        if self._preview:
            row = self._rows.highlighted
            try:
                self._code.show("" if row is None else self._preview(self._shown[row]), "python")
            except MeshError as error:
                self._code.show(str(error))

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_step(self, rows: int) -> None:
        self._rows.action_cursor_down() if rows > 0 else self._rows.action_cursor_up()

    def action_choose(self) -> None:
        row = self._rows.highlighted
        self.close((self._input.value.strip() or None) if row is None else self._shown[row])
