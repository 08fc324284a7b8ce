"""What f1 shows: the focused pane's purpose, and every key that works there."""

import inspect

from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.content import Content
from textual.dom import DOMNode
from textual.widgets import Static

from meshtui.tui.keys import actions_of
from meshtui.tui.widgets.dialogs import Dialog
from meshtui.workspace.config.user import settings_file


class Help(Dialog[None]):
    BINDINGS = [Binding("q", "cancel", show=False)]

    def __init__(self, focus: list[DOMNode]) -> None:
        """`focus` is the focused widget and its ancestors, up to the app."""
        self._path = focus
        self._subject = next((node for node in focus if getattr(node, "HELP", "") and hasattr(node, "TITLE")), None)
        super().__init__(f"Help: {getattr(self._subject, 'TITLE', None) or 'meshtui'}", wide=True)

    def compose_body(self) -> ComposeResult:
        paragraphs = inspect.cleandoc(getattr(self._subject, "HELP", "") or "").split("\n\n")
        lines = [Content("\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs))]
        for node in self._path:
            if actions := actions_of(type(node)):
                lines.append(Content.styled("\nEverywhere" if isinstance(node, App) else "", "bold"))
                lines += [
                    Content.assemble(
                        (f"{self.workbench.keys_for(action.binding):<10} ", "bold $text-accent"),
                        action.title,
                        (f"  {action.binding.id}", "$text-disabled"),
                    )
                    for action in actions
                ]
        advice = f'\nTo change a key, put its id under [keys] in {settings_file()}, as in "app.jump" = "f9".'
        with VerticalScroll():
            yield Static(Content("\n").join([*lines, self.literal(advice, "$text-muted")]))
