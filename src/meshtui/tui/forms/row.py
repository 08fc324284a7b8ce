"""One line of a form: a field's name, its text, and a sign that can be clicked."""

from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.message import Message
from textual.suggester import SuggestFromList
from textual.widgets import Input, Static

from meshtui.text import count, visible
from meshtui.tui.connected import Connected
from meshtui.tui.forms.fields import Field
from meshtui.tui.widgets.line_input import LineInput
from meshtui.values import as_text, compact

MAX_INLINE_CHARACTERS = 2_000
_NO_TYPING = r"\Z"


def fits_one_line(text: str) -> bool:
    return len(text) <= MAX_INLINE_CHARACTERS and visible(text) == text and not {"\n", "\t"} & set(text)


class FieldInput(LineInput):
    @dataclass
    class Pasted(Message):
        """Text was pasted. The form handles it, because Input would keep only the first line."""

        source: "FieldInput"
        text: str

    def on_paste(self, event: events.Paste) -> None:
        event.prevent_default().stop()
        self.post_message(self.Pasted(self, event.text.replace("\r\n", "\n").replace("\r", "\n")))


class Sign(Static):
    """A click on it runs one of the form's actions on its row."""

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        row: "Row"
        action: str

    action = ""

    def on_click(self) -> None:
        if isinstance(self.parent, Row):
            self.post_message(self.Clicked(self.parent, self.action))


class Row(Connected, HorizontalGroup):
    def __init__(self, field: Field) -> None:
        super().__init__()
        self.field = field
        self.options = field.options
        self._shown = ""
        self.label = Sign(classes="name")
        self.input = FieldInput(compact=True, select_on_focus=False)
        self.sign = Sign(classes="sign")

    def compose(self) -> ComposeResult:
        yield from (self.label, self.input, self.sign)

    @property
    def is_locked(self) -> bool:
        """Whether its value is changed elsewhere than on this line."""
        return self.field.is_group or not fits_one_line(self.field.text)

    def offer(self, options: list[str]) -> None:
        self.options = options
        self.input.suggester = SuggestFromList(filter(fits_one_line, options)) if options else None

    def take_text(self) -> None:
        """Give the field what has been typed since it was last shown."""
        if self.input.value != self._shown:
            self.field.text = self._shown = self.input.value
            self.field.mode = "json" if self.field.mode == "json" else "typed"

    def show(self, width: int) -> None:
        field = self.field
        name = self.line(field.path).plain
        name = name if len(name) <= width - 2 else f"…{name[3 - width :]}"
        self.label.update(Content.assemble(name, ("*" if field.item.required else "", "$text-accent")))
        self.label.styles.width = width
        self.label.action = "activate" if field.is_group else ""
        text = field.text if field.mode in ("typed", "json") and not self.is_locked else ""
        if text != self._shown:
            self._shown = text
            with self.input.prevent(Input.Changed):
                self.input.value = text
            self.input.cursor_position = len(text)
        self.input.restrict = _NO_TYPING if self.is_locked else None
        self.offer(self.options)
        self.show_state()

    def show_state(self) -> None:
        field = self.field
        self.input.placeholder = self.line(self._placeholder()).plain
        self.set_class(field.mode in ("empty", "null") or (self.is_locked and bool(field.text)), "-set")
        self.set_class(field.is_group, "-group")
        if field.is_item:
            sign, action = "✕", "clear"
        elif field.is_group:
            sign, action = "+" if field.shape == "list" else "▾" if field.is_open else "▸", "activate"
        elif self.options:
            sign, action = "▾", "activate"
        else:
            sign, action = ("{}" if field.mode == "json" else "∅" if len(field.modes) > 1 else ""), "cycle"
        self.sign.action = action
        self.sign.update(Content(sign))

    def _placeholder(self) -> str:
        field = self.field
        if field.mode in ("empty", "null"):
            return "null" if field.mode == "null" else f"{field.empty_text} (empty)"
        if field.is_group and field.shape == "list":
            return f"{count(len(field.children), 'item') if field.children else 'list'} · enter adds one"
        if field.is_group:
            filled = "filled" if field.dump() else "object"
            return "" if field.is_open else f"{filled} · enter opens it"
        if field.text:
            return f"({count(field.text.count(chr(10)) + 1, 'line')}) {field.text[:400]}"
        flat = field.schema.flatten(field.item.schema)
        kinds = (f"JSON {kind}" if kind in ("object", "array") else kind or "any" for kind in field.kinds)
        hint = "JSON" if field.mode == "json" else as_text(flat.get("x-hint")) or " | ".join(field.options or kinds)
        return hint if flat.get("default") is None else f"default {compact(flat['default'])} · {hint}"
