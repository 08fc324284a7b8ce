"""The Try view: a form, the state of its request, the answer with a verdict on it, and the story of the call."""

import asyncio
import os
import time
from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.widgets import Button, Static
from textual.worker import Worker

from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError
from meshtui.mesh.calls import Story
from meshtui.servers.media import save_media
from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.explore.manual_call import ManualCall, schema_of
from meshtui.tui.explore.pictures import Picture
from meshtui.tui.explore.selection import Offering, identify
from meshtui.tui.explore.story_view import StoryView
from meshtui.tui.forms.form import SchemaForm
from meshtui.tui.save_test import save_test
from meshtui.tui.widgets.dialogs import Prompt
from meshtui.tui.widgets.log_view import LogView, holds_stderr
from meshtui.tui.widgets.time_format import duration, span
from meshtui.values import JsonObject

KEPT_ANSWERS = 20
_BAR_WIDTH = 12
_VERDICTS = 3
_SHORT_ANSWER = 1_000
_OUTCOMES = {
    "done": ("✓ done", "$text-success"),
    "breach": ("⚠ wrong type", "$text-warning"),
    "malformed": ("⚠ malformed", "$text-warning"),
    "failed": ("✗ failed", "$text-error"),
    "refused": ("✗ not sent", "$text-error"),
    "cancelled": ("- cancelled", "$text-warning"),
}


