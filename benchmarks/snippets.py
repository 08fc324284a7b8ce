"""Compare the sandbox with CPython: python benchmarks/snippets.py FILE

FILE is JSON: {"setup": CODE, "snippets": [{"name": ..., "code": ...}]}. Its code also runs in this process, outside
the sandbox, so give only a file that you trust. Exits with 1 if a snippet gives another result without an error.
"""

import ast
import asyncio
import inspect
import json
import sys
from pathlib import Path

from meshtui import Mesh
from meshtui.sandbox.values import to_result


async def in_cpython(code: str) -> object:
    """The value of the last expression."""
    tree = ast.parse(code)
    last = tree.body[-1]
    if isinstance(last, ast.Expr):
        tree.body[-1] = ast.Assign([ast.Name("__result__", ast.Store())], last.value)
    names: dict[str, object] = {"__name__": "__main__"}
    compiled = compile(ast.fix_missing_locations(tree), "<snippet>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.iscoroutine(running := eval(compiled, names)):
        await running
    return to_result(names.get("__result__"))


async def compare(path: Path) -> int:
    cases = json.loads(path.read_bytes())
    verdicts = []
    async with Mesh() as mesh:
        for snippet in cases["snippets"]:
            code = f"{cases.get('setup', '')}\n{snippet['code']}"
            expected, report = await in_cpython(code), await mesh.run(code)
            if report.error:
                verdict, detail = "refused", str(report.error)
            elif json.dumps(report.result) == json.dumps(expected):
                verdict, detail = "same", ""
            else:
                verdict, detail = "DIFFERENT", f"{report.result!r}, where CPython gives {expected!r}"
            verdicts.append(verdict)
            print(f"{verdict:10}{snippet['name']:28}{detail}".rstrip())
    print(f"{verdicts.count('same')} of {len(verdicts)} give CPython's result; {verdicts.count('DIFFERENT')} differ.")
    return int("DIFFERENT" in verdicts)


if __name__ == "__main__":
    sys.exit(asyncio.run(compare(Path(sys.argv[1]))) if len(sys.argv) == 2 else __doc__)
