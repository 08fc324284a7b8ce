"""Puts a server's questions to the person at the screen."""

import asyncio
from typing import Any

from textual.app import App

from meshtui.values import Json, JsonObject


class ScreenPerson:
    """Asks one question at a time. A question closes when its server stops waiting for the answer."""

    def __init__(self, app: App[Any]) -> None:
        self._app = app
        self._turn = asyncio.Lock()

    async def elicit(self, server: str, request: JsonObject) -> JsonObject:
        return await self._ask(server, request, "url" if request.get("mode") == "url" else "form") or {
            "action": "cancel"
        }

    async def sample(self, server: str, request: JsonObject) -> str | None:
        text: str | None = await self._ask(server, request, "sampling")
        return text

    async def _ask(self, server: str, request: JsonObject, kind: str) -> Json:
        from meshtui.tui.forms.elicitation import QUESTIONS

        async with self._turn:
            answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
            self._app.call_later(
                lambda: answer.done() or self._app.push_screen(QUESTIONS[kind](server, request, answer))
            )
            return await answer
