"""The form that chooses a model."""

from textual.app import ComposeResult
from textual.containers import HorizontalGroup
from textual.widgets import Button, Input, Label, Select, Static

from meshtui.assistant import settings
from meshtui.assistant.settings import PROVIDERS
from meshtui.errors import MeshError
from meshtui.text import visible
from meshtui.tui.connected import stylesheet
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.line_input import LineInput
from meshtui.workspace.config.variables import REFERENCE


class ModelSetup(Dialog[bool]):
    DEFAULT_CSS = stylesheet(__file__)

    def __init__(self) -> None:
        super().__init__("Set up the model")

    def compose_body(self) -> ComposeResult:
        config = self.mesh.config.current.assistant
        providers = [(provider.title, name) for name, provider in PROVIDERS.items()]
        reference = REFERENCE.fullmatch(config.api_key or "")
        fields = {
            "Provider": Select(providers, value=config.provider or "ollama", allow_blank=False, compact=True),
            "Model": LineInput(visible(config.model or ""), "as the provider spells it", id="model", compact=True),
            "URL": LineInput(visible(config.url or ""), id="url", compact=True),
            "Key variable": LineInput(reference["name"] if reference else "", id="key", compact=True),
        }
        for label, field in fields.items():
            yield HorizontalGroup(Label(label), field, classes="field")
        yield Static("The key stays in your environment. Only the variable's name is saved.", id="remark")
        yield Buttons(Button("Save", "primary", id="save", compact=True), Button("Cancel", id="cancel", compact=True))

    def on_select_changed(self) -> None:
        self._show_defaults()

    def on_input_changed(self) -> None:
        self._show_defaults()

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        model, url, key = (field.value for field in self.query(Input))
        try:
            settings.save(self.mesh, str(self.query_one(Select).value), model, url, key)
        except MeshError as error:
            self.query_one("#remark", Static).update(self.literal(str(error), "$text-error"))
        else:
            self.close(True)

    def _show_defaults(self) -> None:
        provider = PROVIDERS[str(self.query_one(Select).value)]
        url, key = self.query_one("#url", Input), self.query_one("#key", Input)
        url.placeholder = provider.url
        key.placeholder = (not url.value and provider.key_variable) or "none"
