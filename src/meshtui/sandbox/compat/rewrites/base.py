"""What all rewrites share: the walk, and what is known about the snippet as a whole."""

import ast
import builtins
from collections.abc import Callable
from typing import Any

from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.rewrites.templates import expression
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import SavedState

DESCRIPTORS = ("property", "staticmethod", "classmethod")

_FACTS_OF_IMPORTS = {
    "asyncio.wait_for": "cancels",
    "asyncio.TaskGroup": "cancels",
    "asyncio.timeout": "cancels",
    "functools.cmp_to_key": "orders",
    "itertools.count": "lazy",
    "itertools.cycle": "lazy",
    "io.StringIO": "buffers",
    "html.parser.HTMLParser": "computes",
}
_FACTS_OF_METHODS = {
    **dict.fromkeys(("__lt__", "__le__", "__gt__", "__ge__"), "orders"),
    "__len__": "sizes",
    "__bool__": "sizes",
    "__ne__": "differs",
    **dict.fromkeys(("__str__", "__repr__"), "texts"),
}
_FACTS_OF_MODULES = {
    **dict.fromkeys(("ast", "calendar", "difflib", "email", "yaml"), "computes errors"),
    "configparser": "computes errors sections sizes",
    "xml": "computes errors sizes",
    "zoneinfo": "computes errors zones",
    "datetime": "dates",
    "json": "json",
}
JSON_DETAILS = ("colno", "doc", "lineno", "msg", "pos")


class Rewrites:
    """A method `visit_Kind` gets a node whose children are as written, and must call `descend` on it.

    A fact switches on the rewrites that only some snippets need. A notebook keeps facts for its later snippets.
    """

    def __init__(self, scopes: Scopes, state: SavedState, is_server: Callable[[str], bool]) -> None:
        self.scopes = scopes
        self.has_changed = False
        self.facts = set(state.facts)
        self.callees = {node: node.func for node in scopes.nodes if isinstance(node, ast.Call)}
        """As written, where the call's own `func` may have been rewritten already."""
        self._variables = state.variables
        self._is_server = is_server
        self._temporaries = f"_mesh_{state.feeds}_", iter(range(10**9))
        self.facts.update(filter(None, map(self._fact_of, scopes.nodes)))
        for node in scopes.nodes:
            if isinstance(node, ast.alias):
                module = getattr(scopes.parents[node], "module", None) or node.name
                self.facts.update(_FACTS_OF_MODULES.get(module.partition(".")[0], "").split())
            elif isinstance(node, ast.ClassDef) and self._is_mixed_enum(node):
                self.facts.update(("mixes", "orders"))
        if any(fact.startswith("enum ") for fact in self.facts):
            self.facts.add("sizes")

    def visit(self, node: ast.AST) -> Any:
        result = getattr(self, f"visit_{type(node).__name__}", self.descend)(node)
        if result is not node:
            self.has_changed = True
            for item in result if isinstance(result, list) else [result]:
                item.lineno = getattr(item, "lineno", 0) or getattr(node, "lineno", 0)
        return result

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node

    def descend(self, node: Any) -> Any:
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                visited = [self.visit(item) if isinstance(item, ast.AST) else item for item in value]
                value[:] = [part for item in visited for part in (item if isinstance(item, list) else [item])]
            elif isinstance(value, ast.AST) and name not in ("annotation", "returns", "ctx"):
                setattr(node, name, self.visit(value))
        if "sizes" in self.facts:
            return self._with_own_truth(node)
        return node

    def temporary(self) -> str:
        prefix, numbers = self._temporaries
        return f"{prefix}{next(numbers)}"

    def outside_name(self, node: ast.AST) -> str | None:
        """The name that `node` reads, if no snippet has bound it: a builtin or a server."""
        if isinstance(node, ast.Name) and node.id not in self._variables and not self.scopes.owner(node):
            return node.id
        return None

    def is_server(self, node: ast.AST) -> bool:
        name = self.outside_name(node)
        return name is not None and name not in modules.NATIVE_BUILTINS and self._is_server(name)

    def is_builtin_exception(self, node: ast.AST) -> bool:
        name = self.outside_name(node) or ""
        kind = RuntimeError if name == "ToolError" else getattr(builtins, name, None)
        is_native = name == "ToolError" or name in modules.NATIVE_BUILTINS
        return is_native and isinstance(kind, type) and issubclass(kind, BaseException)

    def has_unusual_arguments(self, call: ast.Call) -> bool:
        """Whether a builtin exception may be given something other than one string."""
        if not call.args or not self.is_builtin_exception(call.func):
            return False
        first = call.args[0]
        is_text = isinstance(first, ast.JoinedStr | ast.BinOp) or isinstance(getattr(first, "value", None), str)
        return len(call.args) > 1 or not is_text

    def imported(self, node: ast.AST) -> str:
        return self.scopes.imported(node, self._variables) or ""

    def call(self, function: str, *args: ast.expr, keywords: list[ast.keyword] | None = None) -> ast.expr:
        """A call to `module.name` of the library."""
        return ast.Call(expression(f"_mesh_{function}"), list(args), keywords or [])

    def _with_own_truth(self, node: Any) -> Any:
        """Every place where a value is taken as true or false asks the library."""
        name = "operand" if isinstance(getattr(node, "op", None), ast.Not) else "test"
        if hasattr(node, name):
            setattr(node, name, self.call("_special.truth", getattr(node, name)))
            self.has_changed = True
        elif isinstance(node, ast.comprehension | ast.BoolOp):
            operands = node.values if isinstance(node, ast.BoolOp) else node.ifs
            operands[:] = [self.call("_special.truth", operand) for operand in operands]
            self.has_changed = True
        return self.call("_special.last_tested", node) if isinstance(node, ast.BoolOp) else node

    def _is_mixed_enum(self, node: ast.ClassDef) -> bool:
        bases = [self.imported(base) for base in node.bases]
        return any(base.startswith("enum.") for base in bases) and bases != ["enum.Enum"]

    def _fact_of(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Del):
                return f"deleted {node.id}"
            if node.id in ("ConnectionError", "EOFError"):
                return "errors"
            if node.id == "__ne__":
                return "differs"
            return _FACTS_OF_IMPORTS.get(self.imported(node))
        if isinstance(node, ast.Attribute):
            if node.attr == "cancel" and not self.is_server(node.value):
                return "cancels"
            if node.attr in JSON_DETAILS:
                return "details"
            return _FACTS_OF_IMPORTS.get(self.imported(node))
        if isinstance(node, ast.Call):
            is_ordered = any(keyword.arg == "order" for keyword in node.keywords)
            if is_ordered and self.imported(node.func) == "dataclasses.dataclass":
                return "orders"
            if any(keyword.arg in ("compare", "repr") for keyword in node.keywords):
                return "fields" if self.imported(node.func) == "dataclasses.field" else None
            return "errors" if self.has_unusual_arguments(node) else None
        if isinstance(node, ast.ClassDef):
            if any(self.imported(base).startswith("enum.") for base in node.bases):
                return f"enum {node.name}"
            return "errors" if any(map(self.is_builtin_exception, node.bases)) else None
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if any(self.outside_name(decorator) in DESCRIPTORS for decorator in node.decorator_list):
                return f"descriptor {node.name}"
            return _FACTS_OF_METHODS.get(node.name)
        is_kept = isinstance(node, ast.GeneratorExp) and not isinstance(self.scopes.parents[node], ast.Call)
        return "lazy" if is_kept or isinstance(node, ast.Yield | ast.YieldFrom) else None
