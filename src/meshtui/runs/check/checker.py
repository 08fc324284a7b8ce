"""Finding what is wrong with a snippet before any of its calls is sent."""

import ast
from collections.abc import Callable, Collection, Iterator
from typing import Literal

from meshtui.catalog.arguments import wire_key
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError, UnknownNameError
from meshtui.runs.builtins import FUNCTIONS
from meshtui.runs.check import javascript
from meshtui.runs.check.finding import Finding, in_order
from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.unsupported import why_unsupported
from meshtui.sandbox.scopes import ANY_NAME, Scopes
from meshtui.sandbox.source import parse, tidy
from meshtui.text import did_you_mean

MAX_FINDINGS = 100

_MAY_NOT_RUN = (
    *(ast.If, ast.IfExp, ast.BoolOp, ast.For, ast.While, ast.Try, ast.With, ast.Match, ast.Assert, ast.Lambda),
    *(ast.FunctionDef, ast.AsyncFunctionDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)
_NEED_A_VALUE = frozenset(("print", "len", "str", "sorted", "list", "dict", "sum"))


class Checker:
    """The check in two steps, so that a run can wait between them for the servers that the snippet names."""

    def __init__(
        self,
        code: str,
        known_names: Collection[str],
        catalog: Catalog,
        may_see: Callable[[Tool], bool],
        mask: Callable[[str], str],
    ) -> None:
        """`known_names` are the run's inputs and the notebook's variables."""
        self.code, self.indent = tidy(code)
        self.servers: dict[str, list[ast.Attribute]] = {}
        """The uses of each server, once `check_language` has run."""
        self.never_awaited: set[tuple[int | None, str]] = set()
        """The line and the name of each call that plainly lacks its await."""
        self.scopes: Scopes | None = None
        """None where the code could not be read."""
        self._catalog = catalog
        self._may_see = may_see
        self._mask = mask
        self._known = known_names
        self._tree = _NOTHING

    async def check(self) -> list[Finding]:
        """Both steps at once, from the tool lists that are known now, live or cached."""
        return in_order([*await self.check_language(), *await self.check_calls(self.servers)])

    async def check_language(self) -> list[Finding]:
        try:
            self._tree = self.scopes = Scopes(parse(self.code))
        except RecursionError:
            # The sandbox has a parser of its own, and will give its own verdict.
            return []
        except SyntaxError as error:
            line = error.lineno or 1
            message = javascript.python_form(self.code) if javascript.is_javascript(self.code, line) else error.msg
            return [Finding(line, max(1, error.offset or 1) + self.indent, "SyntaxError", message)]
        return _first(finding for node in self._tree.nodes for finding in self._check_node(node))

    async def check_calls(self, server_ids: Collection[str]) -> list[Finding]:
        uses = ((server, node) for server in server_ids for node in self.servers[server])
        return _first(finding for server, node in uses for finding in self._check_use(server, node))

    def _check_node(self, node: ast.AST) -> Iterator[Finding]:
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
            yield self.finding(node, "NotImplementedError", reason)

    def _check_name(self, node: ast.Name) -> Iterator[Finding]:
        name, tree = node.id, self._tree
        if name in self._known or name in modules.NATIVE_BUILTINS or tree.owner(node):
            return
        parent, servers = tree.parents[node], self._catalog.server_names
        if name == "mesh":
            if isinstance(parent, ast.Attribute) and parent.attr in FUNCTIONS:
                yield from self._check_awaited(parent)
            elif isinstance(parent, ast.Attribute):
                hint = did_you_mean(parent.attr, FUNCTIONS) or f" It has: {', '.join(FUNCTIONS)}."
                yield self.finding(parent, "AttributeError", f"mesh has no function {parent.attr}.{hint}")
        elif name in servers:
            try:
                server = servers.resolve(name)
            except UnknownNameError as error:
                yield self.finding(node, "NameError", str(error))
                return
            if isinstance(parent, ast.Attribute):
                self.servers.setdefault(server, []).append(parent)
                yield from self._check_awaited(parent)
        elif not (modules.is_builtin(name) or ANY_NAME in self._known or ANY_NAME in tree.module.bound):
            yield self._unknown_name(node)

    def _unknown_name(self, node: ast.Name) -> Finding:
        name, parent = node.id, self._tree.parents[node]
        if name in javascript.GLOBALS:
            return self.finding(node, "NameError", javascript.python_form(self.code))
        servers = list(self._catalog.server_names.python.values())
        is_receiver = isinstance(parent, ast.Attribute) and isinstance(self._tree.parents[parent], ast.Call)
        if name in javascript.CONSTANTS:
            hint = f" Python writes {javascript.CONSTANTS[name]}."
        elif name == "vars":
            hint = " The sandbox has no vars. Use a dataclass, and dataclasses.asdict."
        elif name in modules.importable():
            hint = f" Add: import {name}"
        else:
            hint = did_you_mean(name, [*servers, *self._tree.module.bound, *self._known])
            if is_receiver and not hint:
                hint = f" The servers are: {', '.join(servers[:30])}." if servers else " No server is configured."
        may_not_run = not is_receiver and any(isinstance(item, _MAY_NOT_RUN) for item, _ in self._tree.ancestors(node))
        return self.finding(node, "NameError", f"name '{name}' is not defined.{hint}", advice=may_not_run)

    def _check_import(self, node: ast.alias) -> Iterator[Finding]:
        statement = self._tree.parents[node]
        module = (statement.module or ".") if isinstance(statement, ast.ImportFrom) else node.name
        if module in modules.importable():
            if isinstance(statement, ast.ImportFrom) and node.name != ANY_NAME:
                yield from self._check_member(node, module, node.name, "ImportError")
            return
        known = sorted(modules.importable() - {"__future__"})
        hint = did_you_mean(module, known) or f" It has: {', '.join(known)}."
        if module in self._catalog.server_names:
            hint = f" A server needs no import: write await {module}.tool(...)."
        yield self.finding(node, "ModuleNotFoundError", f"The sandbox has no module {module}.{hint}")

    def _check_member(self, node: ast.AST, module: str, name: str, kind: str) -> Iterator[Finding]:
        names = modules.names_of(module) if module in modules.importable() else None
        if names is not None and name not in names and not name.startswith("_"):
            hint = did_you_mean(name, names) or f" It has: {', '.join(sorted(names))}."
            if module in self._catalog.server_names:
                hint = f" The server is named {module}_server."
            yield self.finding(node, kind, f"The sandbox's {module} has no {name}.{hint}")

    def _check_use(self, server: str, node: ast.Attribute) -> Iterator[Finding]:
        if (
            server not in self._catalog.server_names.python
            or (tools := self._catalog.server(server)).definitions is None
        ):
            return
        try:
            tool = tools.named(node.attr, self._may_see)
        except UnknownNameError as error:
            yield self.finding(node, "AttributeError", str(error))
            return
        call = self._tree.parents[node]
        # A hidden tool is left to the gate, which refuses it, logs that, and tells nothing of its parameters.
        if isinstance(call, ast.Call) and call.func is node and self._may_see(tool):
            yield from self._check_arguments(tool, call)

    def _check_arguments(self, tool: Tool, call: ast.Call) -> Iterator[Finding]:
        given, is_complete = set(), not call.args
        for keyword in call.keywords:
            try:
                given.add(keyword.arg and wire_key(tool, keyword.arg))
            except ArgumentError as error:
                is_complete = False
                yield self.finding(keyword, "TypeError", str(error))
        if any(isinstance(argument, ast.Constant | ast.JoinedStr | ast.List) for argument in call.args):
            example = ", ".join(f"{name}=..." for name in list(tool.parameters)[:3])
            message = f"{tool.name}() takes keyword arguments or one dict, as in {tool.name}({example})."
            yield self.finding(call, "TypeError", message)
        missing = [name for name, item in tool.parameters.items() if item.required and item.key not in given]
        if missing and is_complete and None not in given:
            yield self.finding(call, "TypeError", f"{tool.name}() lacks what is required: {', '.join(missing)}.")

    def _check_awaited(self, function: ast.Attribute) -> Iterator[Finding]:
        call = self._tree.parents[function]
        if not isinstance(call, ast.Call) or call.func is not function:
            return
        parent = self._tree.parents[call]
        if isinstance(parent, ast.Subscript | ast.Attribute):
            message = f"Put the call in brackets with its await: (await {ast.unparse(function)}(...))"
            yield self.finding(call, "TypeError", f"{message}, and then take its parts.")
        elif self._is_used_as_value(call) or (
            isinstance(parent, ast.Assign) and all(map(self._is_never_awaited, parent.targets))
        ):
            self.never_awaited.add((call.lineno, function.attr))
            message = f"{ast.unparse(function)}() is never awaited, so it is not sent. Put await before it."
            yield self.finding(call, "MissingAwait", message, advice=True)

    def _check_awaited_function(self, function: ast.AsyncFunctionDef) -> Iterator[Finding]:
        module = self._tree.module.node
        if self._tree.parents[function] is module and not function.decorator_list:
            for statement in ast.iter_child_nodes(module):
                match statement:
                    case ast.Expr(ast.Call(ast.Name(function.name))):
                        message = f"{function.name}() is never awaited, so it does not run. Put await before it."
                        yield self.finding(statement, "RuntimeWarning", message, advice=True)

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
        return all(map(self._is_used_as_value, self._tree.reads.get(target.id, ())))

    def finding(self, node: ast.AST, kind: str, message: str, *, advice: bool = False) -> Finding:
        line, offset = getattr(node, "lineno", 1), getattr(node, "col_offset", 0)
        column = len(self.code.split("\n", line)[line - 1].encode()[:offset].decode(errors="ignore"))
        severity: Literal["error", "warning"] = "warning" if advice or self._is_expected(node, kind) else "error"
        return Finding(line, column + 1 + self.indent, kind, self._mask(message), severity)

    def _is_expected(self, node: ast.AST, kind: str) -> bool:
        """Whether the snippet is ready for this very failure, as with an optional import."""
        is_import = kind in ("ImportError", "ModuleNotFoundError")
        caught = {kind, "ImportError", "Exception", "BaseException"} if is_import else {kind}
        for parent, child in self._tree.ancestors(node):
            if isinstance(parent, ast.If) and ast.unparse(parent.test).endswith("TYPE_CHECKING"):
                return True
            if isinstance(parent, ast.Try) and child in parent.body:
                for handler in parent.handlers:
                    named = ast.walk(handler.type or ast.Name("BaseException"))
                    if any(getattr(item, "id", None) in caught for item in named):
                        return True
        return False


_NOTHING = Scopes(ast.Module([], []))


def _first(findings: Iterator[Finding]) -> list[Finding]:
    return [finding for finding, _ in zip(findings, range(MAX_FINDINGS), strict=False)]
