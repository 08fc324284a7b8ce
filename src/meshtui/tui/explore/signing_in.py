"""Signing in to a server, and out of it."""

import asyncio
import importlib

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.errors import MeshError
from meshtui.servers.connection import Connection
from meshtui.tui.connected import Connected
from meshtui.tui.forms.links import open_link
from meshtui.tui.widgets.dialogs import Buttons, Dialog


class SignIn(Dialog[None]):
    """Closing it stops the sign-in."""

    BINDINGS = [Binding("y", "copy", "Copy the link", id="sign_in.copy")]

    def __init__(self, connection: Connection) -> None:
        super().__init__(f"Sign in to {connection.id}")
        self.url = ""
        self._connection = connection
        self._text = Static(Content("◌ Asking the server who signs you in…"))

    def compose_body(self) -> ComposeResult:
        yield self._text
        yield Buttons(Button("Copy the link", id="copy", compact=True), Button("Cancel", id="cancel", compact=True))

    def on_mount(self) -> None:
        self.attempt(self._sign_in)

    def action_copy(self) -> None:
        if self.url:
            self.workbench.copy(self.url)

    async def _sign_in(self) -> None:
        await _load_sdk()
        from meshtui.servers.auth import signin

        try:
            await signin.sign_in(self._connection, self._show_link)
        except MeshError as error:
            self.url = ""
            self._text.update(self.literal(f"✗ {error}", "$text-error"))
        else:
            self._text.update(Content("✓ Signed in."))
            self.app.notify(f"Signed in to {self._connection.id}.")
            self.close()

    async def _show_link(self, url: str) -> None:
        self.url = url
        lead = (
            "Go on in your browser. If it did not open, use this link:"
            if open_link(url)
            else "Open this link in a browser:"
        )
        self._text.update(Content.assemble(f"{lead}\n\n", self.literal(url, "$text-accent"), "\n\n◌ Waiting for you…"))


async def sign_out(host: Connected, connection: Connection) -> None:
    await _load_sdk()
    from meshtui.servers.auth import signin

    had_tokens = await signin.sign_out(connection)
    host.app.notify(f"Signed out of {connection.id}." if had_tokens else f"You were not signed in to {connection.id}.")


async def _load_sdk() -> None:
    """Import the SDK on a thread. On the event loop, the import would freeze the screen for a second."""
    await asyncio.to_thread(importlib.import_module, "meshtui.servers.auth.signin")
