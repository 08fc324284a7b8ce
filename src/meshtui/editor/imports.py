"""Completions for what a snippet imports. The type checker knows CPython's modules, which are not the sandbox's."""

import re

from meshtui.editor.cursor import Cursor
from meshtui.sandbox.compat import modules

_MODULE = re.compile(r"\s*(?:from|import(?: [\w. ]+,)*) +((?:\w+\.)*)")
_MEMBER = re.compile(r"\s*from +([\w.]+) +import +\(?(?:[\w ]+,)* *")
_IMPORT = re.compile(r"^[ \t]*(?:from +([\w.]+) +)?import +([\w., ]+)", re.MULTILINE)
_DOTTED = re.compile(r"(?<![\w.])(\w+)((?:\.\w+)*)\.$")


def importable_names(code: str, cursor: Cursor) -> list[str] | None:
    """None unless the cursor is in an import, or after the dot of a module whose names are listed."""
    line = code[code.rfind("\n", 0, cursor.start) + 1 : cursor.start][-200:]
    if cursor.quote:
        return None
    if found := _MODULE.fullmatch(line):
        parts = (name.rpartition(".") for name in sorted(modules.importable() - {"__future__"}))
        return [name for package, dot, name in parts if package + dot == found[1]]
    module = ""
    if found := _MEMBER.fullmatch(line):
        module = found[1]
    elif (found := _DOTTED.search(line)) and (root := _imports(code).get(found[1])):
        module = root + found[2]
    names = modules.names_of(module) if module in modules.importable() else None
    return None if names is None else sorted(names, key=str.casefold)


def _imports(code: str) -> dict[str, str]:
    """The dotted name for each name that an import binds. The code may be half typed, so it is not parsed."""
    bound = {}
    for package, listed in _IMPORT.findall(code):
        for name, *alias in filter(None, map(str.split, listed.split(","))):
            target = name if package or alias else name.partition(".")[0]
            bound[alias[-1] if alias else target] = f"{package}.{target}" if package else target
    return bound
