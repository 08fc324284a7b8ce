"""The text area for snippets: Python's indentation, marks for problems, and safe lines of any length."""

import re
from collections.abc import Callable

from rich.style import Style
from rich.text import Text
from textual import events
from textual.cache import LRUCache
from textual.color import Color
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip
from textual.widgets.text_area import Edit, EditResult, Location, Selection

from meshtui.editor import lines
from meshtui.editor.buffers import Buffer, require_fit
from meshtui.editor.candidates import Completion
from meshtui.editor.completion import MAX_ASSISTED_CHARACTERS
from meshtui.errors import UsageError
from meshtui.runs.check.finding import Finding
from meshtui.text import visible
from meshtui.tui.widgets.text_editor import TextEditor

MAX_DRAWN_COLUMNS = 2_000
MAX_HIGHLIGHTED_CHARACTERS = 20_000
_MARKED = re.compile(r"""[\w.]+|"[^"]*"|'[^']*'|.""")
_OPENERS = {")": "(", "]": "[", "}": "{"}


class CodeEditor(TextEditor):
    """Shows one buffer."""

    class Typed(Message):
        """A key has put a character in, or taken one out."""

        def __init__(self, *, erased: bool) -> None:
            super().__init__()
            self.erased = erased

    class Completing(Message):
        """Tab was pressed after a word or a dot."""

    def __init__(self, buffer: Buffer, take_key: Callable[[str], bool]) -> None:
        """`take_key` is offered each key first, and says whether it has used it."""
        self._rows: LRUCache[object, Strip] = LRUCache(256)
        super().__init__(
            buffer.text,
            language="python" if _is_light(buffer.text) else None,
            soft_wrap=_is_light(buffer.text),
            highlight_cursor_line=False,
            show_line_numbers=True,
            tab_behavior="indent",
            placeholder="Write Python that calls your servers. ctrl+space lists them, and ctrl+r runs it.",
        )
        self.buffer = buffer
        self.findings: list[Finding] = []
        self.failure: Finding | None = None
        """Where the last run failed, until the text is changed."""
        self.cursor_blink = False
        self._take_key = take_key

    def on_mount(self) -> None:
        self.move_cursor(self.buffer.cursor)

    @property
    def cursor_offset_in_text(self) -> int:
        return self.offset_of(self.cursor_location)

    @property
    def problems(self) -> list[Finding]:
        return [self.failure, *self.findings] if self.failure else self.findings

    def offset_of(self, location: Location) -> int:
        row, column = location
        return sum(map(len, self.document.lines[:row])) + row + column

    def location_of(self, offset: int) -> Location:
        before = self.text[:offset]
        return before.count("\n"), offset - before.rfind("\n") - 1

    def mark(self, findings: list[Finding], failure: Finding | None) -> None:
        self.findings, self.failure = findings, failure
        self.notify_style_update()
        self.refresh()

    def set_text(self, text: str) -> None:
        """Replace the whole text, as one step that can be undone."""
        cursor = self.cursor_location
        self.replace(text, (0, 0), self.document.end)
        self.move_cursor(cursor)

    def take(self, completion: Completion) -> None:
        start, end = self.location_of(completion.start), self.location_of(completion.end)
        self.replace(completion.text + completion.after, start, end)
        self.move_cursor(self.location_of(completion.start + len(completion.text)))

    def insert_line(self, code: str) -> None:
        """Insert code on the cursor's line if that is blank, and otherwise below it."""
        row = self.cursor_location[0]
        line = self.document[row]
        margin = lines.next_margin(line[:MAX_DRAWN_COLUMNS])
        text = code.replace("\n", f"\n{margin}")
        end = (row, len(line))
        self.move_cursor(self.insert(f"\n{margin}{text}" if line.strip() else text, end).end_location)

    def change_lines(self, change: Callable[[list[str]], list[str]]) -> None:
        """Change the lines that the selection touches."""
        (first, _), (last, column) = sorted(self.selection)
        last -= last > first and column == 0
        old = self.document.lines[first : last + 1]
        new, selection = change(old), self.selection
        self.replace("\n".join(new), (first, 0), (last, len(old[-1])))

        def moved(row: int, column: int) -> Location:
            is_inside = first <= row <= last and (column or selection.is_empty)
            return row, max(column + len(new[row - first]) - len(old[row - first]), 0) if is_inside else column

        self.selection = Selection(moved(*selection.start), moved(*selection.end))

    def edit(self, edit: Edit) -> EditResult:
        if len(edit.text) > 1:
            size = len(self.text) + len(edit.text) - len(self.get_text_range(edit.top, edit.bottom))
            try:
                require_fit(size, "With that, the buffer")
            except UsageError as error:
                self.app.notify(f"Nothing was put in. {error}", severity="error")
                return EditResult(self.cursor_location, "")
            if size > MAX_HIGHLIGHTED_CHARACTERS or not _is_light(edit.text):
                self._set_light(False)
        return super().edit(edit)

    def on_text_area_changed(self) -> None:
        self._set_light(_is_light(self.text))

    def get_line(self, line_index: int) -> Text:
        whole = self.document.get_line(line_index)
        line = whole if self.soft_wrap else whole[:MAX_DRAWN_COLUMNS]
        if visible(line) != line:
            # Each hidden character becomes exactly one sign, so that the cursor's column stays right.
            line = "".join(sign if visible(sign) == sign else _picture(sign) for sign in line)
        text = Text(line, end="", no_wrap=True)
        if len(whole) > MAX_DRAWN_COLUMNS and not self.soft_wrap:
            text.append(f"… {len(whole):,} characters in this line; f4 opens all of it", "reverse")
        for finding in self.problems:
            if finding.line == line_index + 1 and line:
                start = min(finding.column, len(line)) - 1
                end = len(line) if finding is self.failure else next(_MARKED.finditer(line, start)).end()
                tint = Color.parse(self.app.theme_variables[finding.severity])
                colour = self.background_colors[1].blend(tint, 0.25).rich_color
                text.stylize(Style(underline=finding is not self.failure, bgcolor=colour), start, end)
        return text

    def render_line(self, y: int) -> Strip:
        """Keep the rows away from the cursor, which TextArea would draw again after each key."""
        offset = Offset(0, y + self.scroll_offset.y)
        if self.problems or not self.selection.is_empty or offset.y >= self.wrapped_document.height:
            return super().render_line(y)
        row, column = self.wrapped_document.offset_to_location(offset)
        if row in (self.cursor_location[0], (self.matching_bracket_location or (-1,))[0]):
            return super().render_line(y)
        layout = (self.size, self.virtual_size.width, self.wrap_width, self.gutter_width, self.scroll_offset.x)
        # An edit elsewhere, such as an opening quote, can recolour this row. Only the private `_highlights` shows that.
        key = (row, column, self.document[row], tuple(self._highlights.get(row, ())), layout, self.theme)
        if key not in self._rows:
            self._rows[key] = super().render_line(y)
        return self._rows[key]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._rows.clear()

    async def on_key(self, event: events.Key) -> None:
        """Textual goes on to the handlers of the base classes, unless the default is prevented."""
        if event.key == "escape":
            # TextArea would move the focus; the tab has better uses for the key.
            event.prevent_default()
        if event.key.startswith("alt+") and event.is_printable:
            event.prevent_default()
        elif self._take_key(event.key) or self._edit_with(event):
            event.stop()
            event.prevent_default()
        elif event.is_printable:
            # The message must follow TextArea's own handler, which inserts the character.
            self.call_next(self.post_message, self.Typed(erased=False))

    def check_consume_key(self, key: str, character: str | None = None) -> bool:
        """A terminal sends alt+w with the character w, which TextArea would take for typing."""
        return not key.startswith("alt+") and super().check_consume_key(key, character)

    def action_delete_left(self) -> None:
        row, column = self.cursor_location
        if self.selection.is_empty and column and not self.document[row][:column].strip(" "):
            self.delete((row, (column - 1) // len(lines.INDENT) * len(lines.INDENT)), (row, column))
        else:
            super().action_delete_left()
            self.post_message(self.Typed(erased=True))

    def _edit_with(self, event: events.Key) -> bool:
        start, end = sorted(self.selection)
        row, column = start
        line = self.document[row]
        if event.key == "enter":
            self._break_line(start, end)
        elif event.key == "shift+tab":
            self.change_lines(lines.outdent)
        elif event.key == "tab" and start != end:
            self.change_lines(lines.indent)
        elif event.key == "tab" and line[:column].strip() and line[column - 1] != " ":
            self.post_message(self.Completing())
        elif start == end and event.character in _OPENERS and line[column : column + 1] == event.character:
            # Completion has already written the closing bracket, so typing it again only steps over it.
            if self.text.count(event.character) < self.text.count(_OPENERS[event.character]):
                return False
            self.move_cursor((row, column + 1))
        elif start == end and event.character in _OPENERS and line.isspace() and row:
            if lines.margin(self.document[row - 1]) != line:
                return False
            self.change_lines(lines.outdent)
            return False
        else:
            return False
        return True

    def _break_line(self, start: Location, end: Location) -> None:
        offset = self.offset_of(start)
        margin = lines.next_margin(self.text[max(offset - MAX_ASSISTED_CHARACTERS, 0) : offset])
        line = self.document[start[0]]
        is_between = _OPENERS.get(self.document[end[0]][end[1] : end[1] + 1]) == line[start[1] - 1 : start[1]]
        self.replace(f"\n{margin}" + f"\n{lines.margin(line)}" * is_between, start, end)
        self.move_cursor((start[0] + 1, len(margin)))

    def _set_light(self, is_light: bool) -> None:
        if is_light != self.soft_wrap:
            selection = self.selection
            self.soft_wrap, self.language = is_light, "python" if is_light else None
            self.selection = selection


def _is_light(text: str) -> bool:
    """Whether the text is small enough to be highlighted and wrapped again at each key."""
    return len(text) <= MAX_HIGHLIGHTED_CHARACTERS and max(map(len, text.split("\n"))) <= MAX_DRAWN_COLUMNS


def _picture(sign: str) -> str:
    return chr(0x2400 + ord(sign)) if sign < " " else "\ufffd"
