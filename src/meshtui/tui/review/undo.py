"""Showing what an undo would put back, and doing it."""

from collections.abc import Iterator, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.approvals.decision import Reversal
from meshtui.approvals.tally import Write
from meshtui.errors import MeshError
from meshtui.text import count, one_line
from meshtui.tui.connected import stylesheet
from meshtui.tui.review import dialogs
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.diff_lines import Limits, diff_lines, marked, remark
from meshtui.tui.widgets.sheet import Line, Sheet
from meshtui.workspace.masking import Masker

_LINES_IN_ALL = 12_000


class UndoDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(dialogs.__file__)
    BINDINGS = [
        Binding("y", "undo", "Undo", id="undo.confirm"),
        Binding("n", "next", "Next change", id="undo.next"),
    ]

    def __init__(self, subject: str | Sequence[Write], name: str = "") -> None:
        """`subject` is the id of a run or of a proposal, or else unattended writes, which `name` then describes."""
        if isinstance(subject, str):
            name = f"the writes of {subject}" if subject.startswith("r_") else subject
        super().__init__(f"Undo {name}", wide=True)
        self._subject = subject
        self._reversals: list[Reversal] = []
        self._sheet = Sheet()
        self._status = Static(Content("◌ Reading what is there now…"))

    def compose_body(self) -> ComposeResult:
        yield self._sheet
        yield self._status
        yield Buttons(Button("Undo", "primary", id="undo", compact=True), Button("Close", id="cancel", compact=True))

    def on_mount(self) -> None:
        async def prepare() -> None:
            undo, subject = self.mesh.undo, self._subject
            try:
                self._show(await (undo.prepare(subject) if isinstance(subject, str) else undo.prepare_writes(subject)))
            except MeshError as error:
                self._status.update(self.line(str(error), "$text-warning", 400))

        self.attempt(prepare)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "undo" or any(item.state == "ready" for item in self._reversals)

    def action_next(self) -> None:
        self._sheet.next_hunk()

    def action_undo(self) -> None:
        def report(done: int) -> None:
            if self.is_attached:
                self._status.update(Content(f"◌ Undoing, {done:,} of {len(reversals):,}…"))

        async def undo() -> None:
            done = await self.mesh.undo.apply(reversals, report)
            undone, left = (sum(item.state == state for item in done) for state in ("undone", "left"))
            app.notify(f"Undid {count(undone, 'write')}.{f' {left:,} could not be undone.' if left else ''}")
            if left == sum(item.state == "left" for item in reversals):
                self.close()
            elif self.is_attached:
                self._show(done)

        if self._sheet.lines_in_view and not self._sheet.is_preparing:
            app, reversals, self._reversals = self.app, self._reversals, []
            # The app's worker, so that closing the dialog does not stop it between two files.
            app.run_worker(undo())

    def _show(self, reversals: list[Reversal]) -> None:
        self._reversals, mask = reversals, self.mesh.mask
        ready, left = (sum(item.state == state for item in reversals) for state in ("ready", "left"))
        doing = (
            f"{count(ready, 'write')} will be undone, as you, newest first." if ready else "Nothing more can be undone."
        )
        self._status.update(
            Content.assemble(doing, (f" {left:,} cannot be." if left and ready else "", "$text-warning"))
        )
        self._sheet.prepare(lambda: _lines(reversals, mask))
        self.refresh_bindings()


def _lines(reversals: list[Reversal], mask: Masker) -> Iterator[Line]:
    """What cannot be undone comes first, since it would otherwise lie below every diff."""
    limits = Limits(lines=max(_LINES_IN_ALL // max(len(reversals), 1), 10))
    for item in sorted(reversals, key=lambda item: item.state != "left"):
        name = one_line(mask(f"{item.name} {item.target}"), 300)
        if item.state == "left":
            text = f"Cannot undo {name}: {one_line(mask(item.why), 400).rstrip('.')}."
            yield Line(Content.styled("⚠ ", "bold $text-warning"), marked(text, "$text-warning"))
        elif item.state != "ready":
            yield remark(f"{item.state.capitalize()}: {name}")
        else:
            yield Line(Content("Delete " if item.deletes else "Restore "), marked(name, "bold"), "on $primary 20%")
            for diff in item.diffs:
                yield from diff_lines(diff, mask, limits)
