"""Text that may be a server's log, whose lines must stay as they were written."""

from rich.cells import cell_len
from textual.binding import Binding
from textual.content import Content

from meshtui.text import visible
from meshtui.tui.widgets.text_view import TextView, excerpt


def holds_stderr(text: str) -> bool:
    """Whether one of meshtui's own messages quotes a server's stderr."""
    return "\n  stderr:" in text


class LogView(TextView):
    DEFAULT_CSS = "LogView { overflow-x: auto; scrollbar-size-horizontal: 1; }"
    BINDINGS = [Binding("left,h", "sideways(-1)", show=False), Binding("right,l", "sideways(1)", show=False)]

    log_width = 0
    """The length of a log's longest line, or 0 while other text is shown."""

    def put(
        self, text: str | Content, language: str | None = None, *, is_log: bool = False, keep_place: bool = False
    ) -> None:
        """A log is not wrapped, and scrolls sideways. Content must have been made safe."""
        if isinstance(text, Content):
            self.show_content(text)
        else:
            self.show(text, language, keep_place=keep_place)
        shown = "" if not is_log else self.text if isinstance(text, Content) else visible(excerpt(self.text)[0])
        self.log_width = max(map(cell_len, shown.expandtabs(4).split("\n")))
        self._body.styles.width = self.log_width or None

    def action_sideways(self, direction: int) -> None:
        self.scroll_relative(x=direction * self.size.width // 3, animate=False)
