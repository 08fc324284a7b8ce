"""Confirming which tools of a server without hints only read."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Button, Static

from meshtui.catalog.tool import Tool
from meshtui.text import clip, count
from meshtui.tui.connected import Connected, stylesheet
from meshtui.tui.widgets.dialogs import Buttons, Dialog
from meshtui.tui.widgets.rows import Rows

_ADVICE = (
    "The ticked tools seem only to read, going by the server's own words. Untick any that you doubt: "
    "agents call a read without asking, and it is not logged."
)
_NONE_FOUND = "None of these clearly only reads. Tick those that you know to: agents call a read without asking."


async def suggest_reads(host: Connected, server_id: str) -> None:
    tools = host.mesh.reads.undeclared(server_id)
    likely = await host.mesh.reads.likely(tools)
    host.app.push_screen(ReadsDialog(server_id, tools, likely))


class ReadsDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    TITLE = "Reads"
    HELP = """The tools that have neither a hint nor a rule, and so count as writes. One is ticked if its name and its
    description both say that it reads, and nothing in them or in its arguments says otherwise. That is a guess.

    Nothing changes until you confirm. Each ticked tool then gets a read rule in .meshtui/config.toml."""
    BINDINGS = [
        Binding("ctrl+s", "confirm", "Confirm", id="reads.confirm", tooltip="Write a read rule for each ticked tool"),
        Binding("space", "tick", "Tick", id="reads.tick", tooltip="Tick or untick this tool"),
        Binding("a", "tick_suggested", "Suggested/none", id="reads.all"),
    ]

    def __init__(self, server_id: str, tools: Sequence[Tool], likely: Sequence[Tool]) -> None:
        super().__init__(f"Which tools of {server_id} only read?", wide=True)
        self._server_id = server_id
        self._likely = frozenset(likely)
        self._ticked = set(likely)
        self._tools = sorted(tools, key=lambda tool: tool not in self._likely)
        self._name_width = min(max((len(tool.wire_name) for tool in tools), default=0), 34)
        self._rows = Rows[Tool](lambda tool: tool.wire_name, self._draw, "Every tool has a hint or a rule.")
        self._about = Static()
        self._confirm = Button("", "primary", id="confirm", compact=True)

    def compose_body(self) -> ComposeResult:
        yield Static(Content(_ADVICE if self._likely else _NONE_FOUND))
        yield self._rows
        yield VerticalScroll(self._about, id="about")
        yield Buttons(self._confirm, Button("Cancel", id="cancel", compact=True))

    def on_mount(self) -> None:
        self._rows.show(self._tools)
        self._show_ticks()

    def on_rows_moved(self) -> None:
        if tool := self._rows.selected:
            arguments = ", ".join(item.key for item in tool.parameters.values())
            description = clip(self.mesh.mask(tool.description), 2_000) or "It has no description."
            self._about.update(
                Content("\n").join([self.line(f"{tool.wire_name}({arguments})", "bold"), self.literal(description)])
            )

    def on_rows_chosen(self) -> None:
        self.action_tick()

    def action_tick(self) -> None:
        if tool := self._rows.selected:
            self._ticked ^= {tool}
            self._show_ticks()

    def action_tick_suggested(self) -> None:
        self._ticked = set() if self._ticked else set(self._likely)
        self._show_ticks()

    def action_confirm(self) -> None:
        async def confirm() -> None:
            if self.is_active and self._ticked:
                self.mesh.reads.confirm(self._server_id, [tool for tool in self._tools if tool in self._ticked])
                self.app.notify(f"Wrote {count(len(self._ticked), 'read rule')} for {self._server_id}.")
                self.close()

        self.attempt(confirm)

    def _show_ticks(self) -> None:
        self._confirm.label = f"Make {len(self._ticked):,} of {len(self._tools):,} reads"
        self._confirm.disabled = not self._ticked
        self._confirm.refresh(layout=True)
        self._rows.refresh()

    def _draw(self, tool: Tool, width: int) -> Content:
        mark = ("[x] ", "bold $text-success") if tool in self._ticked else "[ ] "
        name = self.line(tool.wire_name)
        padding = " " * max(self._name_width - name.cell_length, 0)
        return Content.assemble(mark, name, padding, "  ", self.line(tool.summary, "$text-muted"))
