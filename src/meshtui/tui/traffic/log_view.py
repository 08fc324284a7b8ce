"""Text that may be a server's log, whose lines must stay as they were written."""

from rich.cells import cell_len
from textual.binding import Binding

from meshtui.text import visible
from meshtui.tui.widgets.text_view import TextView, excerpt


def holds_stderr(text: str) -> bool:
    """Whether one of meshtui's own messages quotes a server's stderr."""
    return "\n  stderr:" in text


class LogView(TextView):
    DEFAULT_CSS = "LogView { overflow-x: auto; scrollbar-size-horizontal: 1; }"
    BINDINGS = [Binding("left,h", "sideways(-1)", show=False), Binding("right,l", "sideways(1)", show=False)]

    def put(self, text: str, language: str | None = None, *, is_log: bool = False) -> None:
        """A log is not wrapped, and scrolls sideways."""
        self.show(text, language)
        lines = visible(excerpt(self.text)[0]).expandtabs(4).split("\n") if is_log else []
        self._body.styles.width = max(*map(cell_len, lines), 1) if lines else None

    def action_sideways(self, direction: int) -> None:
        self.scroll_relative(x=direction * self.size.width // 3, animate=False)
