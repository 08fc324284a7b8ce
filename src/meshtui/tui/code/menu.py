"""The list of completions that floats under the cursor."""

from collections.abc import Iterator
from itertools import islice

from textual.content import Content
from textual.geometry import Offset
from textual.widgets import OptionList

from meshtui.editor.candidates import Completion
from meshtui.tui.connected import Connected

ROWS = 8
_WIDEST = 64


class Menu(Connected, OptionList, can_focus=False):
    def __init__(self) -> None:
        super().__init__()
        self.items: list[Completion] = []
        self._rest: Iterator[Content] = iter(())
        self.takes_enter = False
        """Whether Enter takes the highlighted entry. It is False while Enter more likely means a new line."""
        self.display = False

    @property
    def chosen(self) -> Completion | None:
        return self.items[self.highlighted] if self.items and self.highlighted is not None else None

    def show(self, items: list[Completion], word_start: Offset, *, takes_enter: bool) -> None:
        self.items, self.takes_enter = items, takes_enter
        labels = [self.line(item.label, limit=48) for item in items]
        details = [self.line(item.detail, "dim", _WIDEST) for item in items]
        column = max(label.cell_length for label in labels)
        rows = (
            Content.assemble(" ", label.truncate(column, pad=True), "  ", detail)
            for label, detail in zip(labels, details, strict=True)
        )
        # Only the rows in view are added at first: each is slow to measure, and the next key will replace them.
        self.set_options(islice(rows, ROWS + 1))
        self._rest = rows
        self.set_timer(0.3, lambda: self._add_rest() if self._rest is rows else None)
        self.highlighted = 0
        screen, height = self.screen.size, min(len(items), ROWS)
        width = min(column + max(detail.cell_length for detail in details) + 5, _WIDEST, screen.width)
        self.styles.width, self.styles.height = width, height
        top = word_start.y + 1 if word_start.y + height + 2 <= screen.height else word_start.y - height
        self.absolute_offset = Offset(max(min(word_start.x - 1, screen.width - width), 0), top)
        self.display = True
        self.refresh(layout=True)

    def hide(self) -> None:
        self.items, self._rest, self.display = [], iter(()), False

    def _add_rest(self) -> None:
        if rows := list(self._rest):
            self.add_options(rows)

    def step(self, rows: int) -> None:
        self._add_rest()
        self.takes_enter = True
        target = (self.highlighted or 0) + rows
        self.highlighted = target % len(self.items) if abs(rows) == 1 else max(min(target, len(self.items) - 1), 0)
