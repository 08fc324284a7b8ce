"""One line of text."""

from textual import events
from textual.binding import Binding
from textual.widgets import Input

_EDITING = {binding.key: binding.action for binding in Binding.make_bindings(Input.BINDINGS)}


class Line(Input):
    # With priority, so that the letters after a Tab in one burst of keys reach the next field.
    BINDINGS = [
        Binding("tab", "app.focus_next", show=False, priority=True),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
    ]

    async def on_key(self, event: events.Key) -> None:
        # As a binding, a backspace would wait for the app, and letters from the same burst would overtake it.
        if event.key in _EDITING and await self.app.run_action(_EDITING[event.key], self):
            event.stop()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        # Textual knows no character for this key's name, and would go on offering its binding.
        return key == "slash" or super().check_consume_key(key, character)
