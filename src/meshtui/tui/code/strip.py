"""One line of labels, of which one is current, and any can be clicked."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from textual.content import Content

from meshtui.tui.bars import Bar, Item


class Label(Struct, frozen=True):
    text: str
    choose: Callable[[], object]
    is_current: bool = False


class Strip(Bar):
    _left: Sequence[Label] = ()
    _right: Sequence[Label] = ()

    def show(self, left: Sequence[Label], right: Sequence[Label] = ()) -> None:
        self._left, self._right = left, right
        self.refresh()

    def items(self, width: int) -> list[Item]:
        left, right = ([self._item(label) for label in labels] for labels in (self._left, self._right))
        room = width - _length(right)
        current = next((index for index, label in enumerate(self._left) if label.is_current), 0)
        first = next((index for index in range(current) if _length(left[index : current + 1]) < room), current)
        last = next(
            (index for index in range(len(left), current, -1) if _length(left[first:index]) < room), current + 1
        )
        shown: list[Item] = [(Content("‹"), self._left[first - 1].choose)] if first else []
        shown += left[first:last]
        if last < len(left):
            shown.append((Content("›"), self._left[last].choose))
        return [*shown, (Content(" " * max(room - _length(shown), 0)), None), *right]

    def _item(self, label: Label) -> Item:
        style = "bold $text-primary on $primary 20%" if label.is_current else "$text-muted"
        return Content.assemble(" ", self.line(label.text, limit=30), " ").stylize(style), label.choose


def _length(items: Sequence[Item]) -> int:
    return sum(content.cell_length for content, _ in items)
