"""The unattended writes of one tool in one place, each with its diff."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from meshtui.approvals.tally import Change, Effect, Group, Write
from meshtui.text import count, one_line
from meshtui.tui.connected import stylesheet
from meshtui.tui.review.describing import UNDONE
from meshtui.tui.review.undo import UndoDialog
from meshtui.tui.widgets.dialogs import Dialog
from meshtui.tui.widgets.diff_lines import Limits, counts, diff_lines, marked, remark, within_limits
from meshtui.tui.widgets.rows import Rows, spread
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.tui.widgets.time_format import age, clock
from meshtui.values import pretty
from meshtui.workspace.masking import Masker

SIGNS: dict[Effect, tuple[str, str]] = {
    "large removal": ("⚠", "bold $text-warning"),
    "deletion": ("−", "bold $text-warning"),
    "overwrite": ("±", "$text-warning"),
    "unanswered": ("?", "$text-warning"),
    "other": ("•", "$text-muted"),
    "new": ("+", "$text-success"),
    "undone": UNDONE,
}
LOSSES: tuple[Effect, ...] = ("large removal", "deletion", "overwrite")


def effects_in_words(effects: Mapping[Effect, int]) -> str:
    return " · ".join(
        count(number, effect) if effect in LOSSES else f"{number:,} {effect}"
        for effect, number in effects.items()
        if effect != "other"
    )


def path_end(path: Content, width: int) -> Content:
    """Paths often share their start, so that is the part to leave out."""
    return path if len(path) <= width else Content("…") + path[len(path) - max(width - 1, 1) :]


class WritesDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Unattended writes"
    HELP = """Each write is shown against what it replaced, the gravest first. Where the previous content could not be
    read, or is no longer kept, its arguments are shown as the audit log has them."""
    BINDINGS = [
        Binding("n", "next", "Next", id="writes.next", tooltip="Show the next hunk, or the next write"),
        Binding("u", "undo", "Undo", id="writes.undo", tooltip="Undo this write"),
        Binding("U", "undo_all", "Undo these", id="writes.undo_all", tooltip="Undo all the writes in this list"),
    ]

    def __init__(self, group: Group, heading: str) -> None:
        super().__init__(f"{count(len(group.writes), 'write')} by {heading}", wide=True)
        self._group, self._name_of_all = group, heading
        self._rows = Rows[Write](lambda write: write.id, self._draw, "")
        self._sheet = Sheet()
        self._shown: Write | None = None

    def compose_body(self) -> ComposeResult:
        yield self._rows
        yield self._sheet

    def on_mount(self) -> None:
        self.query_one("#dialog").border_subtitle = effects_in_words(self._group.effects)
        self._rows.show(self._group.writes)

    def on_rows_moved(self) -> None:
        async def show(write: Write) -> None:
            change, mask = await self.mesh.unattended.change(write), self.mesh.mask
            self._sheet.prepare(lambda: _lines(change, mask))

        if (write := self._rows.selected) and write is not self._shown:
            self._shown = write
            about = (write.agent, clock(write.at).strip(), write.run_id, write.id)
            self._sheet.border_title = self.line(" · ".join(filter(None, about)))
            self._sheet.show([])
            self.attempt(lambda: show(write), group="change")

    def action_next(self) -> None:
        if not self._sheet.next_hunk():
            self._rows.action_step(1)

    def action_undo(self) -> None:
        if write := self._rows.selected:
            self.attempt(lambda: self._undo([write], write.id))

    def action_undo_all(self) -> None:
        self.attempt(lambda: self._undo(self._rows.items, self._name_of_all))

    async def _undo(self, writes: Sequence[Write], name: str) -> None:
        await self.app.push_screen_wait(UndoDialog(writes, name))
        # The list keeps its writes and their order, so that the person does not lose their place.
        summary = await self.mesh.unattended.summary()
        now = {write.id: write for group in summary.groups for write in group.writes}
        self._rows.show([now.get(write.id, write) for write in self._rows.items])
        self.query_one("#dialog").border_subtitle = effects_in_words(Counter(item.effect for item in self._rows.items))

    def _draw(self, write: Write, width: int) -> Content:
        sign, colour = SIGNS[write.effect]
        word = f"removes {write.lines_lost:,}" if write.lines_lost else "" if write.effect == "other" else write.effect
        extent = counts(write.extent) if write.extent else ""
        right = Content.assemble((word, colour), "  ", extent, (f" {age(write.at):>3}", "$text-muted"))
        target = self.line(write.target, limit=400) or Content.styled("no target is on record", "$text-muted")
        if write.is_path:
            target = path_end(target, width - right.cell_length - 3)
        return spread(Content.assemble((f"{sign} ", colour), target), right, width)


def _lines(change: Change, mask: Masker) -> Iterator[Line]:
    for diff in change.diffs:
        if len(change.diffs) > 1:
            yield Line(body=marked(one_line(mask(diff.title)), "bold"))
        yield from diff_lines(diff, mask)
    if change.diffs:
        return
    if change.arguments is None:
        yield remark("Its arguments are not on record, as is the rule once a run has read a secret.")
        return
    yield remark("There is no diff, as the previous text is not known. These were its arguments:")
    text = change.arguments if isinstance(change.arguments, str) else pretty(change.arguments)
    shown, warning = within_limits(mask(text), Limits())
    yield from (Line(body=marked(line)) for line in shown)
    yield from warning
