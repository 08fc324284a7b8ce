"""The first screen, in a folder that has no workspace."""

import asyncio
from pathlib import Path
from typing import Literal

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalGroup
from textual.content import Content
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from meshtui.text import count, one_line
from meshtui.tui.bars import KeyBar
from meshtui.tui.base import ThemedApp
from meshtui.tui.connected import stylesheet
from meshtui.tui.explore.importing import from_home
from meshtui.workspace.importing import Imported, read_found

Choice = Literal["import", "add", "connect", "demo"]

MAX_LISTED = 5
_CHOICES: dict[Choice, tuple[str, str, str]] = {
    "import": ("m", "Import servers", "from your other MCP clients"),
    "add": ("a", "Add a server", "by command line, URL or pasted JSON"),
    "connect": ("c", "Connect an agent", "such as Claude Code, Codex or Cursor"),
    "demo": ("d", "Open the demo", "two sample servers; nothing is saved"),
}


class Welcome(ThemedApp[Choice]):
    """`run` gives the person's choice, or None if they quit. It changes nothing."""

    CSS = stylesheet(__file__)
    ENABLE_COMMAND_PALETTE = False
    BINDINGS = [
        Binding("ctrl+q,q,escape", "quit", "Quit", id="app.quit", priority=True),
        *(Binding(key, f"choose('{name}')", title, id=f"welcome.{name}") for name, (key, title, _) in _CHOICES.items()),
    ]

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def compose(self) -> ComposeResult:
        options = (
            Option(Content.assemble((f" {key}  ", "bold $text-accent"), f"{title:<18}", (about, "$text-muted")), name)
            for name, (key, title, about) in _CHOICES.items()
        )
        with VerticalGroup(id="welcome"):
            yield Static(Content.assemble(("meshtui", "bold $text-primary"), "  a terminal workbench for MCP"))
            place = f"{self._short(str(self._folder))} has no workspace yet. The first three choices make one"
            yield Static(Content.styled(f"{place}, in .meshtui/.", "$text-muted"))
            yield OptionList(*options, compact=True)
            yield Static(Content.styled("Looking for other clients' configs…", "$text-muted"), id="found")
        yield KeyBar()

    def on_mount(self) -> None:
        self.run_worker(self._look())

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_choose(list(_CHOICES)[event.option_index])

    def action_choose(self, choice: Choice) -> None:
        self.exit(choice)

    async def _look(self) -> None:
        sources = await asyncio.to_thread(read_found, self._folder)
        lines = [
            Content.styled("Found on this machine" if sources else "No other client's config was found.", "$text-muted")
        ]
        lines += map(self._line, sources[:MAX_LISTED])
        if len(sources) > MAX_LISTED:
            lines.append(Content.styled(f" and {len(sources) - MAX_LISTED} more", "$text-muted"))
        self.query_one("#found", Static).update(Content("\n").join(lines))
        options = self.query_one(OptionList)
        if not sources and options.highlighted == 0:
            options.highlighted = 1

    def _line(self, source: Imported) -> Content:
        client = source.entries[0].client if source.entries else "meshtui only" if source.has_gateway else "unreadable"
        amount = count(len(source.entries), "server")
        return Content.assemble(f" {client:<16} {amount:<11}", (self._short(source.source), "$text-muted"))

    @staticmethod
    def _short(path: str) -> str:
        return one_line(from_home(path))
