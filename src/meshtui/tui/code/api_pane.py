"""The API of the call under the cursor."""

from textual.app import ComposeResult
from textual.content import Content

from meshtui.catalog.tool import Tool
from meshtui.events import NotesChanged, ServerChanged, ToolsChanged
from meshtui.text import count, visible
from meshtui.tui.tab import Pane
from meshtui.tui.widgets.highlighting import highlight
from meshtui.tui.widgets.text_view import TextView, excerpt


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
        self._drawn = "", 0

    def compose(self) -> ComposeResult:
        yield self._view

    def on_mount(self) -> None:
        self.refresh_on(self._draw, ToolsChanged, ServerChanged, NotesChanged, every=0.2)
        self._draw()

    def enter(self) -> None:
        self._unfold(True)
        self._view.focus()

    def on_descendant_blur(self) -> None:
        if self.screen.is_current and self.app.app_focus:
            self._unfold(False)

    def on_resize(self) -> None:
        self._draw()

    def show(self, tool: Tool) -> None:
        if tool is not self._tool:
            # Later, so that a held arrow key draws only the tool that it stops on.
            self._tool = tool
            self.set_timer(0.03, lambda: self._draw() if self._tool is tool else None)

    def _unfold(self, unfolded: bool) -> None:
        if self.parent:
            self.parent.set_class(unfolded, "-api")

    def _draw(self) -> None:
        mesh, tool = self.mesh, self._tool
        if tool and tool.server in mesh.servers:
            tool = mesh.core.services.catalog.server(tool.server).by_wire_name.get(tool.wire_name)
        else:
            tool = None
        text, width = _function_first(mesh.tools.api([tool])) if tool else self._overview(), self.size.width - 3
        if (text, width) != self._drawn and width > 0:
            self._drawn = text, width
            shown, notice = excerpt(text)
            self._view.show_content(_hanging(highlight(visible(f"{shown}\n{notice}"), "python"), width))
            self._view.text = text
            self._view.scroll_home(animate=False)
        self.set_title(tool.name if tool else self.TITLE, mesh.tools.kind(tool) if tool else "")

    def _overview(self) -> str:
        catalog = self.mesh.core.services.catalog
        names = catalog.server_names.python
        if not names:
            return "# No server is configured.\n# Add one in Explore (ctrl+o 1)."
        width = max(map(len, names.values()))
        rows = []
        for key, name in names.items():
            state, tools = self.mesh.servers[key].state, catalog.tools(key)
            rows.append(f"{name:<{width}}  # {count(len(tools), 'tool') if state == 'ready' else state}")
        return "# The cursor's call shows here.\n# A server's name and a dot\n# list its tools.\n\n" + "\n".join(rows)


def _function_first(api: str) -> str:
    """A stub defines its types first, and in a small pane they would hide the signature."""
    types, start, function = api.partition("\nasync def ")
    return f"{start}{function}\n{types.partition(chr(10))[2].strip()}".strip()


def _hanging(text: Content, width: int) -> Content:
    """Wrapped so that the rest of a line stays right of its start."""
    rows = []
    for line in text.expand_tabs(4).split("\n", allow_blank=True):
        margin = min(len(line) - len(line.plain.lstrip()), width // 2)
        first, *rest = line[margin:].wrap(max(width - margin - 2, 1)) if line.cell_length > width else [line[margin:]]
        rows += [first.pad_left(margin), *(row.pad_left(margin + 2) for row in rest)]
    return Content("\n").join(rows)
