"""The question before servers start with launch settings that the person has not accepted."""

import tomli_w
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Button, Static

from meshtui.text import count
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.text_view import TextView
from meshtui.workspace.config.settings import ServerConfig


class Consent(Dialog[bool]):
    """This may open while the person is typing, so no letter accepts, and the Start button has no focus."""

    BINDINGS = [Binding("ctrl+s", "accept", "Start", id="consent.accept")]
    AUTO_FOCUS = "TextView"

    def __init__(self, servers: dict[str, ServerConfig]) -> None:
        super().__init__(f"Start {count(len(servers), 'server')}?", wide=True)
        self._servers = servers

    def compose_body(self) -> ComposeResult:
        yield Static(
            "These settings are new or have changed. They run programs, or send your variables to these addresses."
        )
        yield TextView(whole=True)
        yield Buttons(
            Button("Start", "primary", id="accept", compact=True), Button("Not now", id="cancel", compact=True)
        )

    def on_mount(self) -> None:
        settings = {key: config.launch_settings for key, config in self._servers.items()}
        self.query_one(TextView).show(tomli_w.dumps({"servers": settings}).strip(), "toml")

    def action_accept(self) -> None:
        self.close(True)
