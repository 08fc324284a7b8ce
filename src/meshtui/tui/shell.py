"""What a widget may ask of the app. The app imports its widgets, so they know it only by this protocol."""

from typing import Protocol

from textual.binding import Binding

from meshtui.mesh import Mesh
from meshtui.tui.requests import TabRequest


class Shell(Protocol):
    mesh: Mesh
    current_tab: str
    waiting: int
    """How many proposals wait for a decision."""

    async def show_tab(self, name: str) -> object: ...

    async def send(self, request: TabRequest) -> None: ...

    def copy(self, text: str) -> None: ...

    def save(self, text: str, suggested_name: str) -> None: ...

    def ask_consent(self, server_id: str | None = None) -> None: ...

    def keys_for(self, binding: Binding) -> str: ...
