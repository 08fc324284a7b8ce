"""The pane that sums up the writes which ran without being asked."""

from collections.abc import Hashable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from meshtui.approvals.tally import Group, Tally
from meshtui.events import ProposalsChanged, RunChanged, StoreChanged
from meshtui.text import count
from meshtui.tui.connected import stylesheet
from meshtui.tui.review.unattended_writes import LOSSES, SIGNS, WritesDialog, effects_in_words, path_end
from meshtui.tui.review.undo import UndoDialog
from meshtui.tui.tab import Pane, Tab
from meshtui.tui.widgets.rows import Rows, spread

_FOLLOW_SECONDS = 0.3
_ROOMY = 70


class UnattendedPane(Pane):
    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Since you last looked"
    HELP = (
        "The writes that agents made without asking you, under an allow rule, a grant or audit mode, by tool and by "
        "folder or target. The gravest come first: ⚠ a large removal, − a deletion, ± an overwrite, ? no answer, "
        "• any other write, + something new, ↶ undone.\n\n"
        "They stay here, also after a restart, until you mark them as seen. Activity and the audit log keep them."
    )
    BINDINGS = [
        Binding("enter", "open", "Diffs", id="unattended.open", tooltip="Show these unattended writes", priority=True),
        Binding("u", "undo", "Undo", id="unattended.undo", tooltip="Undo the unattended writes on this line"),
        Binding("U", "undo_all", "Undo all", id="unattended.undo_all", tooltip="Undo all of the unattended writes"),
        Binding("c", "clear", "Mark seen", id="unattended.seen", tooltip="Mark the unattended writes as seen"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.rows = Rows[Group](_key, self._draw, "")
        self.summary = Tally()
        self.display, self.disabled = False, True
        self._is_stale = True
        self._is_reading = False

    def compose(self) -> ComposeResult:
        yield self.rows

    def on_mount(self) -> None:
        self.refresh_on(self._outdate, StoreChanged, RunChanged, ProposalsChanged)
        self.set_interval(_FOLLOW_SECONDS, self._follow)
        self._follow()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        event.stop()

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        event.stop()
        self.action_open()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return bool(self.summary.groups)

    def action_open(self) -> None:
        if group := self.rows.selected:
            self.app.push_screen(WritesDialog(group, self.mesh.mask(_heading(group))))

    def action_undo(self) -> None:
        if group := self.rows.selected:
            self.app.push_screen(UndoDialog(group.writes, self.mesh.mask(_heading(group))))

    def action_undo_all(self) -> None:
        writes = [write for group in self.summary.groups for write in group.writes]
        self.app.push_screen(UndoDialog(writes, count(len(writes), "unattended write")))

    def action_clear(self) -> None:
        async def clear(shown: Tally) -> None:
            await self.mesh.unattended.mark_seen(shown)
            self.app.notify(f"Marked {count(shown.total, 'write')} as seen. Activity still has their runs, and undo.")
            self._outdate()
            self._follow()

        shown = self.summary
        self.attempt(lambda: clear(shown))

    def _outdate(self) -> None:
        self._is_stale = True

    def _follow(self) -> None:
        async def read() -> None:
            try:
                self._show(await self.mesh.unattended.summary())
            finally:
                self._is_reading = False

        if self._is_stale and not self._is_reading and self.query_ancestor(Tab).display:
            self._is_stale, self._is_reading = False, True
            self.attempt(read)

    def _show(self, summary: Tally) -> None:
        if summary is self.summary:
            return
        had_focus, self.summary = self.has_focus_within, summary
        # Until the person comes into the pane, the gravest line stays in view.
        self.rows.show(summary.groups, select=_key(summary.groups[0]) if summary.groups and not had_focus else None)
        self.display, self.disabled = bool(summary.groups), not summary.groups
        self.query_ancestor(Tab).set_class(self.display, "-with-unattended")
        grave = [
            Content.styled(f"{SIGNS[effect][0]} {summary.effects[effect]:,}", SIGNS[effect][1])
            for effect in LOSSES
            if effect in summary.effects
        ]
        self.set_title(self.TITLE, Content(" ").join([Content(count(summary.total, "write")), *grave[:2]]))
        if had_focus and not self.display:
            self.screen.minimize()
            self.query_ancestor(Tab).query(Pane).first().enter()

    def _draw(self, group: Group, width: int) -> Content:
        sign, colour = SIGNS[group.writes[0].effect]
        is_roomy = width >= _ROOMY
        right = Content.assemble(
            (f"{effects_in_words(group.effects)}  " if is_roomy else "", "$text-muted"), f"{len(group.writes):,}"
        )
        room = width - right.cell_length - 4
        name, place = self.line(f"{group.server}.{group.tool}" if is_roomy else group.tool), self.line(group.place)
        name = name.truncate(max(room - place.cell_length, room // 2), ellipsis=True)
        if group.place.endswith("/"):
            place = path_end(place, room - name.cell_length)
        return spread(Content.assemble((f"{sign} ", colour), name, " ", place.stylize("$text-muted")), right, width)


def _key(group: Group) -> Hashable:
    return group.server, group.tool, group.place


def _heading(group: Group) -> str:
    return f"{group.server}.{group.tool} {group.place}".strip()
