"""Rewrites for snippets that import a front.

The sandbox cannot wait for the host inside a function that a builtin calls, such as a sort key. So those functions are
called from Python code instead. Its datetimes hold only a fixed offset, so what may change a zone's offset is watched.
"""

import ast
from typing import Any

from meshtui.sandbox.compat.rewrites.classes import ClassRewrites
from meshtui.sandbox.compat.rewrites.expressions import CONSUMERS, ExpressionRewrites
from meshtui.sandbox.compat.rewrites.statements import StatementRewrites
from meshtui.sandbox.compat.rewrites.templates import expression, statements

_TAKE_A_KEY = {
    **dict.fromkeys(("sorted", "min", "max", "itertools.groupby"), 0),
    **dict.fromkeys(("heapq.nlargest", "heapq.nsmallest"), 1),
}
"""With the place of the argument that holds the items."""
_MAY_STOP = ("next", "any", "all")
_MAKE_DATETIMES = ("now", "fromtimestamp", "combine")
_OF_DATETIMES = ("astimezone", "replace", "dst")


class FormatRewrites(ExpressionRewrites, StatementRewrites, ClassRewrites):
    """All other rewrites, with these on top."""

    def visit_Call(self, node: ast.Call) -> Any:
        if "computes" not in self.facts:
            return super().visit_Call(node)
        function = node.func
        name = self.imported(function) or self.outside_name(function) or ""
        method = "" if name or not isinstance(function, ast.Attribute) else function.attr
        if self.is_server(function) or self.is_server(getattr(function, "value", function)):
            return super().visit_Call(node)
        if "zones" in self.facts and (zoned := self._zoned(node, name, method)):
            return zoned
        if name == "zip" and "lazy" in self.facts and not node.keywords:
            return self.call("_helper.zip_of", *self.descend(node).args)
        key = next((item.value for item in node.keywords if item.arg == "key"), None)
        is_keyed = key is not None and self._may_compute(key)
        is_mapped, first = self._is_mapped(node), next(iter(node.args), None)
        is_pulled = (name == "next" and "lazy" in self.facts and isinstance(first, ast.Name | ast.Call)) or (
            name in _MAY_STOP and self._is_mapped(first)
        )
        result = super().visit_Call(node)
        if result is not node:
            return result
        if "lazy" in self.facts and node.args and (name.rpartition(".")[2] or method) in {*CONSUMERS, "writerows"}:
            self._wrap_arguments(node, "_syntax.drain", 1)
        if "sections" in self.facts and (name == "dict" or method == "update"):
            self._wrap_arguments(node, "configparser._mapping", 1)
        if "texts" in self.facts and name in ("str", "repr", "print"):
            self._wrap_arguments(node, f"_helper.as_{'repr' if name == 'repr' else 'str'}", len(node.args))
        if is_pulled:
            return self.call(f"_syntax.lazy_{name}", *node.args)
        if is_mapped:
            parent = self.scopes.parents[node]
            is_lazy = isinstance(parent, ast.For) or self._may_stop(parent)
            return self.call(f"_helper.{'lazy' if is_lazy else 'eager'}_{name}", *node.args)
        if is_keyed and method == "sort" and isinstance(node.func, ast.Attribute):
            return self.call("_helper.sort", node.func.value, *node.args, keywords=node.keywords)
        if is_keyed and name in _TAKE_A_KEY:
            return self.call(
                "_helper.keyed", node.func, ast.Constant(_TAKE_A_KEY[name]), *node.args, keywords=node.keywords
            )
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        if "sections" in self.facts and self.outside_name(node) == "dict":
            parent = self.scopes.parents[node]
            if isinstance(parent, ast.Call) and self.outside_name(self.callees[parent]) == "map":
                return expression("lambda _mesh_item: dict(_mesh_configparser._mapping(_mesh_item))")
        return super().visit_Name(node)

    def visit_Dict(self, node: ast.Dict) -> Any:
        self.descend(node)
        if "sections" in self.facts:
            pairs = zip(node.keys, node.values, strict=True)
            node.values = [value if key else self.call("configparser._mapping", value) for key, value in pairs]
            self.has_changed = True
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        is_search = len(node.ops) == 1 and isinstance(node.ops[0], ast.In | ast.NotIn)
        if not is_search or not {"computes", "lazy"} <= self.facts:
            return super().visit_Compare(node)
        self.descend(node)
        found = self.call("_helper.contains", node.left, *node.comparators)
        return found if isinstance(node.ops[0], ast.In) else ast.UnaryOp(ast.Not(), found)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        if "computes" not in self.facts:
            return super().visit_ClassDef(node)
        methods = {item.name for item in node.body if isinstance(item, ast.FunctionDef)}
        decorators = {self.imported(getattr(item, "func", item)) for item in node.decorator_list}
        result = super().visit_ClassDef(node)
        if "dataclasses.dataclass" in decorators and "__post_init__" in methods and "__init__" not in methods:
            node.decorator_list.insert(0, expression("_mesh__helper.with_late_post_init"))
            self.has_changed = True
        return result

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        is_zoned = "zones" in self.facts and node.attr in ("tzinfo", "fold") and isinstance(node.ctx, ast.Load)
        result = super().visit_Attribute(node)
        if is_zoned and result is node and not self.is_server(node.value):
            return self.call("zoneinfo._attribute", node.value, ast.Constant(node.attr))
        return result

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        is_plain = any(isinstance(side, ast.Constant | ast.JoinedStr | ast.List) for side in (node.left, node.right))
        self.descend(node)
        if "zones" not in self.facts or is_plain or not isinstance(node.op, ast.Add | ast.Sub):
            return node
        return self.call(f"zoneinfo._{type(node.op).__name__.lower()}", node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        is_plain = isinstance(node.value, ast.Constant | ast.JoinedStr | ast.List)
        target = self.descend(node).target
        if "zones" not in self.facts or is_plain or not isinstance(node.op, ast.Add | ast.Sub):
            return node
        # The target is written twice, so its parts are worked out first.
        before: list[ast.stmt] = []
        for field in ("value", "slice"):
            if (part := getattr(target, field, None)) and not isinstance(part, ast.Slice):
                before += statements(f"{(name := self.temporary())} = PART", PART=part)
                setattr(target, field, ast.Name(name))
        value = self.call(f"zoneinfo._{type(node.op).__name__.lower()}", target, node.value, ast.Constant(True))
        return [*before, ast.Assign([target], value)]

    def visit_Assign(self, node: ast.Assign) -> Any:
        target, *others = self.descend(node).targets
        if {"computes", "lazy"} <= self.facts and isinstance(target, ast.Tuple | ast.List):
            node.value, self.has_changed = self.call("_syntax.drain", node.value), True
        if "sections" not in self.facts or others or not isinstance(target, ast.Subscript):
            return node
        if isinstance(target.slice, ast.Slice | ast.Tuple):
            return node
        return [ast.Expr(self.call("configparser._store", node.value, target.value, target.slice)), ast.Pass()]

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        self.descend(node)
        if {"computes", "texts"} <= self.facts:
            is_repr = node.conversion in (ord("r"), ord("a"))
            node.value = self.call("_helper.as_repr" if is_repr else "_helper.as_str", node.value)
            self.has_changed = True
        return node

    def visit_For(self, node: ast.For | ast.AsyncFor) -> Any:
        is_pulled = "computes" in self.facts and ("lazy" in self.facts or self._is_mapped(node.iter))
        result = super().visit_For(node)
        return self.pulling_loop(node) if result is node and is_pulled else result

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        is_eager = not isinstance(self.scopes.parents.get(node), ast.GeneratorExp)
        result = super().visit_comprehension(node)
        if is_eager and {"computes", "lazy"} <= self.facts:
            result.iter, self.has_changed = self.call("_syntax.drain", result.iter), True
        return result

    def _is_consumed(self, node: ast.GeneratorExp) -> bool:
        parent = self.scopes.parents[node]
        may_stop = not isinstance(parent, ast.Call) or self._may_stop(parent)
        return super()._is_consumed(node) or ("computes" in self.facts and "lazy" not in self.facts and not may_stop)

    def _may_stop(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and self.outside_name(self.callees[node]) in _MAY_STOP

    def _is_mapped(self, node: ast.AST | None) -> bool:
        match node:
            case ast.Call(function, [first, _, *_], []) if self.outside_name(function) in ("map", "filter"):
                return self._may_compute(first)
        return False

    def _may_compute(self, function: ast.expr) -> bool:
        if isinstance(function, ast.Lambda):
            return any(isinstance(item, ast.Call | ast.BinOp) for item in ast.walk(function))
        owner = function.value if isinstance(function, ast.Attribute) else function
        return not isinstance(function, ast.Constant | ast.Starred) and not self.outside_name(owner)

    def _wrap_arguments(self, node: ast.Call, function: str, count: int) -> None:
        node.args[:count] = [
            item if isinstance(item, ast.Starred | ast.Constant) else self.call(function, item)
            for item in node.args[:count]
        ]
        self.has_changed = True

    def _zoned(self, node: ast.Call, name: str, method: str) -> ast.expr | None:
        if name == "datetime.datetime":
            function = "_construct"
        elif name.removeprefix("datetime.datetime.") in _MAKE_DATETIMES:
            function = f"_{name.rpartition('.')[2]}"
        elif method in _OF_DATETIMES and isinstance(node.func, ast.Attribute):
            if isinstance(node.func.value, ast.Call) and self.outside_name(node.func.value.func) == "super":
                return None
            function = f"_{method}"
            node.args.insert(0, node.func.value)
        else:
            return None
        node.func = ast.Constant(None)
        self.descend(node)
        return self.call(f"zoneinfo.{function}", *node.args, keywords=node.keywords)
