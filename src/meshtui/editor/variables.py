"""The variables that last between the editor's runs, and the code that made each."""

import ast
from contextlib import suppress

from meshtui.runs.records import Notebook

_LONGEST_KEPT = 20_000
_OWN_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Variables:
    def __init__(self) -> None:
        self.notebook = Notebook()
        self._sources: dict[str, str] = {}

    @property
    def names(self) -> list[str]:
        return self.notebook.names

    def note(self, code: str) -> None:
        """This code has run, and its variables were kept."""
        for name in bound_names(code):
            self._sources.pop(name, None)
            self._sources[name] = code if len(code) <= _LONGEST_KEPT else ""

    def origins(self, words: set[str], code: str) -> str:
        """The earlier snippets that made any of these names, for a type checker to read before `code`."""
        sources = dict.fromkeys(source.strip() for name, source in self._sources.items() if name in words)
        return "".join(f"{source}\n" for source in list(sources)[-5:] if source not in code)

    def reset(self) -> None:
        # A new one, so that a run which is still ending cannot bring the old variables back.
        self.notebook, self._sources = Notebook(), {}


def bound_names(code: str) -> list[str]:
    """The names that a snippet's top level binds."""
    names: list[str] = []
    waiting: list[ast.AST] = []
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        waiting.append(ast.parse(code))
    while waiting:
        match node := waiting.pop():
            case ast.Name(name, ast.Store()) | ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.append(name)
            case ast.alias(name, alias):
                names.append(alias or name.partition(".")[0])
            case _ if not isinstance(node, _OWN_SCOPES):
                waiting += ast.iter_child_nodes(node)
    return names
