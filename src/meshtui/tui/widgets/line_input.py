"""The input for one line of text."""

from textual.binding import Binding
from textual.widgets import Input

from meshtui.tui.widgets.ordered_keys import OrderedKeys, actions_by_key


class LineInput(OrderedKeys, Input):
    EDITING_KEYS = actions_by_key(Input.BINDINGS)
    # These have priority, so that the letters after a Tab in one burst of keys reach the next field.
    BINDINGS = [
        Binding("tab", "app.focus_next", show=False, priority=True),
        Binding("shift+tab", "app.focus_previous", show=False, priority=True),
    ]

    def check_consume_key(self, key: str, character: str | None) -> bool:
        # Textual does not know that the key named "slash" types a character, so it would let a binding take it.
        return key == "slash" or super().check_consume_key(key, character)
