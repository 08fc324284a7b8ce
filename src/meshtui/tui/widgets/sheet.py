"""Long read-only text with a margin. It draws only the rows in view, and prepares long text off the loop."""

import asyncio
import bisect
from collections.abc import Callable, Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from textual.binding import Binding
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from meshtui.tui.connected import Connected
from meshtui.tui.widgets.background import Job, give_way
from meshtui.tui.widgets.wrapping import Line, wrap

__all__ = ["Line", "Sheet"]

_CACHED_ROWS = 500
_SHORT_LINES = 300
_SHORT_CHARACTERS = 10_000
_PREPARING = Line(body=Content.styled("◌ Preparing…", "italic $text-muted"))


class _Layout(NamedTuple):
    lines: Sequence[Line] = ()
    rows: Sequence[Line] = ()
    starts: Sequence[int] = ()
    """The first row of each line."""
    width: int = 0
    hunks: Sequence[int] = ()
    """The row on which each hunk of a diff starts."""


class Sheet(Connected, ScrollView, can_focus=True):
    DEFAULT_CSS = "Sheet { height: 1fr; overflow: hidden auto; scrollbar-gutter: stable; background: $background; }"
    BINDINGS = [Binding("k", "scroll_up", show=False), Binding("j", "scroll_down", show=False)]

    class Moved(Message):
        """Another part of the text is in view."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[Line] = ()
        self.drawn: set[int] = set()
        """The indexes of the lines that have been drawn, even if that was behind a dialog."""
        self._laid_out = _Layout()
        self._strips: LRUCache[Hashable, Strip] = LRUCache(_CACHED_ROWS)
        self._blank = Strip.blank(0)
        self._centre: int | None = None
        self._thread = ThreadPoolExecutor(1, "sheet")
        self._job: Job[_Layout] | None = None
        self._postponed: Callable[[], Iterable[Line]] | None = None

    @property
    def is_preparing(self) -> bool:
        return bool(self._job or self._postponed)

    @property
    def rows_below(self) -> int:
        return max(len(self._laid_out.rows) - self.scroll_offset.y - self.size.height, 0)

    @property
    def lines_in_view(self) -> set[int]:
        """The indexes of the lines that have been drawn and are within the present scroll position."""
        top = self.scroll_offset.y
        return {self._line_at(row) for row in range(top, top + self.size.height)} & self.drawn

    @property
    def hunks(self) -> tuple[int, int]:
        """How many hunks start above the foot of the view, and how many there are."""
        hunks = self._laid_out.hunks
        return bisect.bisect_left(hunks, self.scroll_offset.y + self.size.height), len(hunks)

    def next_hunk(self) -> bool:
        """Bring the first hunk below the view into it, or else the next page. False if nothing lies below."""
        if not self.rows_below:
            return False
        reached, total = self.hunks
        page = self.scroll_offset.y + max(self.size.height - 1, 1)
        # A hunk that goes on below the view is read to its end first.
        target = min(page, self._laid_out.hunks[reached] - 1) if reached < total else page
        self.scroll_to(y=max(target, self.scroll_offset.y + 1), animate=False, immediate=True, force=True)
        return True

    def show(self, lines: Sequence[Line], *, centre: int | None = None, keep_place: bool = False) -> None:
        """`centre` is the index of a line to bring into view. `keep_place` is for a new version of the same text."""
        self._reset(centre, keep_place)
        self.lines = lines
        self._wrap()

    def prepare(
        self, make: Callable[[], Iterable[Line]], *, centre: int | None = None, keep_place: bool = False
    ) -> None:
        """Like `show`, for lines that may take long to make. `make` runs in a thread, so it must touch no widget."""
        self._reset(centre, keep_place)
        self._lay_out_in_thread(make)

    def reveal(self, index: int, *, above: int = 0) -> None:
        row = self._laid_out.starts[index] if 0 <= index < len(self._laid_out.starts) else 0
        self.scroll_to(y=max(row - above, 0), animate=False, immediate=True, force=True)

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda _: self._forget_strips())

    def on_resize(self) -> None:
        if self._postponed:
            self._lay_out_in_thread(self._postponed)
        elif not self.is_preparing:
            self._settle()

    def on_unmount(self) -> None:
        self._stop_preparing()
        self._thread.shutdown(wait=False)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.post_message(self.Moved())

    def render_lines(self, crop: Region) -> list[Strip]:
        if self._postponed or (self.lines and not self._laid_out.width):
            # No resize is announced when a pane comes back from behind a maximised one at the size that it had.
            self.call_later(self.on_resize)
        # Textual works the size and the style out anew each time, which is too slow to repeat for every line.
        self._blank = Strip.blank(self.size.width, self.rich_style)
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, row, rows = self._blank.cell_length, y + self.scroll_offset.y, self._laid_out.rows
        if row >= len(rows):
            return self._strip(_PREPARING, width) if self.is_preparing and not row else self._blank
        # Textual asks for every row again whenever the focus moves, and styling them is most of the time of a key.
        key = (row, width, self.visual_style, self.text_selection)
        if (strip := self._strips.get(key)) is None:
            strip = self._strips[key] = self._strip(rows[row], width)
        self.drawn.add(self._line_at(row))
        return strip

    def _strip(self, line: Line, width: int) -> Strip:
        content = Content.assemble(" ", line.margin, line.body).truncate(width, pad=True).stylize_before(line.style)
        return Visual.to_strips(self, content, max(width, 1), 1, self.visual_style, pad=True)[0]

    def _forget_strips(self) -> None:
        self._strips.clear()
        self.refresh()

    def _line_at(self, row: int) -> int:
        return bisect.bisect_right(self._laid_out.starts, row) - 1

    def _reset(self, centre: int | None, keep_place: bool) -> None:
        self._stop_preparing()
        self._centre, self.drawn = centre, set()
        if not keep_place:
            self.lines, self._laid_out = (), _Layout()
            self.scroll_to(y=0, animate=False, immediate=True, force=True)

    def _stop_preparing(self) -> None:
        if self._job:
            self._job.cancel()
        self._job = self._postponed = None

    def _wrap(self) -> None:
        lines = self.lines
        if len(lines) <= _SHORT_LINES and sum(len(line.body) for line in lines) <= _SHORT_CHARACTERS:
            self._adopt(_lay_out(lambda: lines, self.size.width))
        else:
            self._lay_out_in_thread(lambda: lines)

    def _lay_out_in_thread(self, make: Callable[[], Iterable[Line]]) -> None:
        async def finish(job: Job[_Layout]) -> None:
            layout = await asyncio.wrap_future(job.future)
            if layout and not job.is_cancelled:
                self._adopt(layout)

        if width := self.size.width:
            job = Job(self._thread, lambda: _lay_out(make, width))
            self._job, self._postponed = job, None
            if job.future.done() and (layout := job.future.result()):
                self._adopt(layout)
                return
            self.attempt(lambda: finish(job))
        else:
            # There is no width to wrap to yet, and the thread would only slow the first drawing of the tab.
            self._postponed = make
        self.virtual_size = Size(0, max(len(self._laid_out.rows), 1))
        self.refresh()
        self.post_message(self.Moved())

    def _adopt(self, layout: _Layout) -> None:
        self._job, self._laid_out, self.lines = None, layout, layout.lines
        self.virtual_size = Size(0, len(layout.rows))
        self._forget_strips()
        self._settle()

    def _settle(self) -> None:
        if self.size.width not in (0, self._laid_out.width):
            self._wrap()
            return
        if self._centre is not None:
            self.reveal(self._centre, above=(self.size.height - 1) // 2)
        self.post_message(self.Moved())


def _lay_out(make: Callable[[], Iterable[Line]], width: int) -> _Layout:
    """Gives no rows while the width is unknown."""
    lines, rows, starts = list[Line](), list[Line](), list[int]()
    for line in make():
        give_way()
        lines.append(line)
        if width:
            starts.append(len(rows))
            rows += wrap(line, width - 2)
    hunks = [start for line, start in zip(lines, starts, strict=False) if line.starts_hunk]
    return _Layout(lines, rows, starts, width, hunks)
