"""Parts of CPython's own library, taken from its source and rewritten as a snippet would be."""

import ast
import inspect
from functools import cache
from importlib import import_module

from meshtui.sandbox.compat import modules
from meshtui.sandbox.compat.rewriting import rewrite
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import SavedState


@cache
def borrowed_source(module: str) -> str:
    if module not in modules.BORROWED:
        return ""
    tree = ast.parse(inspect.getsource(import_module(module)))
    tree.body = _defining(set(modules.BORROWED[module].split()), tree.body)
    for statement in tree.body:
        if isinstance(statement, ast.ClassDef):
            # The sandbox takes no `del` in a class, where it only clears scratch names away.
            statement.body = [item for item in statement.body if not isinstance(item, ast.Delete)]
    return rewrite(Scopes(tree), SavedState(), lambda name: False) or ast.unparse(tree)


def _defining(names: set[str], body: list[ast.stmt]) -> list[ast.stmt]:
    """The statements that define these names, and all that those use. A `try` would only load a faster form in C."""
    plain = [item for item in body if type(item) in (ast.FunctionDef, ast.ClassDef, ast.Assign, ast.Import)]
    scopes = {item: Scopes(ast.Module([item], [])) for item in plain}
    while True:
        kept = [item for item in plain if names.intersection(scopes[item].module.bound)]
        used = names.union(*(scopes[item].reads for item in kept))
        if used == names:
            return kept
        names = used
