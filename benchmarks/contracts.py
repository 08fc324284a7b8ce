"""Hold real servers to their own contracts: python benchmarks/contracts.py CORPUS_FOLDER

Each `catalogs/*.json` in the folder holds {"server": ..., "tools": [...]}. Exits with 1 if a server differs from the
contract that was written for it. Equal schemas are not compared at all, so each is also compared with a copy that has
an unused definition more, which must be no change either.
"""

import sys
import tempfile
import time
from pathlib import Path

from meshtui.contracts.contract import TOOLS, Contract
from meshtui.contracts.files import read_contract, write_contract
from meshtui.workspace.masking import Masker


def padded(tool: dict) -> dict:
    schemas = {key: tool[key] for key in ("inputSchema", "outputSchema") if isinstance(tool.get(key), dict)}
    return tool | {key: item | {"$defs": item.get("$defs", {}) | {"Unused": {}}} for key, item in schemas.items()}


def measure(corpus: Path, scratch: Path) -> int:
    paths = sorted((corpus / "catalogs").glob("*.json"))
    if not paths:
        sys.exit(f"{corpus} holds no catalogs/*.json.")
    changes, total, started = [], 0, time.perf_counter()
    for path in paths:
        tools = list(read_contract(path, Masker(), or_tool_list=True).sections[TOOLS].values())
        lists = {"tools": tools, "resources": [], "resourceTemplates": [], "prompts": []}
        write_contract(scratch / path.name, Contract.of(lists))
        stored = read_contract(scratch / path.name, Masker())
        for version in (tools, [padded(tool) for tool in tools]):
            changes += Contract.of({"tools": version}).changes_since(stored, path.stem)
        total += len(tools)
    for change in changes:
        print(f"{change.server}.{change.tool}: {change.kind}: {change.message}")
    print(
        f"{len(changes)} changes in {total:,} tools of {len(paths)} servers, in {time.perf_counter() - started:.2f} s."
    )
    return int(bool(changes))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(measure(Path(sys.argv[1]), Path(folder)))
