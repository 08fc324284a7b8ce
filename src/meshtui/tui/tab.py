"""The two containers that every screen is made of: a tab, and the panes in it."""

import importlib
from typing import ClassVar

from textual.binding import Binding
from textual.containers import Container, Vertical
from textual.content import Content
from textual.widget import Widget

from meshtui.tui.connected import Connected
from meshtui.tui.requests import TabRequest

TAB_NAMES = ("explore", "code", "review", "notes", "traffic", "activity", "ask")
SAVE_TEST = Binding(
    "ctrl+right_square_bracket,shift+f6",
    "save_test",
    "Save test",
    id="tests.save",
    key_display="^]",
    tooltip="Save the answer as a test",
)
"""One key for Try, Code and Traffic."""


class Pane(Connected, Vertical):
    """A titled box that can be jumped to and maximised. Its BINDINGS are its actions, in the palette and in help."""

    ALLOW_MAXIMIZE = True
    TITLE: ClassVar[str] = ""
    HELP: ClassVar[str] = ""
    """What f1 says about it, as plain text."""

    def on_mount(self) -> None:
        if not self.border_title:
            self.set_title(self.TITLE)

    def set_title(self, title: str | Content, subtitle: str | Content = "") -> None:
        self.border_title = self.line(title) if isinstance(title, str) else title
        self.border_subtitle = self.line(subtitle) if isinstance(subtitle, str) else subtitle

    def enter(self) -> None:
        """Take the focus. A pane that folds away in a small terminal shows itself here."""
        focus_first(self)


class Tab(Connected, Container):
    """A tab is mounted when first needed, and must read the current state then. `NAME/tab.py` holds `NameTab`."""

    _last_focus: Widget | None = None

    def enter(self) -> None:
        """Take the focus. The app calls this each time that it shows the tab."""
        if self._last_focus and self._last_focus in self.screen.focus_chain:
            self._last_focus.focus()
        elif panes := [pane for pane in self.query(Pane) if pane.display]:
            panes[0].enter()

    def leave(self) -> None:
        if self.screen.focused and self in self.screen.focused.ancestors:
            self._last_focus = self.screen.focused

    async def receive(self, request: TabRequest) -> None:
        """Act on another tab's request. The tab has been shown."""


def tab_class(name: str) -> type[Tab]:
    found: type[Tab] = getattr(importlib.import_module(f"meshtui.tui.{name}.tab"), f"{name.capitalize()}Tab")
    return found


def focus_first(container: Widget) -> None:
    for widget in container.screen.focus_chain:
        if container in widget.ancestors_with_self:
            widget.focus()
            return
