"""Which names a snippet binds, and which it takes from outside, by Python's rules of scope."""

import ast
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

ANY_NAME = "*"
"""Stands among the bound names where `exec` or `import *` may have bound anything."""

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_NOT_EVALUATED = frozenset(("annotation", "returns", "ctx", "op", "ops"))
_MAX_DOTS = 16
"""No import has a longer dotted name. Following every chain to its end would take quadratic time."""


class Scope(Struct, eq=False):
    node: ast.AST
    parent: "Scope | None" = None
    bound: dict[str, set[str | None]] = field(default_factory=dict)
    """For each name, all that is bound to it: the dotted name of an import, or None for anything else."""
    outer: dict[str, bool] = field(default_factory=dict)
    """Names declared `global` (true) or `nonlocal` (false)."""


class Scopes:
    """The result of one walk over a tree. It leaves out annotations and constants, which bind and read nothing."""

    def __init__(self, tree: ast.Module) -> None:
        self.module = Scope(tree)
        self.nodes: list[ast.AST] = []
        self.parents: dict[ast.AST, ast.AST] = {}
        self.reads: dict[str, list[ast.Name]] = {}
        self.opened: dict[ast.AST, Scope] = {}
        """The scope of each function, class and comprehension."""
        self.is_outline = False
        self._scope_of: dict[ast.AST, Scope] = {}
        self._bodies: dict[ast.AST, frozenset[ast.AST]] = {}
        stack: list[tuple[ast.AST, Scope]] = [(tree, self.module)]
        while stack:
            node, scope = stack.pop()
            self.nodes.append(node)
            scope = self._scope_of.setdefault(node, scope)
            self._bind(node, scope)
            children = list(self._children(node, scope))
            self.parents.update((child, node) for child, _ in children)
            stack += reversed(children)

    @classmethod
    def outline(cls, servers: Iterable[str]) -> "Scopes":
        """Stands for a tree that is too large to keep. It tells only which servers the snippet names."""
        scopes = cls(ast.Module([ast.Expr(ast.Name(name, ast.Load())) for name in servers], []))
        scopes.is_outline = True
        return scopes

    def owner(self, node: ast.Name) -> Scope | None:
        """The scope that binds this name, or None if the snippet does not."""
        start = self._scope_of.get(node)
        scope = start
        while scope:
            if scope.outer.get(node.id):
                scope = self.module
            if node.id in scope.bound and (scope is start or not isinstance(scope.node, ast.ClassDef)):
                return scope
            scope = scope.parent
        return None

    def imported(self, node: ast.AST, earlier: dict[str, str | None] | None = None) -> str | None:
        """The dotted name that `a.b.c` stands for, where `a` is an import and nothing else."""
        attributes: list[str] = []
        while isinstance(node, ast.Attribute) and len(attributes) < _MAX_DOTS:
            attributes.append(node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        owner = self.owner(node)
        meanings = owner.bound[node.id] if owner else {(earlier or {}).get(node.id)}
        root = next(iter(meanings)) if len(meanings) == 1 else None
        return None if root is None else ".".join([root, *reversed(attributes)])

    def is_in_body(self, node: ast.AST) -> bool:
        """Whether this is a statement of its parent's first block, and not of an `else`, `except` or `finally`."""
        parent = self.parents[node]
        if parent not in self._bodies:
            self._bodies[parent] = frozenset(getattr(parent, "body", ()))
        return node in self._bodies[parent]

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each node that holds this one, innermost first, with its child on the way."""
        while (parent := self.parents.get(node)) is not None:
            yield parent, node
            node = parent

    def _children(self, node: ast.AST, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
        inner = scope
        if isinstance(node, (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef)):
            inner = self.opened[node] = Scope(node, scope)
        if isinstance(node, _COMPREHENSIONS):
            self._scope_of[node.generators[0].iter] = scope
        if isinstance(node, _FUNCTIONS):
            given = node.args
            for argument in (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg):
                if argument:
                    inner.bound[argument.arg] = {None}
        for name, value in ast.iter_fields(node):
            if name not in _NOT_EVALUATED:
                for child in value if isinstance(value, list) else (value,):
                    if isinstance(child, ast.AST) and not isinstance(child, ast.Constant):
                        yield child, inner if name == "body" or isinstance(node, _COMPREHENSIONS) else scope

    def _bind(self, node: ast.AST, scope: Scope) -> None:
        name, meaning = None, None
        if isinstance(node, ast.Name):
            if isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
                name = node.id
                while isinstance(self.parents[node], ast.NamedExpr) and isinstance(scope.node, _COMPREHENSIONS):
                    scope = scope.parent or self.module
            else:
                self.reads.setdefault(node.id, []).append(node)
                if node.id == "exec":
                    name, scope = ANY_NAME, self.module
        elif isinstance(node, ast.alias):
            statement = self.parents[node]
            name = node.asname or node.name.partition(".")[0]
            meaning = node.name if node.asname else name
            if isinstance(statement, ast.ImportFrom):
                meaning = f"{statement.module}.{node.name}"
        elif isinstance(node, ast.Global | ast.Nonlocal):
            scope.outer.update(dict.fromkeys(node.names, isinstance(node, ast.Global)))
        else:
            # Definitions, `except ... as name`, and the captures of patterns.
            name = getattr(node, "name", None) or getattr(node, "rest", None)
        if isinstance(name, str) and scope.outer.get(name) is not False:
            (self.module if name in scope.outer else scope).bound.setdefault(name, set()).add(meaning)
