"""Each tool's calls, summed up."""

import asyncio

from rich.filesize import decimal
from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from meshtui.servers.traffic.log import ToolSummary, TrafficFilter
from meshtui.tui.widgets.dialogs import Dialog
from meshtui.tui.widgets.rows import Rows, spread
from meshtui.tui.widgets.time_format import duration

REFRESH_SECONDS = 1.0
_COLUMNS = {"calls": 6, "errors": 7, "median": 8, "worst": 8, "answer": 9, "largest": 9}


def short_size(size: int) -> str:
    return decimal(size).removesuffix("s").replace("byte", "B")


class Summary(Dialog[ToolSummary]):
    """Follows the traffic while it is open. Choosing a tool closes it with that tool."""

    DEFAULT_CSS = """
    Summary #summary-heading { height: 1; padding-right: 1; text-align: right; color: $text-muted; }
    Summary #dialog > Rows { scrollbar-size-vertical: 0; }
    """

    def __init__(self, wanted: TrafficFilter, filter_text: str) -> None:
        super().__init__(f"Tools, for {filter_text}" if filter_text else "Tools", wide=True)
        self._wanted = wanted
        self.rows: Rows[ToolSummary] = Rows(lambda item: (item.server, item.tool), self._draw, "Adding up…")

    def compose_body(self) -> ComposeResult:
        yield Static("".join(name.rjust(width) for name, width in _COLUMNS.items()), id="summary-heading")
        yield self.rows
        yield Static(Content.styled("The answer's size is the median. Enter lists a tool's calls.", "$text-muted"))

    def on_mount(self) -> None:
        self.attempt(self._follow)

    def on_rows_chosen(self) -> None:
        self.close(self.rows.selected)

    async def _follow(self) -> None:
        log, shown = self.mesh.traffic, None
        while True:
            if (newest := await asyncio.to_thread(log.newest)) != shown:
                items, shown = await asyncio.to_thread(log.summary, self._wanted), newest
                self.rows.empty = "No tool call matches. Each tool appears here once it has been called."
                self.rows.show(items)
            await asyncio.sleep(REFRESH_SECONDS)

    def _draw(self, item: ToolSummary, width: int) -> Content:
        times = ("" if seconds is None else duration(seconds) for seconds in (item.median_seconds, item.worst_seconds))
        sizes = ("" if size is None else short_size(size) for size in (item.median_bytes, item.largest_bytes))
        cells = (f"{item.calls:,}", f"✗ {item.errors:,}" if item.errors else "0", *times, *sizes)
        styles = ("", "bold $text-error" if item.errors else "$text-muted", "", "", "$text-muted", "$text-muted")
        figures = zip(cells, _COLUMNS.values(), styles, strict=True)
        name = Content.assemble(
            self.line(item.server, "$text-muted").truncate(max(width // 6, 8), ellipsis=True),
            " ",
            self.line(item.tool, "$syntax-function") if item.tool else ("(not kept: a secret)", "$text-muted"),
            (f" {item.unanswered:,} open" if item.unanswered else "", "$text-warning"),
        )
        return spread(name, Content.assemble(*((cell.rjust(room), style) for cell, room, style in figures)), width)
