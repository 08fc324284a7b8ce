"""Ordinary Python that the sandbox lacks, rewritten as Python that it has. Other code is left exactly as it is."""

import ast
from collections.abc import Callable
from typing import Any

from meshtui.sandbox.compat.rewrites.classes import ClassRewrites
from meshtui.sandbox.compat.rewrites.expressions import ExpressionRewrites
from meshtui.sandbox.compat.rewrites.statements import StatementRewrites
from meshtui.sandbox.compat.rewrites.templates import expression, room, unparse
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import SavedState

MAX_TEMPLATE_CHARACTERS = 300_000
"""Rewriting is the host's work, and no timeout can interrupt it. This allows about a thousand yields."""


def rewrite(scopes: Scopes, state: SavedState, is_server: Callable[[str], bool]) -> str | None:
    """The text to run, or None if the snippet needs no rewriting. Uses up the tree, and brings `state` up to date."""
    tree = scopes.module.node
    assert isinstance(tree, ast.Module)
    rewriter = _Rewriter(scopes, state, is_server)
    text, state.marks = None, []
    room.set(MAX_TEMPLATE_CHARACTERS)
    try:
        rewriter.visit(tree)
        if rewriter.has_changed:
            text, state.marks = unparse(_FormatLowerer().visit(tree))
    except RecursionError:
        # Too deep to rewrite. The sandbox runs it as it stands, or says what it lacks.
        pass
    state.facts = sorted(rewriter.facts)
    for name, (meaning, *others) in scopes.module.bound.items():
        state.variables[name] = None if others else meaning
    return text


class _Rewriter(ExpressionRewrites, StatementRewrites, ClassRewrites):
    pass


class _FormatLowerer(ast.NodeTransformer):
    """Python 3.11 cannot write out every f-string that the sandbox takes, so those with strings inside use `format`."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        fields = [part.value for part in ast.walk(node) if isinstance(part, ast.FormattedValue)]
        if all(isinstance(field, ast.Name) for field in fields):
            return node
        values: list[ast.expr] = []
        call = expression("TEXT.format()", TEXT=ast.Constant(self._template(node, values)))
        assert isinstance(call, ast.Call)
        call.args = [self.visit(value) for value in values]
        return ast.copy_location(call, node)

    def _template(self, node: ast.expr | None, values: list[ast.expr]) -> str:
        if isinstance(node, ast.JoinedStr):
            return "".join(self._template(part, values) for part in node.values)
        if isinstance(node, ast.FormattedValue):
            values.append(node.value)
            conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
            return f"{{{conversion}:{self._template(node.format_spec, values)}}}"
        return str(node.value).replace("{", "{{").replace("}", "}}") if isinstance(node, ast.Constant) else ""
