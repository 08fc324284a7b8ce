"""The form: a line for each field, a line about the focused one, and the same value as JSON."""

import json
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Input, Static

from meshtui.catalog.arguments import parse_object
from meshtui.catalog.schema import Schema
from meshtui.catalog.type_hints import describe
from meshtui.errors import MeshError
from meshtui.text import visible
from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.forms.fields import UNSET, Field, FieldError
from meshtui.tui.forms.long_text import MAX_EDITED_LINE, LongText
from meshtui.tui.forms.row import FieldInput, Row, Sign, fits_one_line
from meshtui.tui.widgets.dialogs import Choose
from meshtui.tui.widgets.text_editor import DRAFT_SECONDS, Drafts, TextEditor
from meshtui.values import JsonObject, as_object, as_text, pretty

Completer = Callable[[str, str, JsonObject], Awaitable[list[str]]]
"""Gives suggestions for a field, from its key, its text and the values of the other fields."""

MAX_LABEL_WIDTH = 20


class SchemaForm(Connected, Vertical):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("up", "move(-1)", "Previous field", show=False),
        Binding("down", "move(1)", "Next field", show=False),
        Binding("ctrl+n", "cycle", "Empty/null", id="form.cycle", tooltip="Send the field as empty, or as null"),
        Binding("ctrl+l", "clear", "Clear", id="form.clear", tooltip="Unset the field, or remove the item"),
        Binding("f3", "expand", "Lines", id="form.expand", tooltip="Edit the field as several lines", show=False),
    ]

    class Changed(Message):
        """The form may hold another value."""

    class Finished(Message):
        """Enter was pressed in the last field."""

    def __init__(
        self,
        schema: Schema,
        *,
        initial: JsonObject | None = None,
        draft_key: str | None = None,
        complete: Completer | None = None,
        take_paste: Callable[[str, str], bool] | None = None,
    ) -> None:
        """`take_paste` gets a field's path and the pasted text, and says whether it has dealt with it."""
        super().__init__()
        self.root = Field.root(schema)
        self.only: Sequence[str] | None = None
        """The keys that are shown, if not all."""
        if initial:
            self.root.load(initial)
        self.has_restored = False
        self._draft_key = draft_key
        self._draft_timer: Timer | None = None
        self._complete = complete
        self._take_paste = take_paste
        self._rows: dict[Field, Row] = {}
        self._list = VerticalScroll(classes="rows", can_focus=False)
        self._about = Static(classes="about")
        self._editor: TextEditor | None = None

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._about

    async def on_mount(self) -> None:
        draft: JsonObject = {}
        if self._draft_key:
            with suppress(ValueError):
                draft = as_object(json.loads(Drafts(self.mesh.workspace).get(self._draft_key) or "{}"))
        if draft.get("fields") and draft["fields"] != self.root.dump():
            self.has_restored = True
            self.root.restore(draft["fields"])
        await self.show_rows()
        if "json" in draft:
            await self._show_json(draft["json"])

    def on_unmount(self) -> None:
        self._store_draft()

    @property
    def shows_json(self) -> bool:
        return self._editor is not None

    def value(self, *, strict: bool = True) -> JsonObject:
        """Raises ArgumentError, and then the focus is on the field at fault."""
        for row in self._rows.values():
            row.take_text()
        try:
            return parse_object(self._editor.text) if self._editor else as_object(self.root.value(strict=strict))
        except FieldError as error:
            if error.field in self._rows:
                self._rows[error.field].input.focus()
            raise

    def enter(self) -> bool:
        """Take the focus, if there is anything to fill."""
        first: Widget | None = self._editor or next((row.input for row in self._rows.values()), None)
        if first:
            self.screen.set_focus(first)
        return first is not None

    async def load(self, value: JsonObject) -> None:
        self.root.load(value)
        self._changed()
        if self._editor:
            self._editor.text = _as_json(value)
        else:
            await self.show_rows()

    def drop_draft(self) -> None:
        """Delete the draft, once what was typed has been saved elsewhere."""
        key, self._draft_key = self._draft_key, None
        if key:
            Drafts(self.mesh.workspace).drop(key)

    async def toggle_json(self) -> None:
        """Switch between the fields and their JSON. JSON that cannot be read raises ArgumentError, and is kept."""
        value = self.value(strict=False)
        if self._editor:
            self.root.load(value)
            editor, self._editor = self._editor, None
            self._list.display = True
            await self.show_rows()
            self.enter()
            await editor.remove()
        else:
            await self._show_json(_as_json(value))
            self.enter()
        self._changed()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        row = self._focused_row()
        if row is None:
            return False
        return {"cycle": len(row.field.modes) > 1, "expand": not row.field.is_group}.get(action, True)

    def on_descendant_focus(self) -> None:
        if row := self._focused_row():
            self._explain(row)
            self._suggest(row)

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        row = event.input.parent
        if isinstance(row, Row):
            row.take_text()
            row.show_state()
            self._changed()
            self._suggest(row)

    def on_text_area_changed(self) -> None:
        self._changed()

    async def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        await self.action_activate()

    async def on_field_input_pasted(self, event: FieldInput.Pasted) -> None:
        event.stop()
        row = event.source.parent
        if not isinstance(row, Row) or (self._take_paste and self._take_paste(row.field.path, event.text)):
            return
        if row.field.is_group:
            self.app.notify(f"{row.field.path} is not text. Paste into one of its fields, or into the JSON view.")
        elif fits_one_line(text := event.text.removesuffix("\n")) and not row.is_locked:
            row.input.replace(text, *row.input.selection)
        else:
            start, end = sorted(row.input.selection)
            before = row.field.text if row.is_locked else row.input.value[:start]
            self._set_text(row.field, before + event.text + row.input.value[end:])
            await self.show_rows()

    async def on_sign_clicked(self, event: Sign.Clicked) -> None:
        event.stop()
        self.screen.set_focus(event.row.input)
        if event.action:
            await self.run_action(event.action)

    def on_click(self, event: events.Click) -> None:
        if isinstance(event.widget, FieldInput) and (row := self._focused_row()) and row.is_locked:
            self.call_later(self.action_activate)

    def action_move(self, step: int) -> None:
        rows = list(self._rows.values())
        if row := self._focused_row():
            rows[min(max(rows.index(row) + step, 0), len(rows) - 1)].input.focus()

    async def action_activate(self) -> None:
        if (row := self._focused_row()) is None:
            return
        field = row.field
        if field.is_group and field.shape == "list":
            await self.show_rows(field.add_item())
        elif field.is_group:
            was_open, field.mode = field.is_open and field.mode == "typed", "typed"
            field.open()
            field.is_open = not was_open
            await self.show_rows()
        elif row.is_locked:
            self.action_expand()
        elif row.options:
            self._choose(row)
        elif row is list(self._rows.values())[-1]:
            self.post_message(self.Finished())
        else:
            self.action_move(1)

    async def action_cycle(self) -> None:
        if row := self._focused_row():
            modes = row.field.modes
            row.field.mode = modes[(modes.index(row.field.mode) + 1) % len(modes)]
            self._changed()
            await self.show_rows()

    async def action_clear(self) -> None:
        if row := self._focused_row():
            field = row.field
            if field.is_item and field.parent:
                field.parent.children.remove(field)
            else:
                field.clear()
            self._changed()
            await self.show_rows(field.parent if field.is_item else None)

    def action_expand(self) -> None:
        if row := self._focused_row():
            field = row.field

            async def done(text: str | None) -> None:
                if text and text != visible(field.text):
                    self._set_text(field, text)
                await self.show_rows()

            self.app.push_screen(
                LongText(field.path, visible(field.text), lambda text: self._set_text(field, text)), done
            )

    def _choose(self, row: Row) -> None:
        options = row.options

        async def chosen(index: int | None) -> None:
            if index is not None:
                row.field.mode = "typed" if options[index] else "empty"
                row.field.text = options[index]
                self._changed()
                await self.show_rows()

        highlighted = next((place for place, text in enumerate(options) if text.startswith(row.field.text)), 0)
        labels = [self.line(option) for option in options]
        self.app.push_screen(Choose(row.field.path, labels, highlighted=highlighted), chosen)

    def _set_text(self, field: Field, text: str) -> None:
        field.text, field.mode = text, "json" if field.mode == "json" else "typed"
        self._changed()

    def _focused_row(self) -> Row | None:
        row = self.screen.focused.parent if self.screen.focused else None
        return row if isinstance(row, Row) and row.field in self._rows else None

    def _explain(self, row: Row) -> None:
        field = row.field.parent if row.field.is_item and row.field.parent else row.field
        title = as_text(field.schema.flatten(field.item.schema).get("title"))
        text = describe(field.schema, field.item) or title
        if self._complete and row.options:
            text = f"{text} Suggested: {', '.join(row.options)}"
        self._about.update(self.line(text, limit=400))

    def _suggest(self, row: Row) -> None:
        async def ask() -> None:
            if self._complete:
                others = {field.item.key: field.value(strict=False) for field in self.root.children}
                given = {key: value for key, value in others.items() if value is not UNSET}
                given.pop(row.field.item.key, None)
                # A server that cannot suggest must not interrupt typing; sending reports its fault.
                with suppress(MeshError):
                    row.offer(await self._complete(row.field.item.key, row.field.text, given))
                    row.show_state()
                    self._explain(row)

        if self._complete and row.input.has_focus:
            self.attempt(ask, group="suggest")

    async def show_rows(self, focus: Field | None = None) -> None:
        old = self._rows
        self._rows = {field: old.get(field) or Row(field) for field in self.root.rows(self.only)}
        with self.app.batch_update():
            mounting, previous = [], None
            for field, row in self._rows.items():
                if field not in old:
                    place = {"after": previous} if previous else {"before": 0} if self._list.children else {}
                    mounting.append(self._list.mount(row, **place))
                previous = row
            for mounted in mounting:
                await mounted
            width = min(max((len(field.path) for field in self._rows), default=0) + 2, MAX_LABEL_WIDTH)
            for row in self._rows.values():
                row.show(width)
            if focus:
                self.screen.set_focus(self._rows[next(focus.rows(), focus) if focus.shape == "object" else focus].input)
            await self._list.remove_children([row for field, row in old.items() if field not in self._rows])
        self._about.display = True
        if not self._rows and self.only is None:
            self._about.update(Content("There is nothing to fill in."))

    async def _show_json(self, text: str) -> None:
        is_small = len(text) <= MAX_EDITED_LINE
        self._editor = TextEditor(text, language="json" if is_small else None, soft_wrap=is_small, compact=True)
        self._list.display = self._about.display = False
        await self.mount(self._editor)

    def _changed(self) -> None:
        self.post_message(self.Changed())
        if self._draft_key and self._draft_timer is None:
            self._draft_timer = self.set_timer(DRAFT_SECONDS, self._store_draft)

    def _store_draft(self) -> None:
        pending, self._draft_timer = self._draft_timer, None
        if pending and self._draft_key:
            draft = {"json": self._editor.text} if self._editor else {"fields": self.root.dump()}
            try:
                Drafts(self.mesh.workspace).put(self._draft_key, json.dumps(draft))
            except MeshError as error:
                self.app.notify(f"The draft was not stored. {error}", severity="error")


def _as_json(value: JsonObject) -> str:
    text = pretty(value)
    return text if visible(text) == text else json.dumps(value, indent=2)
