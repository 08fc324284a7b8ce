"""One run's code, calls and result, or one entry of the audit log."""

import time

from textual.app import ComposeResult
from textual.content import Content

from meshtui.runs.records import RunRecord
from meshtui.text import count
from meshtui.trust.audit import AuditEntry
from meshtui.tui.activity.lists import SIGNS
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.text_view import TextView
from meshtui.tui.widgets.time_format import clock, duration
from meshtui.tui.widgets.timeline import Timeline
from meshtui.values import pretty

_UNFINISHED = {"running": "Running…", "pending": "Held: a write waits in Review."}


class _TextPane(Pane):
    def __init__(self) -> None:
        super().__init__()
        self.view = TextView()
        self._shown: tuple[str, str] = ("", "")

    def compose(self) -> ComposeResult:
        yield self.view

    def _put(self, key: str, text: str, language: str | None, marked: int | None = None) -> None:
        if (key, text) != self._shown:
            same, self._shown = key == self._shown[0], (key, text)
            self.view.show(text, language, numbered=language == "python", marked=marked, keep_place=same)


class RunCode(_TextPane):
    TITLE = "Code"
    HELP = "The run's snippet, with secrets masked. ▶ marks the line that failed, or that waits for review."

    def show(self, record: RunRecord | None) -> None:
        if record is None:
            self.set_title(self.TITLE)
            self._put("", "", None)
            return
        held = next((call.line for call in record.calls if call.state == "held"), None)
        marked = record.error.line if record.error else held
        self._put(f"{record.id} {marked}", record.request.code.rstrip(), "python", marked)
        who = f"{record.agent or 'You'}{': ' if record.request.reason else ''}{record.request.reason}"
        self.set_title(who, f"{record.id} · {clock(record.started_at).strip()}")


class RunCalls(Pane):
    TITLE = "Calls"
    HELP = "The run's calls on one time axis, with the start of the selected call's arguments and result."

    def __init__(self) -> None:
        super().__init__()
        self.timeline = Timeline()

    def compose(self) -> ComposeResult:
        yield self.timeline

    def show(self, record: RunRecord | None) -> None:
        self.timeline.show(record.calls if record else ())
        self.set_class(not (record and record.calls), "-idle")
        if record is None:
            self.set_title(self.TITLE)
        else:
            part = f"{len(record.calls):,} were kept" if len(record.calls) < record.call_count else ""
            self.set_title(f"{count(record.call_count, 'call')}, {count(len(record.writes), 'write')} done", part)


class RunResult(_TextPane):
    TITLE = "Result"
    HELP = "The run's error, result and printed output. While the audit log is in use, its selected entry."

    def show(self, record: RunRecord | None) -> None:
        if record is None:
            self.set_title(self.TITLE)
            self._put("", "", None)
            return
        result = self.mesh.mask.value(record.result)
        parts = {
            "Error": str(record.error or ""),
            "Result": "" if result is None else result if isinstance(result, str) else pretty(result),
            "Output": record.output.rstrip(),
            "Warnings": "\n".join(record.warnings),
        }
        given = {name: text for name, text in parts.items() if text}
        if list(given) == ["Result"]:
            self._put(record.id, given["Result"], None if isinstance(result, str) else "json")
        else:
            text = "\n\n".join(f"── {name}\n{text}" for name, text in given.items())
            self._put(
                record.id, text or _UNFINISHED.get(record.status, "It gave no result, and printed nothing."), None
            )
        sign, colour = SIGNS[record.status]
        took = duration((record.ended_at or time.time()) - record.started_at)
        self.set_title(Content.assemble((f"{sign} {record.status}", colour), f" · {took}"))

    def show_entry(self, entry: AuditEntry) -> None:
        self.set_title(f"Audit entry {entry.number}")
        self._put(f"entry {entry.number}", pretty(entry.to_json()), "json")
