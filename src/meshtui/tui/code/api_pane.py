"""The API of the call under the cursor."""

from textual.app import ComposeResult

from meshtui.catalog.tool import Tool
from meshtui.events import NotesChanged, ServerChanged, ShapesChanged, ToolsChanged
from meshtui.text import count
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.text_view import TextView


class ApiPane(Pane):
    TITLE = "API"
    HELP = (
        "The typed API, with its notes, of the tool under the editor's cursor or highlighted among the completions."
        " In a narrow terminal it takes the result's place while it has the focus."
    )

    def __init__(self) -> None:
        super().__init__()
        self._tool: Tool | None = None
        self._view = TextView()

    def compose(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self.refresh_on(self._draw, ToolsChanged, ServerChanged, NotesChanged, ShapesChanged, every=0.2)
        self._draw()

    def enter(self) -> None:
        self._unfold(True)
        self._view.focus()

    def on_descendant_blur(self) -> None:
        if self.screen.is_current and self.app.app_focus:
            self._unfold(False)

    def show(self, tool: Tool) -> None:
        if tool is not self._tool:
            # Drawing is delayed, so that completions come first and a held arrow key draws only the last tool.
            self._tool = tool
            self.set_timer(0.2, lambda: self._draw() if self._tool is tool else None)

    def _unfold(self, unfolded: bool) -> None:
        if self.parent:
            self.parent.set_class(unfolded, "-api")

    def _draw(self) -> None:
        mesh = self.mesh
        tool = self._tool and mesh.tools.current(self._tool)
        text = _function_first(mesh.tools.api([tool])) if tool else self._overview()
        if text != self._view.text:
            self._view.show(text, "python")
        self.set_title(tool.name if tool else self.TITLE, mesh.tools.kind(tool) if tool else "")

    def _overview(self) -> str:
        names = self.mesh.tools.server_names()
        if not names:
            return "# No server is configured.\n# Add one in Explore (ctrl+o 1)."
        width = max(map(len, names.values()))
        rows = []
        for key, name in names.items():
            state, tools = self.mesh.servers[key].state, self.mesh.tools.all(key)
            rows.append(f"{name:<{width}}  # {count(len(tools), 'tool') if state == 'ready' else state}")
        return "# The cursor's call shows here.\n# A server's name and a dot\n# list its tools.\n\n" + "\n".join(rows)


def _function_first(api: str) -> str:
    """A stub defines its types first, and in a small pane they would hide the signature."""
    types, start, function = api.partition("\nasync def ")
    return f"{start}{function}\n{types.partition(chr(10))[2].strip()}".strip()
