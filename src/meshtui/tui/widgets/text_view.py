"""Read-only text of any size: shown in part with its true size, and copied or saved whole."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.geometry import Size
from textual.widget import Widget
from textual.widgets import Static

from meshtui.text import count, visible
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.highlighting import highlight
from meshtui.tui.widgets.wrapping import Line, wrap

MAX_CHARACTERS = 60_000
MAX_LINES = 1_000
MAX_LINE_LENGTH = 4_000
_SUFFIXES = {"python": "py", "json": "json", "markdown": "md", "toml": "toml", "diff": "diff"}


def excerpt(text: str) -> tuple[str, str]:
    """The part of a text that a screen can hold, and a sentence on what is left out, if anything is."""
    lines = text[:MAX_CHARACTERS].split("\n")[:MAX_LINES]
    shown = "\n".join(line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…" for line in lines)
    if shown == text:
        return text, ""
    total = f"{count(len(text), 'character')} in {count(text.count(chr(10)) + 1, 'line')}"
    return shown, f"Showing {len(shown):,} of {total}."


class TextView(Connected, VerticalScroll):
    """Masks secrets and spells out control characters by itself, so it can be given any text."""

    BINDINGS = [
        Binding("y", "copy", "Copy", id="text.copy", tooltip="Copy the whole text"),
        Binding("w", "save", "Save", id="text.save", tooltip="Save the whole text to a file"),
    ]

    def __init__(self, *, empty: str = "", whole: bool = False, id: str | None = None) -> None:
        """`empty` is shown while there is no text. `whole` turns the limits off."""
        super().__init__(id=id)
        self.text = ""
        """The whole text, with its secrets masked."""
        self._empty = empty
        self._whole = whole
        self._language: str | None = None
        self._notice = Static(classes="notice")
        self._notice.display = False
        self._body = _Body()
        self._body.show(Content.styled(empty, "$text-muted"))

    def compose(self) -> ComposeResult:
        yield self._notice
        yield self._body

    def show(
        self,
        text: str,
        language: str | None = None,
        *,
        numbered: bool = False,
        marked: int | None = None,
        keep_place: bool = False,
    ) -> None:
        """`language` is a Pygments name. `marked` is a line to point at, counted from 1."""
        self.text, self._language = self.mesh.mask(text), language
        shown, notice = (self.text, "") if self._whole else excerpt(self.text)
        body = highlight(visible(shown).expandtabs(4), language) if text else Content.styled(self._empty, "$text-muted")
        self._notice.display = bool(notice)
        self._notice.update(Content(f"{notice} Press w here to save all of it."))
        self._body.show(body, numbered=bool(text and (numbered or marked)), marked=marked)
        if marked:
            self.call_after_refresh(
                lambda: self.scroll_to(y=max(self._body.marked_row - self.size.height // 2, 0), animate=False)
            )
        elif not keep_place:
            self.scroll_home(animate=False)

    def show_content(self, content: Content) -> None:
        """For text that the caller has made safe and styled."""
        self.text, self._language = content.plain, None
        self._notice.display = False
        self._body.show(content)

    def action_copy(self) -> None:
        self.workbench.copy(self.text)

    def action_save(self) -> None:
        self.workbench.save(self.text, f"text.{_SUFFIXES.get(self._language or '', 'txt')}")


class _Body(Widget):
    """The text itself. Unlike a Sheet, it is drawn as one Content, which lets the mouse select from it."""

    DEFAULT_CSS = "_Body { height: auto; }"

    def show(self, body: Content, *, numbered: bool = False, marked: int | None = None) -> None:
        texts = body.split("\n", allow_blank=True)
        digits = len(str(len(texts)))
        self._lines = [
            _numbered(text, number, digits, marked) if numbered else Line(body=text)
            for number, text in enumerate(texts, 1)
        ]
        self._marked = marked
        self._wrapped: tuple[int, list[Content]] = (-1, [])
        self.marked_row = 0
        self.refresh(layout=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._rows(width))

    def render(self) -> Content:
        return Content("\n").join(self._rows(self.size.width))

    def _rows(self, width: int) -> list[Content]:
        if self._wrapped[0] != width:
            rows: list[Content] = []
            for number, line in enumerate(self._lines, 1):
                if number == self._marked:
                    self.marked_row = len(rows)
                rows += [row.margin + row.body.stylize_before(row.style) for row in wrap(line, width)]
            self._wrapped = (width, rows)
        return self._wrapped[1]


def _numbered(text: Content, number: int, digits: int, marked: int | None) -> Line:
    if number == marked:
        return Line(Content.styled(f"▶{number:>{digits}} ", "bold $text-warning"), text, "on $warning 15%")
    return Line(Content.styled(f" {number:>{digits}} ", "$text-disabled"), text)
