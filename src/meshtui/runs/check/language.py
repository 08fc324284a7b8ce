"""The part of the check that needs no tool list. It takes and gives plain data, so it can run in a helper process."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from msgspec import Struct, field

from meshtui.catalog.names import RESERVED_SERVER_NAMES, NameTable
from meshtui.errors import UnknownNameError
from meshtui.runs.check import javascript
from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.unsupported import why_unsupported
from meshtui.sandbox.scopes import ANY_NAME, Scopes
from meshtui.sandbox.source import parse
from meshtui.text import did_you_mean

MAX_FINDINGS = 100

_MAX_SUGGESTIONS = 10
"""Finding the closest name means comparing it with every other, so only the first few mistakes get a suggestion."""
_MAX_SUGGESTED_LENGTH = 40
_MAX_CHOICES = 2_000
_MAX_NAME_LENGTH = 1_000
_ANY_FAILURE = "*"
_FAILURES = frozenset(
    (
        *("AttributeError", "ImportError", "ModuleNotFoundError", "NameError", "NotImplementedError", "TypeError"),
        *("Exception", "BaseException"),
    )
)
"""The names in an `except` clause that can make a mistake an expected one."""
_MAY_NOT_RUN = (
    *(ast.If, ast.IfExp, ast.BoolOp, ast.For, ast.While, ast.Try, ast.With, ast.Match, ast.Assert, ast.Lambda),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_NEED_A_VALUE = frozenset(("print", "len", "str", "sorted", "list", "dict", "sum"))


class Place(NamedTuple):
    line: int
    offset: int
    """From the start of the line, in bytes of UTF-8."""
    caught: frozenset[str] = frozenset()
    """The exceptions that the `try` statements around it name."""

    def expects(self, kind: str) -> bool:
        """Whether the snippet is ready for this very failure, as with an optional import."""
        is_import = kind in ("ImportError", "ModuleNotFoundError")
        wider = ("ImportError", "Exception", "BaseException") if is_import else ()
        return not self.caught.isdisjoint((kind, _ANY_FAILURE, *wider))


class Mistake(NamedTuple):
    place: Place
    kind: str
    message: str
    is_advice: bool = False


class Use(NamedTuple):
    """One `server.tool` in the snippet, with the form of its call."""

    place: Place
    server: str
    tool: str
    """Both are spelled as in the snippet."""
    keywords: tuple[tuple[str | None, Place], ...] | None = None
    """None if it is not called. A name of None stands for `**more`."""
    has_positional: bool = False
    has_literal: bool = False
    """Whether a positional argument is plainly not a dict."""


class Reading(Struct):
    mistakes: list[Mistake] = field(default_factory=list)
    uses: dict[str, list[Use]] = field(default_factory=dict)
    never_awaited: set[tuple[int | None, str]] = field(default_factory=set)
    scopes: Scopes | None = None


def read(code: str, known: Collection[str], servers: NameTable, mesh_functions: Collection[str]) -> Reading:
    try:
        scopes = Scopes(parse(code))
    except RecursionError:
        # The sandbox has a parser of its own, and will give its own verdict.
        return Reading()
    except SyntaxError as error:
        line = error.lineno or 1
        message = javascript.python_form(code) if javascript.is_javascript(code, line) else error.msg
        text = "".join(code.split("\n", line)[line - 1 : line])
        column = max(1, error.offset or 1) - 1
        offset = len(text[:column].ljust(column).encode(errors="replace"))
        return Reading([Mistake(Place(line, offset), "SyntaxError", message)])
    return _Reader(code, scopes, known, servers, mesh_functions).read()


def read_in_outline(code: str, known: Collection[str], servers: NameTable, mesh_functions: Collection[str]) -> Reading:
    """`read` for a helper process, whose syntax tree is too large to send back."""
    reading = read(code, known, servers, mesh_functions)
    if reading.scopes:
        reading.scopes = Scopes.outline(name for name in reading.scopes.reads if name == "mesh" or name in servers)
    return reading


class _Reader:
    def __init__(
        self, code: str, scopes: Scopes, known: Collection[str], servers: NameTable, mesh_functions: Collection[str]
    ) -> None:
        self._code = code
        self._tree = scopes
        self._known = known
        self._servers = servers
        self._mesh_functions = mesh_functions
        self._reading = Reading(scopes=scopes)
        self._suggestions: dict[str, str] = {}
        self._forms: Counter[object] = Counter()
        self._only_values: dict[str, bool] = {}
        self._caught: dict[ast.AST, frozenset[str]] = {scopes.module.node: frozenset()}
        self._handled: dict[ast.Try, frozenset[str]] = {}

    def read(self) -> Reading:
        mistakes = (mistake for node in self._tree.nodes for mistake in self._check_node(node))
        self._reading.mistakes = list(islice(mistakes, MAX_FINDINGS))
        return self._reading

    def _check_node(self, node: ast.AST) -> Iterator[Mistake]:
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                yield from self._check_name(node)
        elif isinstance(node, ast.alias):
            yield from self._check_import(node)
        elif isinstance(node, ast.Attribute):
            if isinstance(node.value, ast.Name) and (module := self._tree.imported(node.value)):
                yield from self._check_member(node, module, node.attr, "AttributeError")
        elif isinstance(node, ast.AsyncFunctionDef):
            yield from self._check_awaited_function(node)
        if reason := why_unsupported(node, self._tree):
            yield self._mistake(node, "NotImplementedError", reason)

    def _check_name(self, node: ast.Name) -> Iterator[Mistake]:
        name, tree = node.id, self._tree
        if name in self._known or name in modules.NATIVE_BUILTINS or tree.owner(node):
            return
        parent, servers = tree.parents[node], self._servers
        if name == "mesh":
            if isinstance(parent, ast.Attribute) and parent.attr in self._mesh_functions:
                yield from self._check_awaited(parent)
            elif isinstance(parent, ast.Attribute):
                functions = self._mesh_functions
                hint = self._suggest(parent.attr, functions, among="mesh") or f" It has: {', '.join(functions)}."
                yield self._mistake(parent, "AttributeError", f"mesh has no function {parent.attr}.{hint}")
        elif name in servers:
            try:
                server = servers.resolve(name)
            except UnknownNameError as error:
                yield self._mistake(node, "NameError", str(error))
                return
            if isinstance(parent, ast.Attribute):
                self._note_use(server, name, parent)
                yield from self._check_awaited(parent)
        elif not (modules.is_builtin(name) or ANY_NAME in self._known or ANY_NAME in tree.module.bound):
            yield self._unknown_name(node)

    def _unknown_name(self, node: ast.Name) -> Mistake:
        name, parent = node.id, self._tree.parents[node]
        if name in javascript.GLOBALS:
            return self._mistake(node, "NameError", self._python_form)
        servers = list(self._servers.python.values())
        is_receiver = isinstance(parent, ast.Attribute) and isinstance(self._tree.parents[parent], ast.Call)
        if name in javascript.CONSTANTS:
            hint = f" Python writes {javascript.CONSTANTS[name]}."
        elif name == "vars":
            hint = " The sandbox has no vars. Use a dataclass, and dataclasses.asdict."
        elif name in modules.importable():
            hint = f" Add: import {name}"
        else:
            hint = self._suggest(name, chain(servers, self._tree.module.bound, self._known), among="names")
            if is_receiver and not hint:
                hint = f" The servers are: {', '.join(servers[:30])}." if servers else " No server is configured."
        may_not_run = not is_receiver and any(isinstance(item, _MAY_NOT_RUN) for item, _ in self._tree.ancestors(node))
        return self._mistake(node, "NameError", f"name '{name}' is not defined.{hint}", advice=may_not_run)

    def _check_import(self, node: ast.alias) -> Iterator[Mistake]:
        statement = self._tree.parents[node]
        module = (statement.module or ".") if isinstance(statement, ast.ImportFrom) else node.name
        if module in modules.importable():
            if isinstance(statement, ast.ImportFrom) and node.name != ANY_NAME:
                yield from self._check_member(node, module, node.name, "ImportError")
            return
        known = sorted(modules.importable() - {"__future__"})
        hint = self._suggest(module, known, among="modules") or f" It has: {', '.join(known)}."
        if module in self._servers:
            hint = f" A server needs no import: write await {module}.tool(...)."
        yield self._mistake(node, "ModuleNotFoundError", f"The sandbox has no module {module}.{hint}")

    def _check_member(self, node: ast.AST, module: str, name: str, kind: str) -> Iterator[Mistake]:
        names = modules.names_of(module) if module in modules.importable() else None
        if names is not None and name not in names and not name.startswith("_"):
            hint = self._suggest(name, names, among=module) or f" It has: {', '.join(sorted(names))}."
            if module in RESERVED_SERVER_NAMES and module in self._servers:
                hint = f" The server is named {module}_server."
            elif module in self._servers:
                hint = f" The import hides the server {module}. Leave it out, or write: from {module} import ..."
            yield self._mistake(node, kind, f"The sandbox's {module} has no {name}.{hint}")

    def _note_use(self, server: str, spelling: str, node: ast.Attribute) -> None:
        use, call = Use(self._place(node), spelling, node.attr[:_MAX_NAME_LENGTH]), self._tree.parents[node]
        names: tuple[str | None, ...] | None = None
        if isinstance(call, ast.Call) and call.func is node:
            names = tuple(keyword.arg and keyword.arg[:_MAX_NAME_LENGTH] for keyword in call.keywords)
            keywords = tuple(zip(names, map(self._place, call.keywords), strict=True))
            has_literal = any(isinstance(item, ast.Constant | ast.JoinedStr | ast.List) for item in call.args)
            use = Use(self._place(call), spelling, use.tool, keywords, bool(call.args), has_literal)
        # Uses of one form have the same mistakes, and no more than this many are ever shown.
        form = (spelling, use.tool, names, use.has_positional, use.has_literal)
        self._forms[form] += 1
        if self._forms[form] <= MAX_FINDINGS:
            self._reading.uses.setdefault(server, []).append(use)

    def _check_awaited(self, function: ast.Attribute) -> Iterator[Mistake]:
        call = self._tree.parents[function]
        if not isinstance(call, ast.Call) or call.func is not function:
            return
        parent = self._tree.parents[call]
        if isinstance(parent, ast.Subscript | ast.Attribute):
            message = f"Put the call in brackets with its await: (await {ast.unparse(function)}(...))"
            yield self._mistake(call, "TypeError", f"{message}, and then take its parts.")
        elif self._is_used_as_value(call) or (
            isinstance(parent, ast.Assign) and all(map(self._is_never_awaited, parent.targets))
        ):
            self._reading.never_awaited.add((call.lineno, function.attr))
            message = f"{ast.unparse(function)}() is never awaited, so it is not sent. Put await before it."
            yield self._mistake(call, "MissingAwait", message, advice=True)

    def _check_awaited_function(self, function: ast.AsyncFunctionDef) -> Iterator[Mistake]:
        if self._tree.parents[function] is self._tree.module.node and not function.decorator_list:
            for statement in self._bare_calls.get(function.name, ()):
                message = f"{function.name}() is never awaited, so it does not run. Put await before it."
                yield self._mistake(statement, "RuntimeWarning", message, advice=True)

    @cached_property
    def _bare_calls(self) -> dict[str, list[ast.AST]]:
        """The top-level statements that only call a function, by the function's name."""
        calls: dict[str, list[ast.AST]] = {}
        for statement in ast.iter_child_nodes(self._tree.module.node):
            match statement:
                case ast.Expr(ast.Call(ast.Name(name))):
                    calls.setdefault(name, []).append(statement)
        return calls

    def _is_used_as_value(self, node: ast.AST) -> bool:
        parent = self._tree.parents[node]
        if isinstance(parent, ast.Call):
            return isinstance(parent.func, ast.Name) and parent.func.id in _NEED_A_VALUE
        return isinstance(
            parent, ast.Expr | ast.Subscript | ast.Attribute | ast.For | ast.comprehension | ast.FormattedValue
        )

    def _is_never_awaited(self, target: ast.expr) -> bool:
        if not isinstance(target, ast.Name):
            return False
        if target.id not in self._only_values:
            self._only_values[target.id] = all(map(self._is_used_as_value, self._tree.reads.get(target.id, ())))
        return self._only_values[target.id]

    @cached_property
    def _python_form(self) -> str:
        return javascript.python_form(self._code)

    def _suggest(self, name: str, choices: Iterable[str], *, among: str) -> str:
        key = f"{among}.{name}"
        if key not in self._suggestions and len(self._suggestions) < _MAX_SUGGESTIONS:
            choices = islice(choices, _MAX_CHOICES)
            self._suggestions[key] = did_you_mean(name, choices) if len(name) <= _MAX_SUGGESTED_LENGTH else ""
        return self._suggestions.get(key, "")

    def _mistake(self, node: ast.AST, kind: str, message: str, *, advice: bool = False) -> Mistake:
        return Mistake(self._place(node), kind, message, advice)

    def _place(self, node: ast.AST) -> Place:
        path, outer = [], node
        while outer not in self._caught:
            path.append(outer)
            outer = self._tree.parents[outer]
        caught = self._caught[outer]
        for child in reversed(path):
            if isinstance(outer, ast.If) and _is_for_type_checkers(outer.test):
                caught |= {_ANY_FAILURE}
            elif isinstance(outer, ast.Try) and self._tree.is_in_body(child):
                caught |= self._handled_by(outer)
            self._caught[child], outer = caught, child
        return Place(getattr(node, "lineno", 1), getattr(node, "col_offset", 0), caught)

    def _handled_by(self, statement: ast.Try) -> frozenset[str]:
        if statement not in self._handled:
            named = (item for each in statement.handlers for item in ast.walk(each.type or ast.Name("BaseException")))
            self._handled[statement] = _FAILURES.intersection(getattr(item, "id", None) for item in named)
        return self._handled[statement]


def _is_for_type_checkers(test: ast.expr) -> bool:
    """Whether the condition ends in `TYPE_CHECKING`."""
    while isinstance(test, ast.UnaryOp | ast.BoolOp):
        test = test.operand if isinstance(test, ast.UnaryOp) else test.values[-1]
    return str(getattr(test, "id", None) or getattr(test, "attr", None)).endswith("TYPE_CHECKING")
