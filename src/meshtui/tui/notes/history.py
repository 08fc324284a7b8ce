"""A note's earlier versions, each compared with the text in the editor."""

from textual.app import ComposeResult
from textual.content import Content

from meshtui.approvals.diffs import Diff
from meshtui.notes.note import Version
from meshtui.tui.widgets.dialogs import Dialog
from meshtui.tui.widgets.diff_lines import diff_lines, remark
from meshtui.tui.widgets.rows import Rows
from meshtui.tui.widgets.sheet import Sheet
from meshtui.tui.widgets.time_format import clock


class History(Dialog[Version]):
    DEFAULT_CSS = "History #dialog > Rows { height: 6; margin-bottom: 1; }"

    def __init__(self, versions: list[Version], current: str) -> None:
        super().__init__(f"History of {versions[0].target}", wide=True)
        self._versions = versions
        self._current = current
        self._rows: Rows[Version] = Rows(lambda version: version.number, self._draw, "")
        self._sheet = Sheet()

    def compose_body(self) -> ComposeResult:
        yield self._rows
        yield self._sheet

    def on_mount(self) -> None:
        differing = (version for version in self._versions if version.markdown not in ("", self._current))
        self._rows.show(self._versions, select=next(differing, self._versions[0]).number)
        self.on_rows_moved()

    def on_rows_moved(self) -> None:
        if version := self._rows.selected:
            heading = remark("Enter puts this version in the editor, with these changes:")
            diff, mask = Diff("", self._current, version.markdown), self.mesh.mask
            self._sheet.prepare(lambda: [heading, *diff_lines(diff, mask)])

    def on_rows_chosen(self) -> None:
        self.close(self._rows.selected)

    def _draw(self, version: Version, width: int) -> Content:
        start = self.line(version.markdown or "deleted", "$text-muted")
        return Content.assemble(f"{clock(version.at)}  ", self.line(version.author, limit=30), "  ", start)
