"""Rewrites of classes: decorated methods, exceptions, enums, TypedDict and NamedTuple."""

import ast
from typing import Any

from meshtui.sandbox.compat.rewrites.base import DESCRIPTORS, Rewrites
from meshtui.sandbox.compat.rewrites.templates import expression, statements


class ClassRewrites(Rewrites):
    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        bases = [self.imported(base) for base in node.bases]
        if "typing.TypedDict" in bases or any(f"record {getattr(base, 'id', '')}" in self.facts for base in node.bases):
            self.facts.add(f"record {node.name}")
            return statements(f"{node.name} = dict")
        if "typing.NamedTuple" in bases:
            return self._named_tuple(node)
        is_enum = any(base.startswith("enum.") for base in bases)
        mixed = self.outside_name(node.bases.pop(0)) if is_enum and len(bases) > 1 else None
        exceptions = [self.is_builtin_exception(base) for base in node.bases]
        self.descend(node)
        node.bases = [
            self.call("_errors.base", base) if is_exception else base
            for base, is_exception in zip(node.bases, exceptions, strict=True)
        ]
        methods = [item for item in node.body if isinstance(item, ast.FunctionDef | ast.AsyncFunctionDef)]
        after = [statement for method in methods for statement in self._decorate(node.name, method)]
        if is_enum:
            targets = [ast.unparse(item.targets[0]) for item in node.body if isinstance(item, ast.Assign)]
            members = [name for name in targets if not name.startswith("_")]
            after += statements(f"_mesh_enum._fill({node.name}, {members!r}, {mixed})")
        # As a last statement, `pass` keeps a call's value from becoming the snippet's result.
        return [node, *after, ast.Pass()] if after or any(exceptions) else node

    def _decorate(self, owner: str, method: ast.FunctionDef | ast.AsyncFunctionDef) -> list[ast.stmt]:
        """The sandbox takes no decorator inside a class, so they are applied once the class is made."""
        decorators, method.decorator_list = method.decorator_list, []
        if not decorators:
            return []
        name, method.name = method.name, self.temporary()
        outermost = ast.unparse(decorators[0])
        is_special = outermost in DESCRIPTORS or outermost == f"{name}.setter"
        function = expression(f"{owner}.{method.name}")
        for decorator in reversed(decorators[is_special:]):
            function = ast.Call(decorator, [function], [])
        if outermost in DESCRIPTORS:
            template = f"{owner}._describes_{name} = _mesh__syntax.Descriptor({outermost!r}, FUNCTION)"
        elif is_special:
            template = f"{owner}._describes_{name}.write = FUNCTION"
        else:
            # Through a plain function, which binds `self` whatever the decorator has returned.
            forward = "lambda function: lambda *given, **named: function(*given, **named)"
            template = f"{owner}.{name} = ({forward})(FUNCTION)"
        return statements(template, FUNCTION=function)

    def _named_tuple(self, node: ast.ClassDef) -> Any:
        fields = [item for item in node.body if isinstance(item, ast.AnnAssign)]
        names = [(ast.unparse(item.target),) for item in fields]
        defaults = ast.List([self.visit(item.value) for item in fields if item.value])
        return statements(f"{node.name} = _mesh_typing.NamedTuple({node.name!r}, {names!r}, LIST)", LIST=defaults)
