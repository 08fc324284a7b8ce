"""A list that changes often. It draws only the rows in view, and its selection stays with an item, not a place."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from itertools import accumulate
from typing import Any, ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.line_input import LineInput

T = TypeVar("T")


def spread(left: Content, right: Content, width: int) -> Content:
    """One line with `right` at its end. Where both do not fit, `left` is cut."""
    room = max(width - right.cell_length - bool(right), 1)
    return Content.assemble(left.truncate(room, ellipsis=True, pad=True), " " if right else "", right)


class Rows(Connected, ScrollView, Generic[T], can_focus=True):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False
    BINDINGS = [
        Binding("up,k", "step(-1)", show=False),
        Binding("down,j", "step(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home,g", "go(0)", show=False),
        Binding("end,G", "go(-1)", show=False),
        Binding("enter", "choose", show=False),
    ]

    class Moved(Message):
        """The person moved the selection, or came into the list."""

        def __init__(self, rows: "Rows[Any]") -> None:
            super().__init__()
            self.rows = rows
            self.is_at_end = rows.index >= len(rows.items) - 1

    class Chosen(Message):
        """The person pressed Enter on the selected item, or double-clicked it."""

    def __init__(
        self,
        key: Callable[[T], Hashable],
        draw: Callable[[T, int], Content],
        empty: str,
        *,
        height: Callable[[T], int] | None = None,
    ) -> None:
        """`draw` is given an item and the width that it may fill. An item has one line, unless `height` says more."""
        super().__init__()
        self.items: Sequence[T] = ()
        self.index = 0
        self.empty = empty
        self._key_of = key
        self._draw = draw
        self._height_of = height
        self._width = 0
        self._tops: Sequence[int] = (0,)
        """The line on which each item starts, followed by the number of lines in all."""

    @property
    def selected(self) -> T | None:
        return self.items[self.index] if self.items else None

    def show(self, items: Sequence[T], *, select: Hashable | None = None) -> None:
        """The selected item keeps its place on the screen. If it has gone, the one now in its place is selected."""
        old, previous, previous_top = self.selected, self.index, self._tops[self.index]
        wanted = self._key_of(old) if select is None and old is not None else select
        found = next((index for index, item in enumerate(items) if self._key_of(item) == wanted), None)
        self.items, self.index = items, max(min(previous, len(items) - 1), 0) if found is None else found
        self._tops = [0, *accumulate(map(self._height_of, items))] if self._height_of else range(len(items) + 1)
        self.virtual_size = Size(0, self._tops[-1])
        if moved := self._tops[self.index] - previous_top:
            self.scroll_to(y=self.scroll_y + moved, animate=False, immediate=True, force=True)
            self._reveal()
        self.refresh()

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual works the region out anew each time, which is too slow to repeat for every line.
        self._width = self.scrollable_content_region.width
        self._blank = Strip.blank(self._width, self.rich_style)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, index = self._width, self._index_at(y)
        if not self.items:
            lines = [Content(""), *Content.styled(self.empty, "$text-muted").wrap(max(width - 2, 1))]
            line = lines[y].pad_left(1) if y < len(lines) else lines[0]
        elif index >= len(self.items):
            return self._blank
        else:
            line = self._draw(self.items[index], width - 2)
            if "\n" in line.plain:
                line = line.split(allow_blank=True)[y + self.scroll_offset.y - self._tops[index]]
            line = line.truncate(max(width - 2, 1), ellipsis=True, pad=True)
            line = Content.assemble(("▌", "$primary") if index == self.index else " ", line, " ")
            if index == self.index:
                line = line.stylize_before("bold on $primary 25%" if self.has_focus else "on $foreground 8%")
        style = self.visual_style
        return Strip(line.expand_tabs().render_segments(style)).adjust_cell_length(width, style.rich_style)

    def on_focus(self) -> None:
        self.post_message(self.Moved(self))

    def on_resize(self) -> None:
        self._reveal()

    def on_click(self, event: events.Click) -> None:
        if 0 <= (index := self._index_at(event.y)) < len(self.items):
            self.action_go(index)
            if event.chain == 2:
                self.action_choose()

    def action_step(self, rows: int) -> None:
        self.action_go(max(min(self.index + rows, len(self.items) - 1), 0))

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(self.size.height - 1, 1))

    def action_go(self, index: int) -> None:
        if self.items:
            self.index = index % len(self.items)
            self._reveal()
            self.refresh()
            self.post_message(self.Moved(self))

    def action_choose(self) -> None:
        self.post_message(self.Chosen())

    def _index_at(self, y: int) -> int:
        return bisect_right(self._tops, y + self.scroll_offset.y) - 1

    def _reveal(self) -> None:
        if self.size.height and self.items:
            top, bottom = self._tops[self.index : self.index + 2]
            self.scroll_to_region(Region(0, top, 1, bottom - top), animate=False, immediate=True, force=True)


class ListPane(Pane, Generic[T]):
    """A pane of rows, with a line to filter them that shows only while it is in use."""

    EMPTY: ClassVar[str] = ""
    FILTER_HINT: ClassVar[str] = "Filter"
    BINDINGS = [
        # This has priority, so that the letters typed right after it reach the filter.
        Binding("slash", "filter", "Filter", id="list.filter", tooltip="Filter the list", priority=True),
        Binding("escape", "clear_filter", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows: Rows[T] = Rows(self.key, self.draw, self.EMPTY)
        self.filter = LineInput(placeholder=self.FILTER_HINT, compact=True, select_on_focus=False)
        self.filter.display = False

    def key(self, item: T) -> Hashable:
        raise NotImplementedError

    def draw(self, item: T, width: int) -> Content:
        raise NotImplementedError

    def reload(self) -> None:
        """Read the items that match `self.filter.value`, and show them."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield self.filter
        yield self.rows

    def enter(self) -> None:
        self.rows.focus()

    def on_input_changed(self) -> None:
        self.rows.empty = "Nothing matches. Escape clears the filter." if self.filter.value else self.EMPTY
        self.reload()

    def on_input_submitted(self) -> None:
        self.rows.focus()
        self.filter.display = bool(self.filter.value)

    def on_key(self, event: events.Key) -> None:
        if event.key == "down" and self.filter.has_focus:
            self.on_input_submitted()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "filter" or self.screen.focused is not self.filter

    def action_filter(self) -> None:
        self.filter.display = True
        self.screen.set_focus(self.filter)

    def action_clear_filter(self) -> None:
        self.filter.value = ""
        self.on_input_submitted()
