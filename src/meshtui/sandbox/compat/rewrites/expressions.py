"""Rewrites of names, attributes, calls, awaits and generator expressions."""

import ast
from functools import cached_property
from typing import Any

from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.rewrites.base import DESCRIPTORS, JSON_DETAILS, Rewrites
from meshtui.sandbox.compat.rewrites.templates import expression

_REPLACED_WHERE = {
    "mixes": {"isinstance": "enum._is_instance"},
    "errors": {"isinstance": "_errors.is_instance", "issubclass": "_errors.is_subclass"},
    "orders": {"sorted": "_special.ordered_sorted", "min": "_special.ordered_min", "max": "_special.ordered_max"},
    "sizes": {
        "len": "_special.length",
        "bool": "_special.truth",
        **{name: f"_special.{name}_true" for name in ("any", "all", "filter")},
    },
}
"""For each fact, the builtins that the library then stands in for."""
_ADDED_METHODS = {
    **{name: f"_methods.{name}" for name in ("isocalendar", "translate", "difference_update", "intersection_update")},
    **{name: f"_methods.{name}" for name in ("move_to_end", "format_map")},
    "sub": "re._sub",
    "subn": "re._subn",
    "cancel": "asyncio._cancel",
    "cancelled": "asyncio._cancelled",
}
_ADDED_CLASS_METHODS = frozenset(
    (
        "str.maketrans",
        "set.union",
        "set.intersection",
        "set.difference",
        *(f"datetime.datetime.{name}" for name in ("utcnow", "utcfromtimestamp", "today", "fromisoformat")),
    )
)
_SPECIAL_ATTRIBUTES = {"__class__": "class_of", "__getitem__": "item_getter"}
_USUAL_ARGUMENTS = {"union": 1, "intersection": 1, "difference": 1, "popitem": 0, "groups": 0}
"""Methods that the sandbox has, but only with this many arguments."""
_MAKE_LISTS = ("zip", "enumerate", "reversed")
_CHANGE_A_LIST = ("append", "extend", "insert", "pop", "remove", "clear", "sort", "reverse")
_METHOD_NAMES = frozenset(name for names in modules.BUILTIN_METHODS.values() for name in names if name[0] != "_")
CONSUMERS = frozenset("list tuple set frozenset dict sum sorted min max join extend update Counter mean".split())  # noqa: SIM905
"""Each reads a generator to its end, so a list does as well, and costs less."""
_TAKE_AN_ITERABLE = CONSUMERS | {"len", "iter", "enumerate", "reversed"}


