"""Generator functions, as functions that return at each yield and find their way back to it.

The body becomes an inner function over the generator's variables. `_mesh_at` holds the number of the yield that it
left by. While that is set, every statement is skipped that does not lead there.
"""

import ast
from typing import Any

from meshtui.sandbox.compat.rewrites.templates import expression, statements
from meshtui.sandbox.scopes import Scopes

Function = ast.FunctionDef | ast.AsyncFunctionDef

_YIELD = """
if not _mesh_at:
    _mesh_box = (VALUE,)
    _mesh_at = NUMBER
    return _mesh_box
elif _mesh_at == NUMBER:
    _mesh_at = 0
    if _mesh_thrown is not None:
        raise _mesh_thrown
"""
_FUNCTION = """
_mesh_at = 0
if False:
    DECLARE
{kind}def _mesh_step(_mesh_thrown):
    nonlocal {names}
    OUTER
    if _mesh_thrown is not None and not _mesh_at:
        raise _mesh_thrown
    BODY
return _mesh__syntax.{wrapper}(_mesh_step)
"""


def own_nodes(block: list[ast.stmt]) -> list[ast.AST]:
    """Every node in a block but those inside further functions and classes."""
    nodes: list[ast.AST] = list(block)
    for node in nodes:
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            nodes += ast.iter_child_nodes(node)
    return nodes


def has_yield(block: list[ast.stmt]) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(block))


def lower_generator(function: Function) -> ast.FunctionDef:
    """Its yields must be statements of their own, inside nothing but `if`, `while` and the body of `try`."""
    scope = Scopes(ast.Module([function], [])).opened[function]
    names = sorted(scope.bound.keys() | {"_mesh_at"})
    is_async = isinstance(function, ast.AsyncFunctionDef)
    body = statements(
        _FUNCTION.format(kind="async " * is_async, names=", ".join(names), wrapper="Async" * is_async + "Generator"),
        DECLARE=statements(" = ".join([*names, "None"])),
        OUTER=[(ast.Global if is_global else ast.Nonlocal)([name]) for name, is_global in scope.outer.items()],
        BODY=_Rewinder().block([_Unreturner().visit(statement) for statement in function.body]),
    )
    fields: dict[str, Any] = {**vars(function), "body": body}
    return ast.FunctionDef(**fields)


class _Unreturner(ast.NodeTransformer):
    """Takes out what an inner function over shared variables may not hold, or would read as a yield."""

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Global | ast.Nonlocal):
            return ast.Pass()
        if isinstance(node, ast.AnnAssign):
            return ast.copy_location(ast.Assign([node.target], node.value), node) if node.value else ast.Pass()
        if isinstance(node, ast.Return) and node.value:
            node.value = expression("(VALUE, None)[1]", VALUE=node.value)
        return node if isinstance(node, Function | ast.ClassDef | ast.expr) else self.generic_visit(node)


class _Rewinder:
    def __init__(self) -> None:
        self._yields = 0

    def block(self, block: list[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        for statement in block:
            first = self._yields + 1
            if has_yield([statement]):
                inner = self._statement(statement)
                guard = statements(f"if not _mesh_at or {first} <= _mesh_at <= {self._yields}: BODY", BODY=inner)
            else:
                guard = statements("if not _mesh_at: BODY", BODY=[statement])
            vars(guard[0])["lineno"] = getattr(statement, "lineno", 0)
            lowered += guard
        return lowered

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Yield):
            self._yields += 1
            return statements(_YIELD, VALUE=node.value.value or ast.Constant(None), NUMBER=ast.Constant(self._yields))
        assert isinstance(node, ast.If | ast.While | ast.Try)
        node.body = self.block(node.body)
        if isinstance(node, ast.If):
            node.test = expression(f"_mesh_at <= {self._yields} if _mesh_at else TEST", TEST=node.test)
            node.orelse = self.block(node.orelse)
        elif isinstance(node, ast.While):
            node.test = expression("_mesh_at or TEST", TEST=node.test)
        elif node.finalbody:
            node.finalbody = statements("if not _mesh_at: BODY", BODY=node.finalbody)
        return [node]
