"""Calling a person who is looking elsewhere: the bell, a count in the terminal's title, and a desktop notice."""

import asyncio
import os
from typing import Any

from textual.app import App

from meshtui.offload import in_thread
from meshtui.tui.settings import Notices
from meshtui.tui.terminal import Terminal, TmuxClients


class Alerts:
    def __init__(self, app: App[Any], place: str) -> None:
        """`place` is the workspace's name."""
        self._app = app
        self._place = place
        self._terminal = Terminal.own()
        self._tmux = TmuxClients() if os.environ.get("TMUX") else None
        self._sending: set[asyncio.Task[None]] = set()
        self._is_closed = False

    def show(self, wanted: Notices, waiting: int, announcement: str | None = None) -> None:
        """Put the count in the title. With an announcement, also ring and send it to the desktop."""
        if self._is_closed:
            return
        if announcement and wanted.bell:
            self._write("\a")
        title = f"({waiting:,}) meshtui · {self._place}" if waiting and wanted.title else None
        self._send(title, announcement if wanted.desktop else None)

    async def close(self) -> None:
        """Put the title back."""
        self._is_closed = True
        self._send(None, None)
        await asyncio.gather(*self._sending)

    def _send(self, title: str | None, notice: str | None) -> None:
        text = self._terminal.retitle(title) + (self._terminal.desktop_notice(notice) if notice else "")
        if not text:
            return
        self._write(text)
        if (tmux := self._tmux) and not self._app.is_headless:
            task = asyncio.create_task(in_thread("tmux", lambda: tmux.show(title, notice)))
            self._sending.add(task)
            task.add_done_callback(self._sending.discard)

    def _write(self, text: str) -> None:
        # Textual has no public way to send a sequence of one's own between two of its frames.
        if driver := self._app._driver:
            driver.write(text)
