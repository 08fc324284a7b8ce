"""A JSON value as a tree whose branches are made only when they are opened."""

from itertools import islice

from msgspec import Struct
from rich.text import Text
from textual.widgets import Tree
from textual.widgets.tree import TreeNode

from meshtui.text import count, one_line
from meshtui.values import Json, compact

PAGE = 100
_OPEN_AT_FIRST = 40


class Branch(Struct, frozen=True):
    value: Json
    start: int = 0
    """In the row that stands for the rest of a long list or object, this is where that rest starts."""


class ValueTree(Tree[Branch]):
    """The value must be masked already."""

    def __init__(self) -> None:
        super().__init__("")
        self.show_root = False
        self.guide_depth = 2

    def on_mount(self) -> None:
        self.app.theme_changed_signal.subscribe(self, lambda theme: self._recolour())

    def show(self, value: Json) -> None:
        self.reset("", Branch(value))
        self._fill(self.root)
        self.root.expand()
        rows, waiting = len(self.root.children), list(self.root.children)
        for node in waiting:
            if node.data and node.allow_expand and (rows := rows + len(node.data.value)) <= _OPEN_AT_FIRST:
                self._fill(node)
                waiting += node.expand().children
        self.scroll_home(animate=False)

    def on_tree_node_expanded(self, event: Tree.NodeExpanded[Branch]) -> None:
        node = event.node
        if node.data and node.data.start and node.parent:
            parent = node.parent
            node.remove()
            self._add_page(parent, node.data.value, node.data.start)
        else:
            self._fill(node)

    def _recolour(self) -> None:
        if self.root.data:
            self.show(self.root.data.value)

    def _fill(self, node: TreeNode[Branch]) -> None:
        if node.data and not node.children and isinstance(node.data.value, dict | list):
            self._add_page(node, node.data.value, 0)

    def _add_page(self, node: TreeNode[Branch], value: Json, start: int) -> None:
        pairs = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in islice(pairs, start, start + PAGE):
            label = Text.assemble(self._styled(one_line(str(key), 80), "function"), "  ", self._summary(item))
            node.add(label, Branch(item), allow_expand=isinstance(item, dict | list) and bool(item))
        if (rest := len(value) - start - PAGE) > 0:
            node.add(self._styled(f"… {rest:,} more", "comment"), Branch(value, start + PAGE))

    def _summary(self, value: Json) -> Text:
        if isinstance(value, str):
            size = f"  {count(len(value), 'character')}" if len(value) > 160 else ""
            return self._styled(f'"{one_line(value, 160)}"', "string") + self._styled(size, "comment")
        if isinstance(value, list):
            return self._styled(f"[{count(len(value), 'item')}]", "comment")
        if isinstance(value, dict):
            return self._styled(f"{{{one_line(', '.join(islice(value, 12)), 70)}}}", "comment")
        return self._styled(one_line(compact(value)), "number")

    def _styled(self, text: str, kind: str) -> Text:
        return Text.assemble((text, self.app.theme_variables[f"syntax-{kind}"]))
