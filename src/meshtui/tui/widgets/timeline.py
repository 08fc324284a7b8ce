"""A run's calls, each with a bar on one time axis, so that those which overlapped stand above each other."""

import json
import time
from collections.abc import Sequence

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.message import Message
from textual.widgets import Static

from meshtui.runs.records import CallRecord
from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.widgets.rows import Rows
from meshtui.tui.widgets.text_view import TextView
from meshtui.tui.widgets.time_format import duration
from meshtui.values import pretty

_SIGNS = {
    "running": ("◌", "$text-primary"),
    "held": ("‖", "$text-warning"),
    "ok": ("✓", "$text-success"),
    "error": ("✗", "$text-error"),
    "refused": ("⊘", "$text-error"),
    "unknown": ("?", "$text-warning"),
    "not sent": ("-", "$text-muted"),
}
_SIDE_BY_SIDE_WIDTH = 72
_TICK_SECONDS = 0.25


def bar(start: float, end: float, width: int) -> tuple[int, int]:
    """The first cell and the length of a span given in shares of the axis. Successive spans share no cell,
    unless one is shorter than a cell."""
    first = max(min(round(start * width), width - 1), 0)
    return first, max(min(round(end * width), width) - first, 1)


class Timeline(Connected, Container):
    DEFAULT_CSS = stylesheet(__file__)

    class Chosen(Message):
        """The person pressed Enter on a call, or double-clicked it."""

        def __init__(self, call: CallRecord) -> None:
            super().__init__()
            self.call = call

    def __init__(self) -> None:
        super().__init__(classes="-empty")
        self.calls: Sequence[CallRecord] = ()
        self._empty = Static(Content("No tool was called."), classes="empty")
        self._rows = Rows[int](int, lambda index, width: self._labels[index], "")
        self._detail = TextView()
        self._labels: list[Content] = []

    def compose(self) -> ComposeResult:
        yield self._empty
        yield self._rows
        yield self._detail

    def on_mount(self) -> None:
        self._ticker = self.set_interval(_TICK_SECONDS, self._draw, pause=True)
        self._draw()

    @property
    def selected(self) -> CallRecord | None:
        index = self._rows.selected
        return self.calls[index] if index is not None and index < len(self.calls) else None

    def show(self, calls: Sequence[CallRecord]) -> None:
        """Call it again as a run goes on: the selection stays."""
        if [call.started_at for call in calls[:1]] != [call.started_at for call in self.calls[:1]]:
            self._rows.show([])
        self.calls = list(calls)
        if self.is_mounted:
            self._draw()

    def focus(self, scroll_visible: bool = True) -> "Timeline":
        self._rows.focus(scroll_visible)
        return self

    def on_resize(self) -> None:
        self.set_class(self.size.width < _SIDE_BY_SIDE_WIDTH, "-stacked")
        self._draw()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        event.stop()
        self._describe()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        if self.selected:
            self.post_message(self.Chosen(self.selected))

    def _draw(self) -> None:
        calls, now = self.calls, time.time()
        self.set_class(not calls, "-empty")
        self._ticker.resume() if any(call.state == "running" for call in calls) else self._ticker.pause()
        # A held call may wait for hours, and would flatten every other bar.
        ends = [call.ended_at or (now if call.state == "running" else call.started_at) for call in calls]
        origin = min((call.started_at for call in calls), default=now)
        span = max(max(ends, default=now) - origin, 1e-6)
        width = (self.size.width if self.has_class("-stacked") else self.size.width * 3 // 5) - 2
        names = [self.line(f"{call.server}.{call.tool}", limit=60) for call in calls]
        name_width = max(min(max((name.cell_length for name in names), default=0), width - 22), 8)
        axis = max(width - name_width - 14, 4)
        self._labels = []
        for call, name, end in zip(calls, names, ends, strict=True):
            sign, colour = _SIGNS[call.state]
            first, length = bar((call.started_at - origin) / span, (end - origin) / span, axis)
            figure = _figure(call, end)
            self._labels.append(
                Content.assemble(
                    (f"{sign} ", colour),
                    ("W " if call.is_write else "R ", "$text-warning" if call.is_write else "$text-muted"),
                    name.truncate(name_width, ellipsis=True, pad=True),
                    (f"{figure:>8} ", "$text-muted"),
                    (" " * first + "━" * length, colour),
                )
            )
        self._rows.show(range(len(calls)))
        self._describe()

    def _describe(self) -> None:
        text = ""
        if call := self.selected:
            place = f", line {call.line}" if call.line else ""
            text = f"# {call.state}{place}\n{_laid_out(call.arguments)}"
            if call.result:
                text += f"\n# {'result' if call.state == 'ok' else 'why'}\n{_laid_out(call.result)}"
        if text != self._detail.text:
            self._detail.show(text, "python")


def _figure(call: CallRecord, end: float) -> str:
    if call.state == "running" and call.progress is not None:
        return f"{call.progress:.0%}"
    return duration(end - call.started_at) if call.state in ("running", "ok", "error") else call.state


def _laid_out(text: str) -> str:
    """Indent JSON, or each line of JSON Lines. Other text, such as JSON that was cut short, stays as it is."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return "\n".join(map(_laid_out, text.split("\n"))) if text.startswith("{") and "}\n{" in text else text
    return value if isinstance(value, str) else text if len(text) < 40 else pretty(value)
