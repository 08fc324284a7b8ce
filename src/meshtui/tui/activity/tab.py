"""The Activity tab: what people and agents have run, and the audit log."""

from contextlib import suppress

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical

from meshtui.errors import UnknownNameError
from meshtui.events import ConfigChanged, ProposalsChanged, RunChanged, StoreChanged
from meshtui.runs.records import RunRecord
from meshtui.tui.activity.details import RunCalls, RunCode, RunResult
from meshtui.tui.activity.lists import AuditLog, Runs
from meshtui.tui.connected import stylesheet
from meshtui.tui.requests import OpenCode
from meshtui.tui.review.undo import UndoDialog
from meshtui.tui.tab import Tab
from meshtui.tui.widgets.dialogs import Confirm
from meshtui.tui.widgets.rows import Rows


class ActivityTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("o", "open", "Open code", id="activity.open", tooltip="Open the run's snippet in the editor"),
        Binding("x", "cancel", "Cancel run", id="activity.cancel", tooltip="Cancel the run, in whichever process"),
        Binding("u", "undo", "Undo", id="activity.undo", tooltip="Put back what the run's writes replaced"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.runs, self.audit = Runs(), AuditLog()
        self.code, self.calls, self.result = RunCode(), RunCalls(), RunResult()
        self.record: RunRecord | None = None
        self._is_auditing = False

    def compose(self) -> ComposeResult:
        yield self.runs
        yield Vertical(self.code, self.calls, self.result, id="activity-details")
        yield self.audit

    def on_mount(self) -> None:
        self.refresh_on(self._follow, RunChanged, StoreChanged, ProposalsChanged, ConfigChanged, every=0.2)
        self.set_interval(1, self._tick)

    def enter(self) -> None:
        self._follow()
        super().enter()

    def on_rows_moved(self, event: Rows.Moved) -> None:
        self._is_auditing = event.rows is self.audit.rows
        self._display()

    def on_input_changed(self) -> None:
        self._is_auditing = self.audit.has_focus_within
        self._display()

    def on_rows_chosen(self) -> None:
        self.result.enter()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "cancel":
            return self.record is not None and self.record.ended_at is None
        if action == "undo":
            return self.record is not None and self.record.agent is not None and bool(self.record.writes)
        return action != "open" or self.record is not None

    def action_open(self) -> None:
        if record := self.record:
            self.app.call_later(self.workbench.send, OpenCode(record.request.code, record.id))

    def action_undo(self) -> None:
        if self.record:
            self.app.push_screen(UndoDialog(self.record.id))

    def action_cancel(self) -> None:
        async def cancel(record: RunRecord) -> None:
            whose = f"{record.agent}'s" if record.agent else "your"
            text = f"This stops {whose} run {record.id} and withdraws its proposals. Writes that it has done stay done."
            if await self.app.push_screen_wait(Confirm("Stop the run?", text, "Stop it")):
                self.mesh.history.cancel(record.id)
                self._follow()

        if record := self.record:
            self.attempt(lambda: cancel(record))

    def _follow(self) -> None:
        if not self.display:
            return
        was_on_newest = self.runs.rows.index == 0
        self.runs.reload()
        self.audit.reload()
        is_reading = self.query_one("#activity-details").has_focus_within
        if was_on_newest and self.runs.rows.index and not is_reading:
            self.runs.rows.show(self.runs.rows.items, select=self.runs.rows.items[0].id)
        self._display()

    def _tick(self) -> None:
        if self.display:
            self.runs.rows.refresh()
            self.audit.rows.refresh()
            if self.record and self.record.ended_at is None:
                self._display()

    def _display(self) -> None:
        entry, run = self.audit.rows.selected if self._is_auditing else None, self.runs.rows.selected
        run_id = entry.run_id if entry else run.id if run else None
        previous, self.record = self.record, None
        # A run that has ended changes no more, unless it is still to be erased for having read a secret.
        if previous and previous.id == run_id and previous.ended_at and not previous.secret:
            self.record = previous
        elif run_id:
            with suppress(UnknownNameError):
                self.record = self.mesh.history.record(run_id)
        self.code.show(self.record)
        self.calls.show(self.record)
        self.result.show_entry(entry) if entry else self.result.show(self.record)
        self.refresh_bindings()
