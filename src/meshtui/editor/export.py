"""Turns a sandbox snippet into a script for full CPython, over the public API."""

import ast
from collections.abc import Mapping
from pathlib import Path

from meshtui.errors import UsageError

_PUBLIC = ("call", "raw")
_SCRIPT = '''\
"""Exported from a meshtui snippet. It runs as you, so its writes do not wait for approval."""

{imports}

from meshtui import {public}

WORKSPACE = {workspace!r}


async def snippet(mesh):
{body}


async def main():
    async with Mesh.open(WORKSPACE) as mesh:
        result = await snippet(mesh)
    if isinstance(result, str):
        print(result)
    elif result is not None:
        # JSON has no NaN or Infinity, so they are printed as strings.
        plain = json.loads(json.dumps(result, default=str), parse_constant=str)
        print(json.dumps(plain, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    asyncio.run(main())
'''


def export_script(code: str, workspace_root: Path, server_names: Mapping[str, str]) -> str:
    """The snippet, with its comments and layout, as the body of a function. `server_names` leads to server ids.

    Raises:
        UsageError: The snippet has a syntax error, or uses a part of `mesh` that scripts do not have.
    """
    code = code.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise UsageError(f"The snippet cannot be exported: {error}.") from error
    nodes = list(ast.walk(tree))
    _check_mesh_use(nodes)
    names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    # What a snippet's functions call global was defined at its top level, which is now inside a function.
    shared = sorted({name for node in nodes if isinstance(node, ast.Global) for name in node.names})
    opening = [f"global {', '.join(shared)}"] if shared else []
    opening += [f"{name} = mesh.server({server!r})" for name, server in _servers_among(names, server_names).items()]
    hoisted = [statement for statement in tree.body if _needs_module_level(statement)]
    body = [f"    {line}" for line in opening] + [""] * bool(opening) + _body(code, tree, hoisted, shared)
    return _SCRIPT.format(
        imports="\n".join([*map(ast.unparse, hoisted), "import asyncio", "import json"]),
        public="Mesh, ToolError" if "ToolError" in names else "Mesh",
        workspace=str(workspace_root.resolve()),
        body="\n".join(body).rstrip(),
    )


def _check_mesh_use(nodes: list[ast.AST]) -> None:
    if any(isinstance(node, ast.Name) and node.id == "mesh" and isinstance(node.ctx, ast.Store) for node in nodes):
        return
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "mesh" and node.attr not in _PUBLIC:
            raise UsageError(
                f"The snippet cannot be exported: line {node.lineno} uses mesh.{node.attr}, which only snippets have."
            )


def _servers_among(names: set[str], server_names: Mapping[str, str]) -> dict[str, str]:
    """Bound before the snippet's first line, so that a variable of its own still shadows a server."""
    found = {}
    for name in sorted(names):
        alike = [server for known, server in server_names.items() if _letters(known) == _letters(name)]
        if name in server_names or (len(alike) == 1 and (name != name.lower() or name == alike[0])):
            found[name] = server_names.get(name) or alike[0]
    return found


def _letters(name: str) -> str:
    return name.replace("_", "").lower()


def _needs_module_level(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and (
        statement.module == "__future__" or statement.names[0].name == "*"
    )


def _body(code: str, tree: ast.Module, hoisted: list[ast.stmt], shared: list[str]) -> list[str]:
    # The parser counts columns in bytes. Lines are edited from the end, so that earlier columns stay true.
    lines = code.encode().split(b"\n")

    def replace(start: tuple[int, int], end: tuple[int, int], text: bytes) -> None:
        rest = lines[end[0] - 1][end[1] :]
        lines[start[0] : end[0]] = [b""] * (end[0] - start[0])
        lines[start[0] - 1] = lines[start[0] - 1][: start[1]] + text + rest

    for statement in reversed(tree.body):
        start = (statement.lineno, statement.col_offset)
        if statement in hoisted:
            replace(start, _end(statement), b"pass")
        elif statement is tree.body[-1] and isinstance(statement, ast.Expr):
            replace(start, start, b"return ")
        elif isinstance(statement, ast.AnnAssign) and getattr(statement.target, "id", None) in shared:
            # Python refuses an annotation on a name that is declared global.
            plain = f"{ast.unparse(statement.target)} = {ast.unparse(statement.value)}" if statement.value else "pass"
            replace(start, _end(statement), plain.encode())
    inside_strings = {
        number
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for number in range(node.lineno + 1, _end(node)[0] + 1)
    }
    indented = [
        line.decode() if number in inside_strings or not line else f"    {line.decode()}"
        for number, line in enumerate(lines, 1)
    ]
    return indented if tree.body else [*indented, "    pass"]


def _end(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.end_lineno or node.lineno, node.end_col_offset or 0
