"""Python that the sandbox cannot run, or would run with another meaning."""

import ast
import re

from meshtui.sandbox.scopes import Scopes

_IGNORED_METHODS = frozenset(
    f"__{name}__"
    for name in """setattr getattr getattribute delattr format get set delete set_name init_subclass del
    iadd isub imul imatmul itruediv ifloordiv imod ipow ilshift irshift ior iand ixor""".split()  # noqa: SIM905
)
_BUILTIN_BASES = frozenset(("dict", "list", "set", "tuple", "str", "int", "float"))
_MAY_HOLD_YIELD = (ast.For, ast.AsyncFor, ast.While, ast.Try, ast.With, ast.AsyncWith)


def why_unsupported(node: ast.AST, scopes: Scopes) -> str | None:
    """What is wrong with this one node, and what to write in its place."""
    if isinstance(node, ast.TryStar):
        return "The sandbox has no except*. Use except, or gather(..., return_exceptions=True)."
    if isinstance(node, ast.Yield | ast.YieldFrom):
        return _about_yield(node, scopes)
    if isinstance(node, ast.ClassDef):
        if any(keyword.arg == "metaclass" for keyword in node.keywords):
            return "The sandbox has no metaclasses. Use a plain class."
        base = node.bases[0] if len(node.bases) == 1 else None
        if isinstance(base, ast.Name) and base.id in _BUILTIN_BASES and not scopes.owner(base):
            return f"The sandbox cannot subclass {base.id}. Keep one in an attribute."
        is_named_tuple = "typing.NamedTuple" in map(scopes.imported, node.bases)
        for item in node.body:
            if not isinstance(
                item, ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign | ast.AnnAssign | ast.Expr | ast.Pass
            ):
                return "In the sandbox a class may hold only methods and variables."
            if isinstance(item, ast.FunctionDef) and is_named_tuple:
                return "In the sandbox a NamedTuple cannot have methods. Use a dataclass."
    if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Del):
        return "The sandbox cannot delete an attribute. Set it to None."
    if _asks_for_ascii(node, scopes):
        return "The sandbox would ignore re.ASCII. Spell out the class, as in [A-Za-z0-9_]."
    name = node.name if isinstance(node, ast.FunctionDef) else getattr(node, "id", None)
    if name in _IGNORED_METHODS:
        return f"The sandbox would never call {name}. Use an ordinary method."
    return None


def _asks_for_ascii(node: ast.AST, scopes: Scopes) -> bool:
    match node:
        case ast.Call(function, [ast.Constant(str(pattern)), *_]) if re.match(r"\(\?[imsx]*a", pattern):
            return (scopes.imported(function) or "").startswith("re.")
    return isinstance(node, ast.Name | ast.Attribute) and scopes.imported(node) in ("re.A", "re.ASCII")


def _about_yield(node: ast.AST, scopes: Scopes) -> str | None:
    if not isinstance(scopes.parents[node], ast.Expr):
        return "The sandbox takes yield only as a statement of its own, so a generator cannot be sent values."
    for parent, child in scopes.ancestors(node):
        if isinstance(parent, ast.FunctionDef | ast.AsyncFunctionDef):
            return None
        is_body = isinstance(parent, _MAY_HOLD_YIELD) and scopes.is_in_body(child)
        if not is_body and not isinstance(parent, ast.Expr | ast.If | ast.Module):
            return (
                "The sandbox cannot yield inside match, except, finally, or the else of a loop or try. "
                "Keep the value in a variable, and yield it after the block."
            )
    return "yield is outside a function."
