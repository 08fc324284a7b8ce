"""A list of records as a table that sorts. Only the rows on the screen are drawn, so any number is quick."""

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from meshtui.editor.tables import Table, cell_text, is_number
from meshtui.text import one_line
from meshtui.values import Json

MAX_COLUMNS = 200
_WIDEST = 60
_MEASURED_ROWS = 200


class RecordTable(ScrollView, can_focus=True):
    """The records must be masked already."""

    COMPONENT_CLASSES = {"record-table--header", "record-table--row", "record-table--cursor"}
    BINDINGS = [
        Binding("up", "move(-1, 0)", show=False),
        Binding("down", "move(1, 0)", show=False),
        Binding("left", "move(0, -1)", show=False),
        Binding("right", "move(0, 1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-10000000)", show=False),
        Binding("end", "page(10000000)", show=False),
        Binding("enter", "open", "Whole cell", id="table.cell"),
    ]

    class Opened(Message):
        def __init__(self, title: str, value: Json) -> None:
            super().__init__()
            self.title = title
            self.value = value

    def __init__(self) -> None:
        super().__init__()
        self.table = self._unsorted = Table([], [])
        self.order: tuple[str, bool] | None = None
        """The column that it is sorted by, and whether that is descending."""
        self._row = self._column = 0
        self._widths: list[int] = []

    def show(self, table: Table) -> None:
        self.table = self._unsorted = table
        self.order, self._row, self._column = None, 0, 0
        # The last rows are measured too, since numbers tend to grow down a column.
        sample = table.records[:_MEASURED_ROWS] + table.records[-5:]
        self._widths = [
            min(max(cell_len(_text(name)) + 2, *(cell_len(_text(row.get(name))) for row in sample)), _WIDEST) + 2
            for name in table.columns[:MAX_COLUMNS]
        ]
        self.virtual_size = Size(sum(self._widths), len(table.records) + 1)
        self.scroll_to(0, 0, animate=False)
        self.refresh()

    def sort(self) -> None:
        """Sort by the cursor's column. Calls cycle through ascending, descending and the original order."""
        name = self.table.columns[self._column]
        self.order = None if self.order == (name, True) else (name, self.order == (name, False))
        self.table = self._unsorted.sorted_by(name, descending=self.order[1]) if self.order else self._unsorted
        self.refresh()

    def render_line(self, y: int) -> Strip:
        row, base = self.scroll_offset.y + y - 1, self.rich_style
        if y and row >= len(self.table.records):
            return Strip.blank(self.size.width, base)
        is_current = bool(y) and row == self._row and self.has_focus
        if not y or is_current:
            base += self.get_component_rich_style("record-table--row" if y else "record-table--header")
        segments = []
        for index, (name, width) in enumerate(zip(self.table.columns, self._widths, strict=False)):
            if y:
                value = self.table.records[row].get(name)
                text = _text(value).rjust(width - 2) if is_number(value) else _text(value)
            else:
                text = _text(name) + (" ▼" if self.order == (name, True) else " ▲" * (self.order == (name, False)))
                text = text.rjust(width - 2) if is_number(self._unsorted.records[0].get(name)) else text
            text = set_cell_size(text, width - 3) + "…" if cell_len(text) > width - 2 else text
            is_cursor = is_current and index == self._column
            style = base + self.get_component_rich_style("record-table--cursor") if is_cursor else base
            segments.append(Segment(f" {set_cell_size(text, width - 2)} ", style))
        left = self.scroll_offset.x
        return Strip(segments).crop_extend(left, left + self.size.width, base)

    def on_click(self, event: events.Click) -> None:
        x = event.x + self.scroll_offset.x
        column = sum(sum(self._widths[: index + 1]) <= x for index in range(len(self._widths)))
        row = event.y + self.scroll_offset.y - 1 if event.y else max(self._row, self.scroll_offset.y)
        self.action_move(row - self._row, column - self._column)
        if not event.y:
            self.sort()
        elif event.chain == 2:
            self.action_open()

    def action_move(self, rows: int, columns: int) -> None:
        self._row = max(min(self._row + rows, len(self.table.records) - 1), 0)
        self._column = max(min(self._column + columns, len(self._widths) - 1), 0)
        # The region is two rows high, because the header covers the first row in view.
        cell = Region(sum(self._widths[: self._column]), self._row, self._widths[self._column], 2)
        self.scroll_to_region(cell, animate=False, force=True)
        self.refresh()

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(self.size.height - 2, 1), 0)

    def action_open(self) -> None:
        name = self.table.columns[self._column]
        self.post_message(self.Opened(f"{name}, row {self._row + 1:,}", self.table.records[self._row].get(name)))


def _text(value: Json) -> str:
    return one_line(cell_text(value), _WIDEST + 1)
