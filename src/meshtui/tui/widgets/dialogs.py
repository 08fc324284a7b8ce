"""Modal dialogs. From a worker: `answer = await self.app.push_screen_wait(Prompt("Name"))`."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Button, Input, OptionList, Static

from meshtui.text import one_line, visible
from meshtui.tui.bars import KeyBar
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.line_input import LineInput

T = TypeVar("T")


class Buttons(HorizontalGroup):
    """A row of buttons. In a Dialog, pressing one runs the action that its id names."""


class Dialog(Connected, ModalScreen[T | None], Generic[T]):
    """A titled box over the app, with its own line of keys. Cancelling gives None."""

    BINDINGS = [Binding("escape", "cancel", "Close", id="dialog.cancel")]

    def __init__(self, title: str, *, wide: bool = False) -> None:
        super().__init__(classes="-roomy" if wide else None)
        self._heading = title

    def compose(self) -> ComposeResult:
        with Vertical(id="dialog") as box:
            box.border_title = Content(one_line(self._heading))
            yield from self.compose_body()
        yield KeyBar()

    def compose_body(self) -> ComposeResult:
        yield from ()

    def close(self, result: T | None = None) -> None:
        """Close the dialog once. If a key repeats, a second `dismiss` would close the screen beneath."""
        if self.is_active:
            self.dismiss(result)

    def action_cancel(self) -> None:
        self.close()

    async def on_button_pressed(self, event: Button.Pressed) -> None:
        if isinstance(event.button.parent, Buttons) and event.button.id:
            await self.run_action(event.button.id)


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y", "confirm", "Yes", id="dialog.yes"), Binding("n", "cancel", "No", id="dialog.no")]

    def __init__(self, title: str, text: str, verb: str = "Yes") -> None:
        super().__init__(title)
        self._text = text
        self._verb = verb

    def compose_body(self) -> ComposeResult:
        yield Static(self.literal(self._text))
        yield Buttons(
            Button(self._verb, "primary", id="confirm", compact=True), Button("Cancel", id="cancel", compact=True)
        )

    def action_confirm(self) -> None:
        self.close(True)


class Prompt(Dialog[str]):
    """One line of text."""

    def __init__(self, title: str, value: str = "", *, hint: str = "", warning: str = "") -> None:
        super().__init__(title)
        self._value = value
        self._hint = hint
        self._warning = warning

    def compose_body(self) -> ComposeResult:
        if self._hint:
            yield Static(self.literal(self._hint, "$text-muted"))
        if self._warning:
            yield Static(self.literal(f"⚠ {self._warning}", "$text-warning"))
        yield LineInput(visible(self._value), compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.close(event.value.strip())


class Choose(Dialog[int]):
    """Gives the index of the chosen option."""

    def __init__(self, title: str, options: Sequence[Content], *, highlighted: int = 0) -> None:
        super().__init__(title)
        self._options = options
        self._highlighted = highlighted

    def compose_body(self) -> ComposeResult:
        options = OptionList(*self._options, compact=True)
        options.highlighted = self._highlighted if self._options else None
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.close(event.option_index)
