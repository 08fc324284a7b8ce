"""The dialogs for a server's questions: a form, a link to open, or text in place of a model's."""

import asyncio
import time

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.catalog.schema import Schema
from meshtui.catalog.validation import find_faults
from meshtui.errors import ArgumentError
from meshtui.network.links import host_of, open_link
from meshtui.text import clip
from meshtui.tui.connected import stylesheet
from meshtui.tui.forms.form import SchemaForm
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.text_editor import TextEditor
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, digest

QUIET_SECONDS = 0.7
"""A question may open under someone's typing, so it takes no key or click until they have paused this long."""
MAX_CHARACTERS = 30_000


class Question(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("ctrl+s", "accept", "Send", id="question.accept"),
        Binding("ctrl+g", "decline", "Decline", id="question.decline"),
    ]
    WANTS = "asks for input"
    VERB = "Send"
    DECLINED: Json = {"action": "decline"}

    def __init__(self, server: str, request: JsonObject, answer: asyncio.Future[Json]) -> None:
        super().__init__(f"{server} {self.WANTS}")
        self.server = server
        self.request = request
        self.is_armed = False
        self._answer = answer
        self._last_key = time.monotonic()
        self._fault = Static(id="fault")

    def compose_body(self) -> ComposeResult:
        yield VerticalScroll(Static(self.message()), id="message")
        yield from self.compose_fields()
        yield self._fault
        yield Buttons(
            Button(self.VERB, "primary", id="accept", compact=True), Button("Decline", id="decline", compact=True)
        )

    def message(self) -> Content:
        return self._quote(as_text(self.request.get("message")))

    def compose_fields(self) -> ComposeResult:
        yield from ()

    def reply(self) -> Json:
        """Raises ArgumentError where what was typed cannot be sent."""
        raise NotImplementedError

    def enter(self) -> None:
        self.query_one("#message").focus()

    def on_mount(self) -> None:
        self.query_one("#dialog").disabled = True
        self.set_interval(0.05, self._watch)

    def on_unmount(self) -> None:
        if not self._answer.done():
            self._answer.set_result(None)

    def on_key(self, event: events.Key) -> None:
        if not self.is_armed:
            self._last_key = time.monotonic()
            event.stop()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self.is_armed

    def action_accept(self) -> None:
        try:
            if not self._answer.done():
                self._give(self.reply())
        except ArgumentError as error:
            self._fault.update(self.literal(f"✗ {error}", "$text-error"))

    def action_decline(self) -> None:
        self._give(self.DECLINED)

    def _give(self, reply: Json) -> None:
        if not self._answer.done():
            self._answer.set_result(reply)
        self.close()

    def _watch(self) -> None:
        if not self.is_active:
            return
        if self._answer.cancelled():
            self.app.notify(f"{self.server} no longer waits for an answer.", severity="warning")
            self.close()
        elif not self.is_armed and time.monotonic() - self._last_key >= QUIET_SECONDS:
            self.is_armed, self.query_one("#dialog").disabled = True, False
            self.enter()
            self.refresh_bindings()

    def _quote(self, text: str, style: str = "") -> Content:
        return self.literal(clip(self.mesh.mask(text), MAX_CHARACTERS), style)


class FormQuestion(Question):
    def compose_fields(self) -> ComposeResult:
        schema = Schema(as_object(self.request.get("requestedSchema")))
        flat = {item.key: schema.flatten(item.schema) for item in schema.properties(schema.root)}
        # Unlike a tool, a server that asks expects its defaults back.
        yield SchemaForm(schema, initial={key: node["default"] for key, node in flat.items() if "default" in node})

    def enter(self) -> None:
        if not self.query_one(SchemaForm).enter():
            super().enter()

    def reply(self) -> Json:
        form = self.query_one(SchemaForm)
        content = form.value()
        if faults := find_faults(form.root.schema, content):
            raise ArgumentError(f"{'; '.join(faults)}.")
        return {"action": "accept", "content": content}


class LinkQuestion(Question):
    WANTS = "asks you to open a link"
    VERB = "Open"
    BINDINGS = [
        Binding("ctrl+s", "accept", "Open", id="question.accept"),
        Binding("y", "copy", "Copy the link", id="question.copy"),
    ]

    @property
    def url(self) -> str:
        return as_text(self.request.get("url"))

    def message(self) -> Content:
        host = host_of(self.url)
        where = (
            self.line(f"It leads to {host}", "bold") if host else Content.styled("It is no web link.", "$text-error")
        )
        return Content("\n\n").join([super().message(), self._quote(self.url, "$text-accent"), where])

    def action_copy(self) -> None:
        self.workbench.copy(self.url)

    def reply(self) -> Json:
        if host_of(self.url) is None:
            raise ArgumentError("Only http and https links are opened.")
        if not open_link(self.url):
            self.action_copy()
            self.app.notify(f"There is no browser here. Open {self.url}", timeout=30)
        return {"action": "accept"}


class SamplingQuestion(Question):
    WANTS = "asks for a model's answer"
    DECLINED = None

    def message(self) -> Content:
        turns = [("system", as_text(self.request.get("systemPrompt")))]
        for message in map(as_object, as_list(self.request.get("messages"))):
            blocks = map(as_object, as_list(message.get("content")) or [message.get("content")])
            text = "\n".join(as_text(block.get("text")) or f"({block.get('type')})" for block in blocks)
            turns.append((as_text(message.get("role")), text))
        return self._quote("\n\n".join(f"{role}: {text}" for role, text in turns if text))

    def compose_fields(self) -> ComposeResult:
        yield TextEditor(compact=True, placeholder="Answer in the model's place")

    def enter(self) -> None:
        editor = self.query_one(TextEditor)
        editor.open(f"sampling {self.server} {digest(self.request.get('messages'))}", "")
        editor.focus()

    def reply(self) -> Json:
        editor = self.query_one(TextEditor)
        if not editor.text.strip():
            raise ArgumentError("Write an answer, or decline.")
        editor.mark_saved()
        return editor.text


QUESTIONS: dict[str, type[Question]] = {"form": FormQuestion, "url": LinkQuestion, "sampling": SamplingQuestion}
