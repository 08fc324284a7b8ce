"""Long read-only text with a margin. Wrapped lines stay right of it, so no text can pass for a label or a sign."""

from collections.abc import Sequence
from typing import NamedTuple

from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from meshtui.tui.connected import Connected


class Line(NamedTuple):
    """Both parts must be safe to show, and hold no newline."""

    margin: Content = Content("")
    body: Content = Content("")
    style: str = ""
    """Lies under the whole width."""


class Sheet(Connected, ScrollView, can_focus=True):
    DEFAULT_CSS = "Sheet { height: 1fr; overflow: hidden auto; scrollbar-gutter: stable; background: $background; }"
    BINDINGS = [Binding("k", "scroll_up", show=False), Binding("j", "scroll_down", show=False)]

    class Moved(Message):
        """Another part of it is in view."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self.drawn: set[int] = set()
        """Which of the lines have been on the screen."""
        self._wrapped: list[tuple[int, Line]] = []
        self._width = 0
        self._centre: int | None = None

    @property
    def rows_below(self) -> int:
        return max(len(self._wrapped) - self.scroll_offset.y - self.size.height, 0)

    def show(self, lines: Sequence[Line], *, centre: int | None = None, keep_place: bool = False) -> None:
        """`centre` is the index of a line to bring into view."""
        self.lines, self._centre = lines, centre
        self.drawn = set()
        if not keep_place:
            self.scroll_to(y=0, animate=False, immediate=True, force=True)
        self._wrap()

    def reveal(self, index: int, *, above: int = 0) -> None:
        row = next((row for row, (source, _) in enumerate(self._wrapped) if source >= index), 0)
        self.scroll_to(y=max(row - above, 0), animate=False, immediate=True, force=True)

    def on_resize(self) -> None:
        if self._width != self.size.width:
            self._wrap()
        else:
            self._settle()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def render_line(self, y: int) -> Strip:
        width, row = self.size.width, y + self.scroll_offset.y
        content = Content("")
        if row < len(self._wrapped):
            index, line = self._wrapped[row]
            self.drawn.add(index)
            content = Content.assemble(" ", line.margin, line.body).truncate(width, pad=True).stylize_before(line.style)
        return Visual.to_strips(self, content, max(width, 1), 1, self.visual_style, pad=True)[0]

    def _wrap(self) -> None:
        self._width, self._wrapped = self.size.width, []
        for index, line in enumerate(self.lines if self._width else ()):
            indent = line.margin.cell_length
            room = max(self._width - indent - 2, 4)
            if line.body.cell_length <= room:
                self._wrapped.append((index, line))
                continue
            first, *rest = line.body.wrap(room)
            self._wrapped.append((index, line._replace(body=first)))
            self._wrapped += [(index, Line(Content(" " * indent), part, line.style)) for part in rest]
        self.virtual_size = Size(0, len(self._wrapped))
        self.refresh()
        self._settle()

    def _settle(self) -> None:
        if self._centre is not None:
            self.reveal(self._centre, above=(self.size.height - 1) // 2)
        self.post_message(self.Moved())
