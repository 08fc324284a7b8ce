"""One entry of the conversation: a question, an answer, thinking, or a call with its result."""

from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from meshtui.assistant.transcript import Entry
from meshtui.assistant.wording import SIGNS, outcome_of, subject_of
from meshtui.text import count
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.highlighting import highlight
from meshtui.tui.widgets.text_view import excerpt

FOLDED_LINES = 3
FOLDED_CODE_LINES = 20
FOLDED_CHARACTERS = 300
_COLOURS = {"completed": "$text-success", "failed": "$text-error", "pending": "$text-warning"}


class EntryView(Connected, Static, can_focus=True):
    BINDINGS = [Binding("enter", "unfold", "Unfold", id="ask.unfold", tooltip="Show or fold the whole entry")]

    def __init__(self, entry: Entry) -> None:
        super().__init__(classes=f"-{entry.kind}")
        self.entry = entry
        self._is_unfolded = False

    def on_mount(self) -> None:
        self.redraw()

    def on_click(self) -> None:
        self.action_unfold()

    def action_unfold(self) -> None:
        self._is_unfolded = not self._is_unfolded
        self.redraw()

    def redraw(self) -> None:
        entry = self.entry
        match entry.kind:
            case "call":
                self.update(self._call())
            case "thinking":
                self.update(Content.assemble(("Thinking: ", "bold"), self._part(entry.text, FOLDED_LINES)))
            case "text":
                self.update(self._part(entry.text, None, "markdown"))
            case _:
                sign = {"question": "› ", "error": "✗ "}.get(entry.kind, "")
                self.update(Content.assemble(sign, self._part(entry.text, None)))

    def _call(self) -> Content:
        entry = self.entry
        state = "" if entry.state == "completed" else f" {entry.state}"
        heading = Content.assemble(
            (f"{SIGNS[entry.state]} ", _COLOURS.get(entry.state, "$text-muted")),
            self.line(entry.tool, "bold"),
            (state, _COLOURS.get(entry.state, "$text-muted")),
            "  ",
            self.line(subject_of(entry), "$text-muted"),
        )
        code = self._part(entry.code or "", FOLDED_CODE_LINES, "python")
        outcome = self._part(outcome_of(entry), FOLDED_LINES).stylize_before("$text-muted")
        return Content("\n").join(part for part in (heading, code, outcome) if part.plain)

    def _part(self, text: str, folded_lines: int | None, language: str | None = None) -> Content:
        whole = self.mesh.mask(text).rstrip()
        shown, notice = excerpt(whole)
        if folded_lines and not self._is_unfolded:
            shown = "\n".join(shown[: folded_lines * FOLDED_CHARACTERS // FOLDED_LINES].split("\n")[:folded_lines])
            notice = f"… {count(len(whole) - len(shown), 'more character')}" if shown != whole else ""
        body = highlight(self.literal(shown).plain, language)
        return Content.assemble(body, (f"\n{notice}", "italic $text-muted")) if notice else body
