"""Building syntax trees from Python text with holes in it."""

import ast
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

Hole = ast.AST | Sequence[ast.stmt] | str
"""A node, a block of statements, or a variable's name."""

room: ContextVar[int] = ContextVar("room")
"""How many more characters of templates the snippet that is being rewritten may use."""


class OutOfRoomError(Exception):
    pass


class _Filler(ast.NodeTransformer):
    def __init__(self, holes: dict[str, Hole]) -> None:
        self._holes = holes

    def visit(self, node: ast.AST) -> Any:
        name = node.value if isinstance(node, ast.Expr) else node
        if isinstance(name, ast.Name) and name.id in self._holes:
            hole = self._holes[name.id]
            if isinstance(hole, str):
                name.id = hole
            elif name is node or not isinstance(hole, ast.expr):
                return hole
        # Without a line of its own, a node counts as being on the line of the one that holds it.
        vars(node).pop("lineno", None)
        return self.generic_visit(node)


def statements(template: str, **holes: Hole) -> list[ast.stmt]:
    tree: ast.Module = _Filler(holes).visit(ast.parse(_counted(template)))
    return tree.body


def expression(template: str, **holes: Hole) -> ast.expr:
    tree: ast.Expression = _Filler(holes).visit(ast.parse(_counted(template), mode="eval"))
    return tree.body


def _counted(template: str) -> str:
    room.set(room.get() - len(template))
    if room.get() < 0:
        raise OutOfRoomError
    return template


def unparse(tree: ast.Module) -> tuple[str, list[list[int]]]:
    """The tree's text, and marks: each a line and byte column in it, and the snippet's line from there on."""
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt):
            # `ast.unparse` wants one on each statement.
            vars(node).setdefault("lineno", 0)
    text = ast.unparse(tree)
    found: dict[tuple[int, int], int] = {}
    stack: list[tuple[ast.AST, ast.AST, int]] = [(tree, ast.parse(text), 1)]
    while stack:
        old, new, line = stack.pop()
        line = getattr(old, "lineno", 0) or line
        if isinstance(new, ast.stmt | ast.expr):
            found[new.lineno, new.col_offset] = line
        if type(old) is type(new) and not isinstance(old, ast.JoinedStr):
            pairs = zip(ast.iter_child_nodes(old), ast.iter_child_nodes(new), strict=False)
            stack += [(*pair, line) for pair in pairs]
    marks: list[list[int]] = []
    for place, line in sorted(found.items()):
        if not marks or marks[-1][2] != line:
            marks.append([*place, line])
    return text, marks
