"""Sending a request again, and comparing two answers."""

import time

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.approvals.diffs import Diff
from meshtui.calls.resending import EditedRequest
from meshtui.errors import MeshError
from meshtui.servers.traffic.log import StoredFrame
from meshtui.tui.connected import stylesheet
from meshtui.tui.traffic.details import comparable
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.diff_lines import diff_lines, remark
from meshtui.tui.widgets.editable import check_editable, editable_json
from meshtui.tui.widgets.log_view import LogView, holds_stderr
from meshtui.tui.widgets.sheet import Sheet
from meshtui.tui.widgets.text_editor import TextEditor
from meshtui.tui.widgets.time_format import duration
from meshtui.values import digest, pretty


class Resend(Dialog[None]):
    """Stays open, so that one change after another can be tried. Closing it cancels a request that is under way."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [Binding("ctrl+r,f5,ctrl+j,ctrl+enter", "send", "Send", id="traffic.send")]

    def __init__(self, frame: StoredFrame) -> None:
        """Raises UsageError if the frame cannot be sent again."""
        super().__init__(f"Send to {frame.server}, as you and unchecked", wide=True)
        self._server = frame.server
        self._original = editable_json(EditedRequest.of(frame).to_json())
        check_editable(self._original, "Use `meshtui call` with --args-file.")
        self._draft_key = f"resend {digest([frame.server, frame.number, self._original])}"
        self._editor = TextEditor(language="json")
        self._status = Static(Content.styled("Nothing has been sent yet.", "$text-muted"))
        self._answer = LogView()
        self._is_sending = False

    def compose_body(self) -> ComposeResult:
        yield self._editor
        yield self._status
        yield self._answer
        yield Buttons(Button("Send", "primary", id="send", compact=True), Button("Close", id="cancel", compact=True))

    def on_mount(self) -> None:
        self._editor.open(self._draft_key, self._original)

    def action_send(self) -> None:
        if not self._is_sending:
            self._is_sending = True
            self.attempt(self._send)

    async def _send(self) -> None:
        mesh, started = self.mesh, time.monotonic()

        self._status.update(Content.styled("◌ Waiting for the answer. Escape cancels.", "$text-primary"))
        try:
            request = EditedRequest.parse(self._editor.text)
            # What is typed in place of a mask is a secret, and must not stay behind in a draft.
            self._editor.mark_saved()
            result = await mesh.resend(self._server, request)
        except MeshError as error:
            self._status.update(Content.styled("✗ Failed", "bold $text-error"))
            self._answer.put(str(error), is_log=holds_stderr(str(error)))
        else:
            word = ("✗ Error", "bold $text-error") if result.get("isError") else ("✓ Answer", "bold $text-success")
            self._status.update(Content.assemble(word, f" · {duration(time.monotonic() - started)}"))
            self._answer.put(pretty(result), "json")
        finally:
            self._is_sending = False


class Comparison(Dialog[None]):
    def __init__(self, first: StoredFrame, second: StoredFrame) -> None:
        super().__init__("Two answers", wide=True)
        self._answers = first, second

    def compose_body(self) -> ComposeResult:
        yield Sheet()

    def on_mount(self) -> None:
        lines = []
        for sign, colour, answer in zip("-+", ("$text-error", "$text-success"), self._answers, strict=True):
            moment = time.strftime("%H:%M:%S", time.localtime(answer.at))
            part = "" if answer.kept == "whole" else " (not kept whole, so not compared whole)"
            about = f"{sign} {moment} {answer.server} {answer.method}, {duration(answer.seconds or 0)}{part}"
            lines.append(remark(self.line(about).plain, f"bold {colour}"))
        (before, after), mask = self._answers, self.mesh.mask
        self.query_one(Sheet).prepare(
            lambda: [*lines, remark(""), *diff_lines(Diff("", comparable(before), comparable(after)), mask)]
        )
