"""The last run: its result, its output and its calls."""

import asyncio
import time
from functools import partial
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from meshtui.editor.results import Result, describe
from meshtui.runs.records import RunRecord
from meshtui.text import clip, count
from meshtui.tui.code.result_view import Form, PlainView, ResultView
from meshtui.tui.code.strip import Label, Strip
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.time_format import duration
from meshtui.tui.widgets.timeline import Timeline

Section = Literal["result", "output", "calls"]
_TAIL_LINES = 500
_TAIL_CHARACTERS = 30_000
_STATES = {
    "running": ("◌ running", "$text-primary"),
    "completed": ("✓ completed", "$text-success"),
    "failed": ("✗ failed", "$text-error"),
}


class RunPane(Pane):
    TITLE = "Result"
    HELP = (
        "The last run. Result is the snippet's last expression, Output is what it printed, and Calls is a timeline:"
        " bars that stand above each other ran at the same time.\n\n"
        "A list of records is a table; click a heading to sort by it. Enter shows a whole cell, or a whole text in"
        " the tree. A large value is shown in part, and is copied and saved whole."
    )
    BINDINGS = [
        Binding("v", "next_form", "View", id="result.view", tooltip="Show the result as a table, a tree or raw"),
        Binding("s", "sort", "Sort", id="result.sort", tooltip="Sort the table by the cursor's column"),
        Binding("y", "copy", "Copy", id="result.copy", tooltip="Copy the whole result or output"),
        Binding("w", "save", "Save", id="result.save", tooltip="Save the result as JSON or CSV, or the output"),
        Binding(
            "m", "save_media", "Save media", id="result.media", tooltip="Save the result's images, audio and blobs"
        ),
        Binding("r", "section('result')", "Result", id="result.result", tooltip="Show the result"),
        Binding("o", "section('output')", "Output", id="result.output", tooltip="Show the output"),
        Binding("c", "section('calls')", "Calls", id="result.calls", tooltip="Show the calls"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.record: RunRecord | None = None
        self.section: Section = "result"
        self.view = ResultView()
        self._output = PlainView(empty="Nothing was printed.")
        self._calls = Timeline()
        self._strip = Strip()
        self._remarks = Static(id="remarks")
        self._printed = -1
        self._is_pinned = False

    def compose(self) -> ComposeResult:
        yield from (self._strip, self._remarks, self.view, self._output, self._calls)

    def on_mount(self) -> None:
        self.view.say(
            Content.styled("Press ctrl+r to run the snippet. Its last expression appears here.", "$text-muted")
        )
        self._remarks.display = False
        self._ticker = self.set_interval(0.1, self.follow, pause=True)
        self._show("result")

    def enter(self) -> None:
        if self.parent:
            self.parent.remove_class("-api", "-tests")
        self._widget(self.section).focus()

    def begin(self, record: RunRecord) -> None:
        self.record, self._printed, self.view.media_beside = record, -1, []
        self._is_pinned = self._is_pinned and self.section != "result"
        self._ticker.resume()

    def follow(self) -> None:
        """Show a run's progress. A run that ends before the first tick skips this, so that nothing flickers."""
        if (record := self.record) and record.status == "running":
            if self._printed < 0:
                self._remarks.display = False
                self.view.say(Content.styled("Running. Escape cancels it.", "$text-muted"))
            self._draw(record, "output" if record.output else "calls" if record.calls else "result")

    async def finish(self, record: RunRecord) -> None:
        self._ticker.pause()
        if record.status != "completed":
            self.view.say(self._explain(record))
        elif record.result is None:
            self.view.say(Content.styled("No result: the snippet's last line has no value.", "$text-muted"))
        else:
            await self.view.show(await asyncio.to_thread(Result.of, record.result, self.mesh.mask))
        remarks = [self.literal(f"! {clip(warning, 400)}", "$text-warning") for warning in record.warnings[:20]]
        self.view.media_beside = record.media
        if media := self.view.media:
            more = f", and {len(media) - 1} more" if len(media) > 1 else ""
            remarks.insert(0, self.line(f"▣ {describe(media[0])}{more}. Press m here to save.", "$text-primary"))
        self._remarks.display = bool(remarks)
        self._remarks.update(Content("\n").join(remarks))
        # A section that was chosen for an earlier run stays, unless this run has nothing to show there.
        is_empty = not {"calls": record.calls, "output": record.output}.get(self.section, True)
        self._is_pinned = self._is_pinned and record.status != "failed" and not is_empty
        only_printed = record.status == "completed" and record.result is None and record.output
        self._draw(record, "output" if only_printed else "result")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        on_result = self.section == "result"
        return {
            "next_form": on_result and len(self.view.forms) > 1,
            "sort": on_result and self.view.form == "table",
            "save_media": bool(self.view.media),
            "copy": self.record is not None and self.section != "calls",
            "save": self.record is not None and self.section != "calls",
        }.get(action, True)

    def action_section(self, section: Section) -> None:
        self._is_pinned = True
        self._show(section)
        self.enter()

    async def action_next_form(self) -> None:
        forms = self.view.forms
        await self._choose_form(forms[(forms.index(self.view.form) + 1) % len(forms)])

    def action_sort(self) -> None:
        self.view.table.sort()

    async def action_copy(self) -> None:
        self.workbench.copy(await self.view.document() if self.section == "result" else self._whole_output())

    def action_save(self) -> None:
        if self.section == "result":
            self.attempt(self.view.save)
        else:
            self.workbench.save(self._whole_output(), "output.txt")

    def action_save_media(self) -> None:
        self.attempt(self.view.save_media)

    async def _choose_form(self, form: Form) -> None:
        await self.view.choose(form)
        self.action_section("result")

    def _whole_output(self) -> str:
        return self.mesh.mask(self.record.output) if self.record else ""

    def _explain(self, record: RunRecord) -> Content:
        parts = [Content.styled("Cancelled. The variables are as they were before it.", "$text-muted")]
        if error := record.error:
            parts = [Content.assemble((error.type, "bold $text-error"), ": ", self.literal(clip(error.message, 8_000)))]
            lines = record.request.code.split("\n")
            if error.line and error.line <= len(lines):
                parts.append(Content.assemble((f"▶ {error.line}  ", "$text-error"), self.line(lines[error.line - 1])))
                parts.append(Content.styled("ctrl+g goes to that line.", "$text-muted"))
        if writes := record.writes:
            names = ", ".join(dict.fromkeys(f"{call.server}.{call.tool}" for call in writes))
            verb = "was done, or may have been" if len(writes) == 1 else "were done, or may have been"
            parts.append(self.line(f"{count(len(writes), 'write')} {verb}: {names}. See Calls.", "$text-warning", 400))
        return Content("\n").join(parts)

    def _draw(self, record: RunRecord, liveliest: Section) -> None:
        if len(record.output) != self._printed:
            self._draw_output(record.output)
        self._show(self.section if self._is_pinned else liveliest)
        state = _STATES.get(record.status, (f"- {record.status}", "$text-warning"))
        facts = [duration((record.ended_at or time.time()) - record.started_at), self.view.size_in_words]
        self.border_title = Content.assemble(state, *(f" · {fact}" for fact in facts if fact))

    def _draw_output(self, output: str) -> None:
        view = self._output
        follows = self._printed < 0 or view.is_vertical_scroll_end
        self._printed = len(output)
        # Twice the shown length is masked before the final cut, so that no part of a secret is shown.
        masked = self.mesh.mask(output[-2 * _TAIL_CHARACTERS :])
        tail = "\n".join(masked[-_TAIL_CHARACTERS:].split("\n")[-_TAIL_LINES:])
        if tail == masked:
            view.show(tail.removesuffix("\n"), keep_place=True)
        else:
            notice = f"Showing the end of {count(len(output), 'character')}. Press w here to save all of it."
            view.show_content(Content.assemble(self.literal(tail.removesuffix("\n")), "\n", (notice, "$text-warning")))
        if follows:
            view.scroll_end(animate=False)

    def _widget(self, section: Section) -> Widget:
        return {"result": self.view.current, "output": self._output, "calls": self._calls}[section]

    def _show(self, section: Section) -> None:
        had_focus, changed, self.section = self.has_focus_within, section != self.section, section
        self.view.display, self._output.display = section == "result", section == "output"
        self._calls.display = section == "calls"
        record = self.record
        if record and section == "calls":
            self._calls.show(record.calls)
        if changed and section == "output":
            self._output.scroll_end(animate=False)
        if had_focus and changed:
            self.enter()
        lines = record.output.count("\n") + (record.output[-1:] not in ("", "\n")) if record else 0
        numbers: dict[Section, int] = {"result": 0, "output": lines, "calls": record.call_count if record else 0}
        forms = self.view.forms if section == "result" and len(self.view.forms) > 1 else []
        self._strip.show(
            [
                Label(
                    f"{name.capitalize()}{f' {n:,}' if n else ''}", partial(self.action_section, name), name == section
                )
                for name, n in numbers.items()
            ],
            [Label(form, partial(self._choose_form, form), form == self.view.form) for form in forms],
        )
        self.refresh_bindings()
