"""One line of text."""

from textual.widgets import Input


class Line(Input):
    def check_consume_key(self, key: str, character: str | None) -> bool:
        # Textual knows no character for this key's name, and would go on offering its binding.
        return key == "slash" or super().check_consume_key(key, character)
