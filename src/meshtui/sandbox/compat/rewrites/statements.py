"""Rewrites of imports, `del`, `async with`, `async for`, generator functions, and a snippet's own exceptions."""

import ast
from typing import Any

from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.rewrites.base import Rewrites
from meshtui.sandbox.compat.rewrites.generators import Function, has_yield, lower_generator
from meshtui.sandbox.compat.rewrites.templates import expression, statements

_WITH = """
MANAGER = CONTEXT
TARGET = {wait}MANAGER.__{kind}enter__()
IS_CLEAN = True
try:
    BODY
except BaseException as _mesh_error:
    IS_CLEAN = False
    if not {wait}MANAGER.__{kind}exit__(type(_mesh_error), _mesh_error, None):
        raise
finally:
    if IS_CLEAN:
        {wait}MANAGER.__{kind}exit__(None, None, None)
"""
_LOOP = """
ITERATOR = {start}
while (ITEM := {pull}(ITERATOR)) is not _mesh__syntax.END:
    TARGET = ITEM
    BODY
else:
    OTHERWISE
"""
_SYNC = _LOOP.format(start="iter(SOURCE)", pull="_mesh__syntax.pull")
_ASYNC = _LOOP.format(start="SOURCE.__aiter__()", pull="await _mesh__syntax.pull_async")


class StatementRewrites(Rewrites):
    def visit_Import(self, node: ast.Import) -> Any:
        if all(alias.name in modules.NATIVE or alias.name not in modules.importable() for alias in node.names):
            return node
        lowered: list[ast.stmt] = []
        for alias in node.names:
            module = alias.name if alias.asname else alias.name.partition(".")[0]
            if alias.name not in modules.importable() or alias.name in modules.NATIVE:
                lowered.append(ast.Import([alias]))
            elif module in modules.NATIVE:
                lowered += statements(f"import {module}")
            else:
                # A package stands only for its modules, and each use of those is rewritten.
                lowered += statements(f"{alias.asname or module} = {modules.library_name(module)}")
        return lowered

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        module = node.module or ""
        if node.names[0].name == "*" and module in modules.added_modules() - modules.NATIVE.keys():
            node.names = [ast.alias(name) for name in sorted(modules.added_names(module))]
        added = [modules.library_name(f"{module}.{alias.name}") for alias in node.names]
        if not any(added):
            return node
        return [
            statements(f"{alias.asname or alias.name} = {name}")[0] if name else ast.ImportFrom(module, [alias], 0)
            for alias, name in zip(node.names, added, strict=True)
        ]

    def visit_Delete(self, node: ast.Delete) -> Any:
        lowered: list[ast.stmt] = []
        for target in node.targets:
            if isinstance(target, ast.Tuple | ast.List):
                lowered += self.visit_Delete(ast.Delete(target.elts))
            elif isinstance(target, ast.Name):
                name = target.id
                lowered += statements(f"_mesh__syntax.undeleted({name}, {name!r})\n{name} = _mesh__syntax.DELETED")
            elif isinstance(target, ast.Subscript):
                key = self.descend(target).slice
                if isinstance(key, ast.Slice):
                    bounds = [bound or ast.Constant(None) for bound in (key.lower, key.upper, key.step)]
                    key = ast.Call(ast.Name("slice"), bounds, [])
                lowered.append(ast.Expr(self.call("_syntax.delete_item", target.value, key)))
            else:
                lowered.append(ast.Delete([target]))
        return lowered

    def visit_With(self, node: ast.With | ast.AsyncWith) -> Any:
        is_async = isinstance(node, ast.AsyncWith)
        body = self.descend(node).body
        if not is_async and not has_yield(body):
            return node
        for item in reversed(node.items):
            body = statements(
                _WITH.format(wait="await " * is_async, kind="a" * is_async),
                MANAGER=self.temporary(),
                IS_CLEAN=self.temporary(),
                CONTEXT=item.context_expr,
                TARGET=item.optional_vars or self.temporary(),
                BODY=body,
            )
        return body

    visit_AsyncWith = visit_With

    def visit_For(self, node: ast.For | ast.AsyncFor) -> Any:
        self.descend(node)
        if isinstance(node, ast.For) and not has_yield(node.body):
            return node
        return self.pulling_loop(node)

    def pulling_loop(self, node: ast.For | ast.AsyncFor) -> list[ast.stmt]:
        template = _SYNC if isinstance(node, ast.For) else _ASYNC
        names = {"ITERATOR": self.temporary(), "ITEM": self.temporary()}
        return statements(
            template, SOURCE=node.iter, TARGET=node.target, BODY=node.body, OTHERWISE=node.orelse, **names
        )

    visit_AsyncFor = visit_For

    def visit_Expr(self, node: ast.Expr) -> Any:
        value = self.descend(node).value
        if not isinstance(value, ast.YieldFrom):
            return node
        item = self.temporary()
        return self.pulling_loop(ast.For(ast.Name(item, ast.Store()), value.value, statements(f"yield {item}"), []))

    def visit_FunctionDef(self, node: Function) -> Any:
        self.descend(node)
        return lower_generator(node) if "lazy" in self.facts and has_yield(node.body) else node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Raise(self, node: ast.Raise) -> Any:
        self.descend(node)
        if "errors" not in self.facts or node.exc is None:
            return node
        if node.cause is None:
            return ast.Raise(self.call("_errors.wrap", node.exc))
        template = "raise _mesh__errors.wrap(ERROR, NAME := CAUSE) from _mesh__errors.wrap(NAME)"
        return statements(template, ERROR=node.exc, CAUSE=node.cause, NAME=self.temporary())

    def visit_Try(self, node: ast.Try) -> Any:
        self.descend(node)
        if "errors" not in self.facts or not node.handlers:
            return node
        caught, chain = self.temporary(), statements("raise")
        for handler in reversed(node.handlers):
            test = self.call("_errors.is_instance", ast.Name(caught), handler.type or expression("BaseException"))
            binding = statements(f"{handler.name} = _mesh__errors.unwrap({caught})" if handler.name else "")
            chain = [ast.copy_location(ast.If(test, binding + handler.body, chain), handler)]
        clauses = [handler.type or expression("BaseException") for handler in node.handlers]
        handlers = [ast.ExceptHandler(self.call("_errors.carriers", *clauses), caught, chain)]
        return ast.Try(node.body, handlers, node.orelse, node.finalbody)
