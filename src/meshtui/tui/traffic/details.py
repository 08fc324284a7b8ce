"""The two halves of the selected exchange."""

import json
from contextlib import suppress

from textual.app import ComposeResult
from textual.content import Content
from textual.widgets import Static

from meshtui.servers.traffic.log import StoredFrame
from meshtui.text import count
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.log_view import LogView, holds_stderr
from meshtui.tui.widgets.time_format import duration
from meshtui.values import Json, as_object, pretty

_TITLES = {
    "stderr": "stderr",
    "junk": "Not protocol: a server must log to stderr, not stdout",
    "http": "HTTP",
    "note": "meshtui's own remark",
}


def readable(frame: StoredFrame) -> str:
    if frame.kept == "nothing":
        return "Not kept: it belongs to a call with a secret, or came after its call had given up."
    message = frame.message
    if frame.kind != "http" or not isinstance(message, dict):
        return frame.text if message is None else pretty(message)
    sides = ((">", message.get("request"), "requestHeaders"), ("<", message.get("status"), "responseHeaders"))
    return "\n".join(
        f"{sign} {line}"
        for sign, first, headers in sides
        for line in (first, *(f"{name}: {value}" for name, value in as_object(message.get(headers)).items()))
    )


def comparable(answer: StoredFrame) -> str:
    """Lay an answer out for a small diff: drop its id, and expand the JSON and line breaks inside strings."""
    if not isinstance(message := answer.message, dict):
        return readable(answer)
    return pretty(_unfolded({key: value for key, value in message.items() if key not in ("id", "jsonrpc")}))


def _unfolded(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _unfolded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unfolded(item) for item in value]
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return {"JSON in text": json.loads(value)}
    return {"lines of text": value.split("\n")} if isinstance(value, str) and "\n" in value else value


class FramePane(Pane):
    is_unfolded = False

    def __init__(self) -> None:
        super().__init__()
        self.view = LogView()
        self._violations = Static(classes="violations")
        self._violations.display = False

    def compose(self) -> ComposeResult:
        yield self._violations
        yield self.view

    def _clear(self, title: str, text: str = "") -> None:
        self._violations.display = False
        self.view.put(text)
        self.set_title(title)

    def _put(self, frame: StoredFrame, title: str | Content, after: str = "") -> None:
        self._violations.display = bool(frame.violations)
        self._violations.update(self.literal("⚠ " + (frame.violations or "").replace("\n", "\n⚠ ")))
        self.view.put(
            f"{comparable(frame) if self.is_unfolded else readable(frame)}\n\n{after}".rstrip(),
            "json" if frame.text.startswith("{") else None,
            is_log=frame.kind == "stderr" or (frame.kind == "note" and holds_stderr(frame.text)),
        )
        if frame.kind == "stderr":
            # A traceback names its error in its last line.
            self.view.call_after_refresh(self.view.scroll_end, animate=False, x_axis=False)
        size = count(frame.size, "byte")
        cut = Content.styled(f"only the start of {size} was kept", "bold $text-warning")
        self.set_title(title, cut if frame.kept == "start" else f"unfolded · {size}" if self.is_unfolded else size)


class RequestPane(FramePane):
    TITLE = "Request"
    HELP = "The selected frame as it went over the wire, indented and with secrets masked, and the process that had it."

    def show(self, frames: list[StoredFrame]) -> None:
        if not frames:
            self._clear(self.TITLE)
            return
        first = frames[0]
        way = "to" if first.kind == "sent" else "from"
        title = _TITLES.get(first.kind) or f"{first.role.capitalize()} {way} {first.server}"
        if first.kind == "junk" and first.violations:
            title = "Not protocol"
        self._put(first, f"{title} · {first.source} {first.client or first.pid}")


class AnswerPane(FramePane):
    TITLE = "Answer"
    HELP = "The answer to the selected request. For a server over HTTP, the status and both sides' headers follow it."

    def show(self, frames: list[StoredFrame]) -> None:
        answer = next((frame for frame in frames[1:] if frame.role == "answer"), None)
        exchanges = [frame for frame in frames[1:] if frame.kind == "http"]
        http = "\n\n".join(map(readable, exchanges))
        status = f" · HTTP {as_object(exchanges[-1].message).get('status')}" if exchanges else ""
        if answer is None:
            expected = bool(frames) and frames[0].role == "request"
            self._clear(f"{self.TITLE}{status}", f"No answer has come.\n\n{http}".rstrip() if expected else "")
            return
        word = ("✗ Error", "$text-error") if answer.is_error else ("✓ Answer", "$text-success")
        if answer.violations:
            word = ("⚠ Breaks the protocol", "$text-error")
        elif answer.is_negotiation:
            word = ("– Not an error", "$text-muted")
        self._put(answer, Content.assemble(word, f" · {duration(answer.seconds or 0)}{status}"), http)
