"""A line of names to switch between."""

from collections.abc import Callable, Sequence
from functools import partial

from textual.content import Content

from meshtui.tui.bars import Bar, Item


class Switch(Bar):
    def __init__(self, choose: Callable[[str], object], names: Sequence[str] = ()) -> None:
        super().__init__()
        self.names = names
        self.current = names[0] if names else ""
        self._choose = choose

    def show(self, names: Sequence[str], current: str) -> None:
        if (names, current) != (self.names, self.current):
            self.names, self.current = names, current
            self.refresh()

    def neighbour(self, step: int) -> str:
        return self.names[(self.names.index(self.current) + step) % len(self.names)]

    def items(self, width: int) -> list[Item]:
        return [
            (
                Content.assemble(
                    " ", (name, "bold underline $text-primary" if name == self.current else "$text-muted"), " "
                ),
                partial(self._choose, name),
            )
            for name in self.names
        ]
