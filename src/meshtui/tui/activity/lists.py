"""Everyone's runs, and the audit log."""

import json
import time

from textual.binding import Binding
from textual.content import Content

from meshtui.runs.records import RUNS_KEPT, RunSummary, Status
from meshtui.text import count
from meshtui.trust.audit import RETENTION_DAYS, AuditEntry
from meshtui.tui.widgets.rows import ListPane, spread
from meshtui.tui.widgets.time_format import age, clock, duration

ENTRIES_SHOWN = 300
SIGNS: dict[Status, tuple[str, str]] = {
    "running": ("◌", "$text-primary"),
    "pending": ("‖", "$text-warning"),
    "completed": ("✓", "$text-success"),
    "failed": ("✗", "$text-error"),
    "cancelled": ("-", "$text-muted"),
}
_EVENT_COLOURS = {
    "applied": "$text-success",
    "proposed": "$text-warning",
    "unknown": "$text-warning",
    "failed": "$text-error",
    "refused": "$text-error",
    "rejected": "$text-error",
}
_ROOMY = 44


class Runs(ListPane[RunSummary]):
    TITLE = "Runs"
    HELP = (
        "Every snippet that a person or an agent has run in this workspace, from any process, newest first: "
        "◌ running, ‖ waiting for review, ✓ completed, ✗ failed, - cancelled. A run that has written says how often."
    )
    EMPTY = "Nothing has run yet. Run a snippet in Code, or connect an agent."
    FILTER_HINT = "Who, status or title"

    def __init__(self) -> None:
        super().__init__()
        self._writes: dict[str, int] = {}
        self._to_count: list[RunSummary] | None = None
        self._is_counting = False

    def key(self, item: RunSummary) -> str:
        return item.id

    def draw(self, item: RunSummary, width: int) -> Content:
        sign, colour = SIGNS[item.status]
        who = self.line(item.agent or "you", "$text-secondary" if item.agent else "$text-muted", 14)
        took = duration((item.ended_at or time.time()) - item.started_at) if width >= _ROOMY else ""
        right = Content.styled(f"{took} {age(item.started_at):>3}".strip(), "$text-muted")
        if writes := self._writes.get(item.id):
            words = count(writes, "write") if width >= _ROOMY else f"{writes:,} W"
            right = Content.assemble((words, "$text-warning"), " ", right)
        return spread(Content.assemble((f"{sign} ", colour), who, " ", self.line(item.title)), right, width)

    def reload(self) -> None:
        wanted, runs = self.filter.value.strip().lower(), self.mesh.history.recent(RUNS_KEPT)
        self.rows.show(
            [run for run in runs if wanted in f"{run.id} {run.agent or 'you'} {run.status} {run.title}".lower()]
        )
        going = sum(run.ended_at is None for run in runs)
        self.set_title(self.TITLE, f"{going} unfinished" if going else "")
        self._to_count = runs
        if not self._is_counting:
            self._is_counting = True
            self.attempt(self._count_writes)

    async def _count_writes(self) -> None:
        """One count at a time, and never cancelled, so that a busy agent cannot keep it from finishing."""
        try:
            while runs := self._to_count:
                self._to_count = None
                self._writes = await self.mesh.history.write_counts(runs)
                self.rows.refresh()
        finally:
            self._is_counting = False


class AuditLog(ListPane[AuditEntry]):
    TITLE = "Audit log"
    HELP = (
        "Who proposed, decided, sent or changed what, newest first. The filter searches the whole log, arguments "
        f"included. Entries are kept for {RETENTION_DAYS} days."
    )
    EMPTY = "Agents' writes, your decisions and changes of policy are logged here."
    FILTER_HINT = "Who, event, tool or argument"
    BINDINGS = [Binding("w", "export", "Export", id="audit.export", tooltip="Save the audit log as JSON Lines")]

    def key(self, item: AuditEntry) -> int:
        return item.number

    def draw(self, item: AuditEntry, width: int) -> Content:
        about = ".".join(filter(None, (item.server, item.tool)))
        when = f"{clock(item.at)} " if width >= _ROOMY else f"{age(item.at):>3} "
        event = self.line(item.event, _EVENT_COLOURS.get(item.event, "$text-primary"))
        return Content.assemble(
            (when, "$text-muted"),
            event,
            " ",
            self.line(about),
            " " if about else "",
            self.line(item.actor, "$text-muted"),
        )

    def reload(self) -> None:
        entries = self.mesh.audit.recent(ENTRIES_SHOWN, self.filter.value.strip())
        self.rows.show(entries, select=entries[0].number if entries and not self.rows.has_focus else None)
        self.set_title(self.TITLE, f"last {ENTRIES_SHOWN}" if len(entries) == ENTRIES_SHOWN else "")

    def action_export(self) -> None:
        entries = (self.mesh.mask.value(entry.to_json()) for entry in self.mesh.audit.entries())
        self.workbench.save("".join(f"{json.dumps(entry)}\n" for entry in entries), "audit.jsonl")
