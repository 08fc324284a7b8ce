"""Read-only text of any size: shown in part with its true size, and copied or saved whole."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from meshtui.text import count, visible
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.highlighting import highlight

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
        """`empty` is said while there is no text. `whole` turns the limits off."""
        super().__init__(id=id)
        self.text = ""
        """All of it, masked."""
        self._empty = empty
        self._whole = whole
        self._language: str | None = None
        self._notice = Static(classes="notice")
        self._notice.display = False
        self._body = Static(Content.styled(empty, "$text-muted"))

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
        if text and (numbered or marked):
            body = _numbered(body, marked)
        self._notice.display = bool(notice)
        self._notice.update(Content(f"{notice} Press w here to save all of it."))
        self._body.update(body)
        if marked:
            self.call_after_refresh(lambda: self.scroll_to(y=max(marked - 1 - self.size.height // 2, 0), animate=False))
        elif not keep_place:
            self.scroll_home(animate=False)

    def show_content(self, content: Content) -> None:
        """For text that the caller has made safe and styled."""
        self.text, self._language = content.plain, None
        self._notice.display = False
        self._body.update(content)

    def action_copy(self) -> None:
        self.workbench.copy(self.text)

    def action_save(self) -> None:
        self.workbench.save(self.text, f"text.{_SUFFIXES.get(self._language or '', 'txt')}")


def _numbered(body: Content, marked: int | None) -> Content:
    lines = body.split("\n")
    width = len(str(len(lines)))
    return Content("\n").join(
        Content.assemble((f"▶{number:>{width}} ", "bold $text-warning"), line.stylize_before("on $warning 15%"))
        if number == marked
        else Content.assemble((f" {number:>{width}} ", "$text-disabled"), line)
        for number, line in enumerate(lines, 1)
    )
