"""Puts a server's questions to the person at the screen."""

from typing import TYPE_CHECKING

from meshtui.values import JsonObject

if TYPE_CHECKING:
    from meshtui.tui.app import Workbench


class ScreenPerson:
    def __init__(self, app: "Workbench") -> None:
        self._app = app

    async def elicit(self, server: str, request: JsonObject) -> JsonObject:
        return {"action": "decline"}

    async def sample(self, server: str, request: JsonObject) -> str | None:
        return None
