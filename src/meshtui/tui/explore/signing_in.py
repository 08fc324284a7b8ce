"""Signing in to a server, and out of it."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.errors import MeshError
from meshtui.mesh.servers import ServerHandle
from meshtui.network.links import open_link
from meshtui.tui.connected import Connected
from meshtui.tui.widgets.dialogs import Buttons, Dialog


class SignIn(Dialog[None]):
    """Closing it stops the sign-in."""

    BINDINGS = [Binding("y", "copy", "Copy the link", id="sign_in.copy")]

    def __init__(self, server: ServerHandle) -> None:
        super().__init__(f"Sign in to {server.id}")
        self.url = ""
        self._server = server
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
        try:
            await self._server.sign_in(self._show_link)
        except MeshError as error:
            self.url = ""
            self._text.update(self.literal(f"✗ {error}", "$text-error"))
        else:
            self._text.update(Content("✓ Signed in."))
            self.app.notify(f"Signed in to {self._server.id}.")
            self.close()

    async def _show_link(self, url: str) -> None:
        self.url = url
        lead = (
            "Go on in your browser. If it did not open, use this link:"
            if open_link(url)
            else "Open this link in a browser:"
        )
        self._text.update(Content.assemble(f"{lead}\n\n", self.literal(url, "$text-accent"), "\n\n◌ Waiting for you…"))


async def sign_out(host: Connected, server: ServerHandle) -> None:
    had_tokens = await server.sign_out()
    host.app.notify(f"Signed out of {server.id}." if had_tokens else f"You were not signed in to {server.id}.")
