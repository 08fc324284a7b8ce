"""The Ask tab."""

from contextlib import suppress

from textual.app import ComposeResult
from textual.binding import Binding
from textual.worker import Worker, WorkerError

from meshtui.assistant import settings
from meshtui.assistant.conversation import Conversation
from meshtui.assistant.errors import ModelError
from meshtui.assistant.settings import PROVIDERS, Endpoint
from meshtui.assistant.transcript import Entry
from meshtui.assistant.wording import tokens_of
from meshtui.errors import UsageError
from meshtui.events import ConfigChanged
from meshtui.tui.ask.panes import ConversationPane, QuestionPane
from meshtui.tui.ask.setup import ModelSetup
from meshtui.tui.connected import stylesheet
from meshtui.tui.requests import OpenCode
from meshtui.tui.tab import Tab
from meshtui.tui.widgets.dialogs import Confirm

REDRAW_SECONDS = 0.05
_PURPOSE = "See whether a model can use your tools. It works as an agent does, so its writes wait in Review.\n\n"


class AskTab(Tab):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS = [
        Binding("ctrl+r,f5,ctrl+j,ctrl+enter", "send", "Ask", id="ask.send", tooltip="Ask, or go on", show=False),
        Binding("escape", "stop", "Stop", id="ask.stop", tooltip="Stop the model"),
        Binding("ctrl+t", "set_up", "Model", id="ask.set_up", tooltip="Set up the model"),
        Binding("ctrl+n", "reset", "New", id="ask.reset", tooltip="Start a new conversation"),
        Binding("ctrl+g", "open", "Open snippet", id="ask.open", tooltip="Open the selected or last snippet in Code"),
    ]

    _worker: Worker[None] | None = None
    _is_asking = False
    _is_redraw_due = False

    def compose(self) -> ComposeResult:
        file = self.mesh.workspace.state_folder / "conversation.json"
        self.conversation = Conversation(self.mesh, on_change=self._entry_changed, file=file)
        self._changed: set[Entry] = set()
        self._entries, self._question = ConversationPane(), QuestionPane()
        yield self._entries
        yield self._question

    def on_mount(self) -> None:
        self.refresh_on(self._redraw, ConfigChanged)
        self.call_after_refresh(self._redraw)
        self._follow_again()

    def enter(self) -> None:
        self._question.enter()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return self._is_asking if action == "stop" else True

    def on_question_pane_submitted(self) -> None:
        self.action_send()

    def action_send(self) -> None:
        if self._is_asking:
            self.app.notify("The model is still answering. Wait for it, or stop it with escape.")
        elif self._question.editor.text.strip() or self.conversation.transcript.is_unanswered:
            self._is_asking = True
            self._worker = self.attempt(self._ask, group="ask")

    async def action_stop(self) -> None:
        await self._stop()
        self._follow_again()

    def action_set_up(self) -> None:
        self.app.push_screen(ModelSetup())

    def action_reset(self) -> None:
        async def reset() -> None:
            waiting = (
                " Its writes that wait in Review are withdrawn." if self.conversation.transcript.unfinished else ""
            )
            if await self.app.push_screen_wait(Confirm("New conversation", f"Forget this one?{waiting}", "Forget")):
                await self._stop()
                self.conversation.reset()
                self._redraw()
                self.enter()

        if self.conversation.transcript.entries:
            self.attempt(reset)

    async def action_open(self) -> None:
        entries = [self._entries.selected, *reversed(self.conversation.transcript.entries)]
        if code := next((entry.code for entry in entries if entry and entry.code), None):
            await self.workbench.send(OpenCode(code, "ask"))
        else:
            self.app.notify("The model has not written a snippet yet.")

    async def _stop(self) -> None:
        if self._worker:
            self._worker.cancel()
            with suppress(WorkerError):
                await self._worker.wait()
        self._set_asking(False)

    async def _ask(self) -> None:
        try:
            config = self.mesh.config.current.assistant
            is_ready = bool(config.provider and config.model) or not settings.is_installed()
            if is_ready or (await self.app.push_screen_wait(ModelSetup())) is True:
                await self._take_turn(self._question.editor.text.strip())
        finally:
            self._set_asking(False)
            self.call_later(self._follow_again)

    def _follow_again(self) -> None:
        if not self._is_asking:
            self._worker = self.attempt(self._follow_runs, group="ask")

    async def _follow_runs(self) -> None:
        while self.conversation.transcript.unfinished:
            await self.conversation.wait_for_a_run()
            try:
                await self._take_turn(None)
            finally:
                self._set_asking(False)

    async def _take_turn(self, question: str | None) -> None:
        self._set_asking(True)
        endpoint = await self._endpoint()
        # The conversation shows a failure of the model, so it needs no notice.
        with suppress(ModelError):
            await (self.conversation.go_on(endpoint) if question is None else self.conversation.ask(endpoint, question))

    async def _endpoint(self) -> Endpoint:
        endpoint, config = settings.resolve(self.mesh), self.mesh.config.current.assistant
        if not settings.is_accepted(self.mesh, config):
            key = f", with the value of {endpoint.key_reference} as its key" if endpoint.key_reference else ""
            text = f"The config sends your questions and tools' results to {config.url or endpoint.url}{key}."
            if not await self.app.push_screen_wait(Confirm("Use this model?", text, "Use it")):
                raise UsageError("Nothing was sent. Press ctrl+t to choose another model.")
            settings.accept(self.mesh, config)
        return endpoint

    def _set_asking(self, is_asking: bool) -> None:
        self._is_asking = is_asking
        self._redraw_soon()

    def _entry_changed(self, entry: Entry) -> None:
        editor = self._question.editor
        # The editor is cleared only now, so that a question which could not be sent is still there.
        if entry.kind == "question" and self.mesh.mask(editor.text.strip()) == entry.text:
            editor.clear()
            editor.mark_saved()
        self._changed.add(entry)
        self._redraw_soon()

    def _redraw_soon(self) -> None:
        if not self._is_redraw_due and self.is_running:
            self._is_redraw_due = True
            self.set_timer(REDRAW_SECONDS, self._redraw)

    def _redraw(self) -> None:
        transcript, config = self.conversation.transcript, self.mesh.config.current.assistant
        changed, self._changed, self._is_redraw_due = self._changed, set(), False
        self._entries.show(transcript.entries, changed, _PURPOSE + self._next_step())
        model = f" with {config.model} ({PROVIDERS[config.provider].title})" if config.provider and config.model else ""
        self._entries.set_title(f"Conversation{model}", tokens_of(transcript) if transcript.tokens else "")
        self._question.set_title("Question", self._standing())
        self.refresh_bindings()

    def _next_step(self) -> str:
        if not settings.is_installed():
            return settings.how_to_install()
        if not (self.mesh.config.current.assistant.provider and self.mesh.config.current.assistant.model):
            return "Press ctrl+t to set up a model: Ollama, Gemini, Anthropic or any OpenAI-compatible URL."
        return "Type a question below, and press enter."

    def _standing(self) -> str:
        if self._is_asking:
            return "… working; escape stops it"
        if self.conversation.transcript.unfinished:
            return "◌ waiting for a run; decide its writes in Review"
        return "enter goes on" if self.conversation.transcript.is_unanswered else ""
