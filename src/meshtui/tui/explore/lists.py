"""The small parts that the panes share: a list, and a line of names to switch between."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import cast

from rich.segment import Segment
from rich.style import Style as RichStyle
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip
from textual.style import Style
from textual.widgets import OptionList

from meshtui.tui.bars import Bar, Item


class Rows(OptionList):
    """A click moves the cursor, and only a double click opens."""

    BINDINGS = [Binding("j", "cursor_down", show=False), Binding("k", "cursor_up", show=False)]

    async def _on_click(self, event: events.Click) -> None:
        if event.chain == 1:
            event.prevent_default()
            if (index := event.style.meta.get("option")) is not None:
                self.highlighted = index

    def fill(self, rows: Sequence[Content], cursor: int, *, keep_place: bool = False) -> None:
        place = self.scroll_y
        shown = [option.prompt for option in self.options]
        # Content compares only its text.
        is_same = len(rows) == len(shown) and all(map(Content.is_same, rows, cast("list[Content]", shown)))
        with self.prevent(OptionList.OptionHighlighted):
            if not is_same:
                self.set_options(rows)
                self.refresh()
            if keep_place:
                self.scroll_y = place
            self.highlighted = cursor if rows else None


class LineRows(Rows):
    """Rows of one line each that change with every key. They need none of OptionList's wrapping, links or selection."""

    _width = 0

    def render_lines(self, crop: Region) -> list[Strip]:
        self._width = self.scrollable_content_region.width
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        if index >= self.option_count or index in (self.highlighted, self._mouse_hovering_over) or self._width < 2:
            return super().render_line(y)
        row = cast("Content", self.options[index].prompt).truncate(self._width, ellipsis=True, pad=True)
        pieces = row.render(self.get_visual_style("option-list--option"), end="", parse_style=self._get_style)
        return Strip([Segment(text, _clickable(style, index)) for text, style in pieces], self._width)


@lru_cache(2048)
def _clickable(style: Style, index: int) -> RichStyle:
    return style.rich_style + RichStyle.from_meta({"option": index})


class Switch(Bar):
    def __init__(self, choose: Callable[[str], object], names: Sequence[str] = ()) -> None:
        super().__init__()
        self.names = names
        self.current = names[0] if names else ""
        self._choose = choose

    def show(self, names: Sequence[str], current: str) -> None:
        if (names, current) != (self.names, self.current):
            self.names, self.current = names, current
            self.refresh()

    def neighbour(self, step: int) -> str:
        return self.names[(self.names.index(self.current) + step) % len(self.names)]

    def items(self, width: int) -> list[Item]:
        return [
            (
                Content.assemble(
                    " ", (name, "bold underline $text-primary" if name == self.current else "$text-muted"), " "
                ),
                partial(self._choose, name),
            )
            for name in self.names
        ]
