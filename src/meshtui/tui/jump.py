"""Jump mode: one key for each pane and each tab."""

from textual import events
from textual.app import ComposeResult
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Label

from meshtui.tui.tab import TAB_NAMES, Pane

_LETTERS = "asdfghjkl"


class Jump(ModalScreen[Pane | str | None]):
    def __init__(self, panes: list[Pane]) -> None:
        super().__init__()
        self._panes = dict(zip(_LETTERS, panes, strict=False))
        self._tabs = {str(number): name for number, name in enumerate(TAB_NAMES, 1)}

    def compose(self) -> ComposeResult:
        yield Label(_legend({key: name.capitalize() for key, name in self._tabs.items()}), id="tabs")
        for key, pane in self._panes.items():
            if pane.region.area:
                label = Label(f" {key} ", classes="target")
                label.styles.offset = pane.region.offset
                yield label
        yield Label(_legend({**{key: pane.TITLE for key, pane in self._panes.items()}, "esc": "Stay"}), id="panes")

    def on_key(self, event: events.Key) -> None:
        event.stop()
        if self.is_active:
            self.dismiss(self._panes.get(event.key) or self._tabs.get(event.key))

    def on_click(self) -> None:
        if self.is_active:
            self.dismiss(None)


def _legend(targets: dict[str, str]) -> Content:
    return Content("").join(
        Content.assemble((f" {key}", "bold $text-accent"), f" {name} ") for key, name in targets.items()
    )
