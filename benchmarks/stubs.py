"""Write, compile and type-check the stubs of real servers: python benchmarks/stubs.py CORPUS_FOLDER [OUT_FOLDER]

Each `catalogs/*.json` in the folder holds {"server": ..., "tools": [...]}. Exits with 1 if a stub is not valid, or
2% or more of the parameters are Any.
"""

import ast
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from meshtui.catalog.names import NameTable, server_name, tool_name
from meshtui.catalog.stubs import write_stubs
from meshtui.catalog.tool import Tool

MAX_SHARE_OF_ANY = 0.02


def tools_of(server: str, definitions: list[dict]) -> list[Tool]:
    by_name = {definition["name"]: definition for definition in definitions}
    names = NameTable(by_name, tool_name, "tool").python
    return [Tool(server, wire, server_name(server), names[wire], item) for wire, item in by_name.items()]


def type_check(folder: Path) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "ty", "check", "--output-format=concise", "--error-on-warning"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", check=False)


def measure(corpus: Path, out: Path) -> int:
    catalogs = [json.loads(path.read_bytes()) for path in sorted((corpus / "catalogs").glob("*.json"))]
    if not catalogs:
        sys.exit(f"{corpus} holds no catalogs/*.json.")
    out.mkdir(parents=True, exist_ok=True)
    annotations, functions, expected, seconds = [], 0, 0, 0.0
    for catalog in catalogs:
        tools, started = tools_of(catalog["server"], catalog["tools"]), time.perf_counter()
        text = write_stubs(tools, preamble=catalog["server"])
        seconds += time.perf_counter() - started
        path = out / f"{server_name(catalog['server'])}.pyi"
        path.write_text(text, encoding="utf-8")
        compile(text, path, "exec")
        found = [node for node in ast.parse(text).body if isinstance(node, ast.AsyncFunctionDef)]
        functions, expected = functions + len(found), expected + len(tools)
        annotations += [ast.unparse(item.annotation) for node in found for item in node.args.kwonlyargs]
    checked = type_check(out)
    untyped, partly = annotations.count("Any"), sum("Any]" in annotation for annotation in annotations)
    print(f"{functions:,} stubs for {expected:,} tools of {len(catalogs)} servers, written in {seconds:.2f} s.")
    print(f"{untyped} of {len(annotations):,} parameters are Any ({untyped / len(annotations):.2%}).")
    print(f"{partly} more are a list or dict of Any ({partly / len(annotations):.2%}).")
    print(f"ty: {(checked.stdout + checked.stderr).strip()}")
    return int(bool(checked.returncode) or functions != expected or untyped / len(annotations) >= MAX_SHARE_OF_ANY)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(measure(Path(sys.argv[1]), Path([*sys.argv, scratch][2])))
