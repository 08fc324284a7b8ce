"""The small parts that the panes share: a list, and a line of names to switch between."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from textual import events
from textual.binding import Binding
from textual.content import Content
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