class ExpressionRewrites(Rewrites):
    def visit_Name(self, node: ast.Name) -> Any:
        if not isinstance(node.ctx, ast.Load):
            return node
        if f"deleted {node.id}" in self.facts:
            return self.call("_syntax.undeleted", node, ast.Constant(node.id))
        if f"enum {node.id}" in self.facts and (members := self._enum_members(node)):
            return members
        name = self.outside_name(node)
        if name is None:
            return self._from_library(node) or node
        if name == "ToolError":
            # The host cannot be asked for a name from inside a sort key or a generator.
            node.id = "RuntimeError"
            is_nested = any(isinstance(item, ast.Lambda) for item, _ in self.scopes.ancestors(node))
            return ast.Name(node.id) if is_nested else node
        if name not in modules.NATIVE_BUILTINS:
            is_added = name not in DESCRIPTORS and not self.is_server(node) and name in modules.added_names("builtins")
            return expression(f"_mesh_builtins.{name}") if is_added else node
        for fact, replacements in _REPLACED_WHERE.items():
            # As a value, `bool` must stay a type.
            if name in replacements and fact in self.facts and (name != "bool" or self._call_of(node)):
                return expression(f"_mesh_{replacements[name]}")
        return node

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if self.is_server(node.value):
            return node
        dotted = self.imported(node) or f"{self.outside_name(node.value)}.{node.attr}"
        if dotted in _ADDED_CLASS_METHODS:
            return expression(f"_mesh__methods.{node.attr}")
        if dotted == "datetime.date.fromisoformat" and not self._call_of(node):
            return expression("lambda _mesh_text: METHOD(_mesh_text)", METHOD=node)
        if self.imported(node):
            return self._from_library(node) or self.descend(node)
        if isinstance(node.value, ast.Call) and self.outside_name(node.value.func) == "super":
            return self._inherited(node)
        is_called = self._call_of(node) is not None
        is_described = f"descriptor {node.attr}" in self.facts and node.attr != "setter"
        is_unbound = node.attr in modules.BUILTIN_METHODS.get(self.outside_name(node.value) or "", ())
        is_called = is_called and not (is_unbound and not node.attr.startswith("from"))
        owner, name = self.descend(node).value, ast.Constant(node.attr)
        if node.attr in _SPECIAL_ATTRIBUTES and isinstance(node.ctx, ast.Load):
            return self.call(f"_methods.{_SPECIAL_ATTRIBUTES[node.attr]}", owner)
        is_detail = node.attr in JSON_DETAILS and "json" in self.facts and not (is_called or is_described)
        if is_detail and isinstance(node.ctx, ast.Load):
            return self.call("json._detail", owner, name)
        if not isinstance(node.ctx, ast.Load):
            return ast.Subscript(self.call("_syntax.Attributes", owner), name, node.ctx) if is_described else node
        if is_described or (node.attr in _METHOD_NAMES and not is_called):
            call = expression(f"lambda owner, /, *given, **named: owner.{node.attr}(*given, **named)")
            return self.call("_syntax.bound_method", owner, name, call, ast.Constant(is_called))
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        function, name = node.func, self.outside_name(node.func)
        is_method = isinstance(function, ast.Attribute) and not (
            self.is_server(function.value) or self.imported(function)
        )
        is_unusual, first = self.has_unusual_arguments(node), next(iter(node.args), None)
        is_lazy = isinstance(first, ast.GeneratorExp) and self._may_be_lazy(first)
        is_listed = isinstance(first, ast.GeneratorExp) or (
            isinstance(first, ast.Call)
            and (self.outside_name(first.func) in _MAKE_LISTS or getattr(first.func, "attr", None) == "finditer")
        )
        is_watched = "lazy" in self.facts or self._is_changed_by_its_loop(node)
        given = [*node.args, *(keyword.value for keyword in node.keywords)]
        if self.imported(function) == "datetime.timedelta" and any(
            not (isinstance(item, ast.Constant) and isinstance(item.value, int)) for item in given
        ):
            node.func, self.has_changed = expression("_mesh__methods.timedelta"), True
        is_textual = any(isinstance(getattr(item, "value", item), str | bytes | ast.JoinedStr) for item in node.args)
        self.descend(node)
        args, keywords = node.args, node.keywords
        if is_unusual:
            return self.call("_errors.make", node.func, *args)
        if is_method and isinstance(node.func, ast.Attribute):
            method, is_starred = node.func.attr, isinstance(first, ast.Starred)
            if method in ("join", "writerow", "writerows") and first and not is_starred and "mixes" in self.facts:
                args[0] = self.call("enum._plain_rows" if method == "writerows" else "enum._plain_parts", args[0])
            is_dated = method == "replace" and args and "dates" in self.facts and not is_textual
            is_lacking = method in _USUAL_ARGUMENTS and (
                keywords or is_starred or len(args) != _USUAL_ARGUMENTS[method]
            )
            if is_dated or is_lacking or method in _ADDED_METHODS:
                stand_in = _ADDED_METHODS.get(method, f"_methods.{method}")
                return self.call(stand_in, node.func.value, *args, keywords=keywords)
            if method == "sort" and "orders" in self.facts:
                return self.call("_special.sort", node.func.value, *args, keywords=keywords)
        if is_lazy and (name == "next" or (name in ("any", "all") and "sizes" not in self.facts)):
            return self.call(f"_syntax.lazy_{name}", *args)
        if name == "next" and is_listed:
            return ast.Call(node.func, [expression("iter(ITEMS)", ITEMS=args[0]), *args[1:]], keywords)
        if is_watched and (name == "enumerate" or (name == "zip" and not keywords)):
            return self.call(f"_syntax.lazy_{name}", *args, keywords=keywords)
        if name in _MAKE_LISTS and isinstance(self.scopes.parents.get(node), ast.Assign):
            return expression("iter(ITEMS)", ITEMS=node)
        if name in ("hasattr", "getattr"):
            return self.call(f"_syntax.{name[:3]}_attribute", *args)
        if name == "print" and "buffers" in self.facts and any(keyword.arg == "file" for keyword in keywords):
            return self.call("io._print", *args, keywords=keywords)
        return node

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.descend(node)
        own = (ast.Lt, ast.LtE, ast.Gt, ast.GtE) * ("orders" in self.facts) + (ast.NotEq,) * ("differs" in self.facts)
        # The middle of a chain is written twice.
        is_repeatable = all(isinstance(item, ast.Name | ast.Constant | ast.Attribute) for item in node.comparators[:-1])
        if not is_repeatable or not all(isinstance(operator, own) for operator in node.ops):
            return node
        links = [
            self.call("_special.compare", ast.Constant(type(operator).__name__), left, right)
            for operator, left, right in zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
        ]
        return ast.BoolOp(ast.And(), links) if links[1:] else links[0]

    def visit_Starred(self, node: ast.Starred) -> Any:
        may_be_generator = "lazy" in self.facts and isinstance(node.value, ast.Name | ast.Call)
        self.descend(node)
        if may_be_generator and isinstance(node.ctx, ast.Load):
            return ast.Starred(self.call("_syntax.drain", node.value), node.ctx)
        return node

    def visit_Await(self, node: ast.Await) -> Any:
        self.descend(node)
        return ast.Await(self.call("asyncio._step", node.value)) if "cancels" in self.facts else node

    def visit_comprehension(self, node: ast.comprehension) -> Any:
        self.descend(node)
        if not node.is_async:
            return node
        return ast.comprehension(node.target, ast.Await(self.call("_syntax.collect", node.iter)), node.ifs, 0)

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        """The sandbox makes a list at once, which differs wherever the items may not all be asked for, or twice."""
        is_lazy = self._may_be_lazy(node) and not self._is_consumed(node)
        self.descend(node)
        if not is_lazy:
            return node
        value = node.elt
        for depth, loop in enumerate(reversed(node.generators)):
            passing = ast.ListComp(value, [ast.comprehension(loop.target, expression("[_mesh_item]"), loop.ifs, 0)])
            expand = expression("lambda _mesh_item: PASSING", PASSING=passing)
            value = self.call("_syntax.lazy", loop.iter, expand, ast.Constant(depth > 0))
        return value

    def _may_be_lazy(self, node: ast.GeneratorExp) -> bool:
        """Not if it waits or names a server, which only its own frame may do. Its calls are sent only when awaited."""
        inner = set(ast.walk(node)) - set(ast.walk(node.generators[0].iter))
        return not any(
            isinstance(item, ast.Await | ast.NamedExpr)
            or getattr(item, "is_async", False)
            or self.is_server(item)
            or getattr(item, "id", None) in self._functions_with_servers
            for item in inner
        )

    @cached_property
    def _functions_with_servers(self) -> set[str]:
        holders: set[ast.AST] = set()
        for use in filter(self.is_server, self.scopes.nodes):
            for holder, _ in self.scopes.ancestors(use):
                if holder in holders:
                    break
                holders.add(holder)
        return {item.name for item in holders if isinstance(item, ast.FunctionDef)}

    def _is_consumed(self, node: ast.GeneratorExp) -> bool:
        parent = self.scopes.parents[node]
        if isinstance(parent, ast.keyword):
            parent = self.scopes.parents[parent]
        if isinstance(parent, ast.Call):
            function = self.callees[parent]
            if isinstance(function, ast.Attribute):
                return function.attr in CONSUMERS or self.is_server(function.value)
            return getattr(function, "id", None) in CONSUMERS
        return isinstance(parent, ast.Starred | ast.Expr)

    def _is_changed_by_its_loop(self, call: ast.Call) -> bool:
        """Whether a `for` over this call plainly changes one of its arguments, which a copy of those would not show."""
        loop = self.scopes.parents.get(call)
        if not isinstance(loop, ast.For) or self.outside_name(call.func) not in _MAKE_LISTS:
            return False
        sources = {ast.dump(argument) for argument in call.args}
        return any(
            ast.dump(item.value) in sources
            for item in ast.walk(loop)
            if (isinstance(item, ast.Subscript) and not isinstance(item.ctx, ast.Load))
            or (isinstance(item, ast.Attribute) and item.attr in _CHANGE_A_LIST)
        )

    def _call_of(self, node: ast.expr) -> ast.Call | None:
        parent = self.scopes.parents.get(node)
        return parent if isinstance(parent, ast.Call) and parent.func is node else None

    def _from_library(self, node: ast.expr) -> ast.expr | None:
        """The library's stand-in for an imported name, unless the sandbox's own does all that this use needs."""
        dotted = self.imported(node)
        module, _, name = dotted.rpartition(".")
        if name not in (modules.NATIVE.get(module) or ()):
            added = modules.library_name(dotted) if isinstance(node, ast.Attribute) else None
            return expression(added) if added else None
        call = self._call_of(node)
        keywords = {keyword.arg for keyword in call.keywords} if call else set()
        if module == "asyncio" and "cancels" in self.facts:
            name, is_needed = (
                "_cancellable_gather" if name == "gather" else name,
                name in ("gather", "create_task", "wait"),
            )
        elif module == "json":
            is_needed = ("mixes" if "dump" in name else "details") in self.facts and name != "JSONDecodeError"
        elif module == "dataclasses" and "fields" in self.facts:
            is_needed = name in ("dataclass", "field")
        elif module == "re":
            texts = [getattr(item, "value", None) for item in (call.args[: 1 + (name == "sub")] if call else ())]
            is_plain = texts and all(isinstance(text, str) and "$" not in text for text in texts)
            is_needed = (not is_plain or "\\" in "".join(map(str, texts[1:]))) and name in modules.added_names("re")
        else:
            is_needed = bool(keywords & {"return_exceptions", "timeout", "order", "slots"})
            is_needed = is_needed and name in modules.added_names(module)
        return expression(f"_mesh_{module}.{name}") if is_needed else None

    def _inherited(self, node: ast.Attribute) -> ast.expr:
        assert isinstance(node.value, ast.Call)
        given = [self.visit(argument) for argument in node.value.args]
        for holder, child in self.scopes.ancestors(node):
            if (
                not given
                and isinstance(holder, ast.ClassDef)
                and isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
            ):
                first = [*child.args.posonlyargs, *child.args.args][:1]
                given = [ast.Name(name) for name in (holder.name, *(argument.arg for argument in first))]
        return self.call("_syntax.inherited", *given, ast.Constant(node.attr))

    def _enum_members(self, node: ast.Name) -> ast.expr | None:
        """A class cannot be iterated or indexed in the sandbox."""
        parent = self.scopes.parents.get(node)
        if isinstance(parent, ast.Subscript) and parent.value is node:
            return ast.Attribute(node, "__members__")
        is_argument = isinstance(parent, ast.Call) and getattr(self.callees[parent], "id", None) in _TAKE_AN_ITERABLE
        return self.call("enum._members", node) if is_argument or getattr(parent, "iter", None) is node else None