class TryView(Connected, Vertical):
    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self, send_key: Binding) -> None:
        super().__init__()
        self._send_key = send_key
        self.subject: Tool | Offering | None = None
        self.form: SchemaForm | None = None
        self._trials: dict[str, ManualCall] = {}
        self._workers: dict[str, Worker[None]] = {}
        self._send = Button("Call", "primary", id="send", compact=True)
        self._json = Button("JSON", id="json", compact=True)
        self._raw = Button("Raw", id="raw", compact=True)
        self._force = Button("Send anyway", id="force", compact=True)
        self._save = Button("Save", id="save", compact=True)
        self._status = Static(id="status")
        self._picture = Picture()
        self._verdict = Static(id="verdict")
        self._answer = LogView(id="answer")
        self._story = StoryView()
        self._prefers_raw = False

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(self._send, self._json, self._raw, self._force, self._save, self._status, id="controls")
        yield self._verdict
        yield self._picture
        yield self._answer
        yield self._story

    def on_mount(self) -> None:
        self._ticker = self.set_interval(0.1, self._show_status, pause=True)

    @property
    def trial(self) -> ManualCall | None:
        return self._trials.get(identify(self.subject))

    @property
    def is_busy(self) -> bool:
        return self.trial is not None and self.trial.outcome == "running"

    @property
    def has_raw(self) -> bool:
        return self.trial is not None and self.trial.raw is not None and not self.is_busy

    @property
    def may_force(self) -> bool:
        """Whether the last attempt was stopped by meshtui's own check of the arguments."""
        return isinstance(self.subject, Tool) and self.trial is not None and self.trial.outcome == "refused"

    async def show(self, subject: Tool | Offering) -> None:
        same = self.subject and identify(subject) == identify(self.subject)
        if same and self.subject and subject.definition == self.subject.definition:
            return

        async def complete(key: str, typed: str, others: JsonObject) -> list[str]:
            return await self.mesh.calls.resources(subject.server).complete(subject.definition, key, typed, others)

        had_focus = self.has_focus_within
        if self.form:
            await self.form.remove()
        self.subject = subject
        completer = None if isinstance(subject, Tool) else complete
        self.form = SchemaForm(schema_of(subject), draft_key=f"try {identify(subject)}", complete=completer)
        await self.mount(self.form, before=0)
        self._show_trial()
        if had_focus:
            self.enter()

    def enter(self) -> None:
        # The button never gets the focus here: the Enter that opened this view may repeat and send a write.
        if not (self.form and self.form.enter()):
            self._answer.focus()

    async def fill(self, arguments: JsonObject) -> None:
        """The last answer goes, since it was to other arguments. A call that still runs stays, to be cancelled."""
        if self.form:
            if not self.is_busy:
                self._trials.pop(identify(self.subject), None)
                self._show_trial()
            await self.form.load(arguments)
            self.enter()

    def send(self, *, unchecked: bool = False) -> None:
        subject, key = self.subject, identify(self.subject)
        if subject is None or self.form is None or self.is_busy:
            return
        self._trials.pop(key, None)
        ended = [name for name, trial in self._trials.items() if trial.outcome != "running"]
        for name in ended[:-KEPT_ANSWERS]:
            del self._trials[name]
        trial = self._trials[key] = ManualCall(Story(self.mesh.mask))

        def show_answer() -> None:
            self._workers.pop(key, None)
            if self.is_attached and trial is self.trial:
                self.call_later(self._show_trial)

        async def run() -> None:
            await trial.run(self.mesh, subject, arguments, show_answer, unchecked=unchecked)
            self._show_status()

        try:
            arguments = self.form.value(strict=not unchecked)
        except ArgumentError as error:
            trial.outcome, trial.text = "refused", str(error)
        else:
            self._workers[key] = self.attempt(run)
        self._show_trial()

    def cancel(self) -> None:
        if worker := self._workers.get(identify(self.subject)):
            worker.cancel()

    def toggle_json(self) -> None:
        async def toggle() -> None:
            if self.form:
                await self.form.toggle_json()
                self._show_status()

        self.attempt(toggle)

    def toggle_raw(self) -> None:
        """The choice holds for later answers too."""
        self._prefers_raw = not self._prefers_raw
        self._show_trial()

    def save_media(self) -> None:
        media = self.trial.media if self.trial else []

        async def save() -> None:
            root = self.mesh.workspace.root
            if folder := await self.app.push_screen_wait(Prompt("Save in the folder", str(root))):
                paths = [save_media(item, root / os.path.expanduser(folder)) for item in media]
                self.app.notify(f"Saved {', '.join(map(str, paths))}.")

        self.attempt(save)

    def save_test(self) -> None:
        async def save(server: str, exchange: tuple[str, JsonObject, JsonObject]) -> None:
            await save_test(self, await self.mesh.test_drafts.of_request(server, *exchange))

        if self.subject and self.trial and self.trial.exchange:
            self.attempt(partial(save, self.subject.server, self.trial.exchange), group="test")

    def on_schema_form_finished(self) -> None:
        if isinstance(self.subject, Tool) and self.mesh.tools.access(self.subject) != "read":
            key = self.workbench.keys_for(self._send_key)
            self.app.notify(f"Enter calls only reads. Press {key} to call this tool.")
        else:
            self.send()

    def on_button_pressed(self, event: Button.Pressed) -> None:
        actions: dict[str | None, Callable[[], None]] = {
            "send": self.cancel if self.is_busy else self.send,
            "json": self.toggle_json,
            "raw": self.toggle_raw,
            "force": lambda: self.send(unchecked=True),
            "save": self.save_media,
        }
        actions[event.button.id]()

    def _show_trial(self) -> None:
        trial = self.trial or ManualCall(Story(self.mesh.mask))
        is_over, shows_raw = trial.outcome != "running", self._prefers_raw and self.has_raw

        async def show_raw() -> None:
            self._answer.put(await asyncio.to_thread(trial.raw_text), "json")

        self.workers.cancel_group(self, "raw")
        if shows_raw:
            self.attempt(show_raw, group="raw")
        else:
            is_log = trial.outcome == "failed" and holds_stderr(trial.text)
            self._answer.put(trial.text if is_over else "", trial.language, is_log=is_log)
        # A short answer leaves its room to the story.
        is_short = not shows_raw and len(trial.text) < _SHORT_ANSWER
        self._answer.styles.max_height = trial.text.count("\n") + len(trial.text) // 30 + 2 if is_short else None
        self._picture.show(trial.media if is_over and not shows_raw else [])
        self._show_verdict(trial if is_over else None)
        if self._force.has_focus:
            self.enter()
        self._raw.display, self._force.display = self.has_raw, self.may_force
        self._raw.label = "Value" if shows_raw else "Raw"
        self._save.display = is_over and bool(trial.media)
        self._save.label = f"Save {trial.media[0].kind if len(trial.media) == 1 else 'files'}"
        self._show_status()
        self.refresh_bindings()

    def _show_verdict(self, trial: ManualCall | None) -> None:
        lines = []
        if trial and trial.violations:
            more = len(trial.violations) - _VERDICTS
            listed = " ".join(trial.violations[:_VERDICTS]) + (f" And {more} more." if more > 0 else "")
            lines.append(self.line(f"Official clients would reject this. {listed}", "$text-warning", 600))
        server = self.subject.server if self.subject else ""
        if trial and server in self.mesh.servers and (fatal := self.mesh.servers[server].fatal_violation):
            lines.append(self.line(f"Official clients would stop earlier, at {fatal}", "$text-warning", 300))
        if trial and trial.remark:
            lines.append(Content.styled(trial.remark, "$text-muted"))
        self._verdict.display = bool(lines)
        self._verdict.update(Content("\n").join(lines))

    def _show_status(self) -> None:
        trial, subject = self.trial, self.subject
        self._story.follow(trial.story if trial else None)
        verb = "Call" if isinstance(subject, Tool) else "Get" if subject and subject.kind == "prompt" else "Read"
        self._send.label = "Cancel" if self.is_busy else verb
        self._json.label = "Form" if self.form and self.form.shows_json else "JSON"
        self._json.display = isinstance(subject, Tool)
        self._ticker.resume() if self.is_busy else self._ticker.pause()
        if trial is None:
            is_write = isinstance(subject, Tool) and self.mesh.tools.kind(subject) == "write"
            status = Content.styled("A write: it runs at once." if is_write else "", "$text-warning")
        elif self.is_busy:
            status = self._progress(trial)
        else:
            took = "" if trial.outcome == "refused" else f"  {duration(trial.seconds or 0)}"
            status = Content.assemble(_OUTCOMES[trial.outcome], (took, "$text-muted"))
        self._status.update(status, layout=False)

    def _progress(self, trial: ManualCall) -> Content:
        elapsed, progress = time.monotonic() - trial.started, trial.progress
        if progress and progress.total:
            share = min(1.0, max(0.0, progress.done / progress.total))
            start, length, amount = 0, round(share * _BAR_WIDTH), f" {share:.0%}"
        else:
            start, length, amount = int(elapsed * 10) % (_BAR_WIDTH - 2), 3, f" {progress.done:g}" if progress else ""
        return Content.assemble(
            ("─" * start, "$text-disabled"),
            ("━" * length, "$text-primary"),
            ("─" * (_BAR_WIDTH - start - length), "$text-disabled"),
            f"{amount} {span(elapsed)} ",
            self.line(progress.message if progress else "", "$text-muted"),
        )
