"""How often search finds the right tool, by words and by meaning. Exits with 1 below a threshold.

A corpus folder holds `catalogs/*.json` ({"server", "tools"}) and `queries.jsonl` ({"query", "relevant", "source"}).
With no folder, the small model-labelled set in `search_set.toml` is used. Every query goes through a real Mesh.
"""

import argparse
import asyncio
import hashlib
import json
import statistics
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from meshtui import Mesh
from meshtui.catalog.search.model_files import has_libraries
from meshtui.events import Events
from meshtui.servers.cache import ToolListCache
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.paths import Workspace
from meshtui.workspace.state import StateStore

THRESHOLDS = {
    "words": {"short": 0.74, "azure": 0.95, "model-labelled": 0.45, "own": 0.55},
    "semantic": {"short": 0.84, "azure": 0.97, "model-labelled": 0.72, "own": 0.90},
}
"""Of hit@5, over all of a group's queries."""
GROUPS = {"azure-e2e": "azure", "model-labelled": "model-labelled", "own": "own"}
NEVER_STARTED = {"command": ["never-started"]}


@dataclass(frozen=True)
class Outcome:
    group: str
    part: str
    rank: int | None
    confidence: str


def read_corpus(folder):
    files = [json.loads(path.read_bytes()) for path in sorted((folder / "catalogs").glob("*.json"))]
    queries = [json.loads(line) for line in (folder / "queries.jsonl").read_bytes().splitlines() if line.strip()]
    return {file["server"]: file["tools"] for file in files}, queries


def read_own_set():
    catalogs, queries = {}, []
    for server, tools in tomllib.loads((Path(__file__).parent / "search_set.toml").read_text("utf-8")).items():
        catalogs[server] = [{"name": name, "description": texts[0], "inputSchema": {}} for name, texts in tools.items()]
        for name, texts in tools.items():
            queries += [{"query": text, "relevant": [f"{server}/{name}"], "source": "own"} for text in texts[1:]]
    return catalogs, queries


def part_of(query):
    return "held out" if hashlib.sha256(query["query"].encode()).digest()[0] % 2 else "tuning"


def prepare(root, catalogs, mode):
    """A workspace whose servers are known from their cached tool lists."""
    workspace = Workspace(root)

    async def store_lists():
        store = StateStore(workspace, Events())
        for server, tools in catalogs.items():
            ToolListCache(store).save(server, ServerConfig(**NEVER_STARTED), tools, dies_on_probe=False)
        store.finish()

    asyncio.run(store_lists())
    config = {"search": {"mode": mode}, "servers": dict.fromkeys(catalogs, NEVER_STARTED)}
    workspace.config_file.write_text(tomli_w.dumps(config), encoding="utf-8")


async def evaluate(root, queries):
    outcomes = []
    async with Mesh.open(root) as mesh:
        for query in queries:
            found = await mesh.tools.search(query["query"], limit=100)
            if "words only" in found.advice:
                sys.exit(found.advice)
            names = [f"{tool.server}/{tool.wire_name}" for tool in found.tools]
            rank = next((place for place, name in enumerate(names, 1) if name in query["relevant"]), None)
            outcomes.append(Outcome(GROUPS.get(query["source"], "short"), part_of(query), rank, found.confidence))
    return outcomes


def hit(outcomes, depth):
    return statistics.fmean(bool(item.rank and item.rank <= depth) for item in outcomes)


def print_row(label, outcomes):
    if outcomes:
        reciprocal = statistics.fmean(1 / item.rank if item.rank else 0 for item in outcomes)
        print(f"  {label:<28}{len(outcomes):>5}{hit(outcomes, 1):>8.3f}{hit(outcomes, 5):>8.3f}{reciprocal:>8.3f}")


def report(mode, outcomes):
    """Print the figures, and give the thresholds that were missed."""
    print(f"{mode:<30}{'n':>5}{'hit@1':>8}{'hit@5':>8}{'MRR':>8}")
    missed = []
    for group, least in THRESHOLDS[mode].items():
        own = [item for item in outcomes if item.group == group]
        for part in ("tuning", "held out"):
            print_row(f"{group}, {part}", [item for item in own if item.part == part])
        print_row(f"{group}, all", own)
        if own and hit(own, 5) < least:
            missed.append(f"{mode}, {group}: hit@5 is {hit(own, 5):.3f}, below {least}")
    held_out = [item for item in outcomes if item.part == "held out"]
    for confidence in ("high", "medium", "low"):
        print_row(f"{confidence} confidence, held out", [item for item in held_out if item.confidence == confidence])
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path)
    parser.add_argument("--mode", choices=THRESHOLDS, help="only this one")
    parser.add_argument("--tuning", action="store_true", help="leave the held-out queries unseen")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the workspace, and so its vectors, here")
    options = parser.parse_args()
    catalogs, queries = read_corpus(options.corpus) if options.corpus else read_own_set()
    if options.tuning:
        queries = [query for query in queries if part_of(query) == "tuning"]
    if not has_libraries():
        print("The semantic extra is not installed.")
    missed = []
    with tempfile.TemporaryDirectory() as scratch:
        root = options.keep or Path(scratch)
        for mode in [options.mode] if options.mode else THRESHOLDS if has_libraries() else ["words"]:
            prepare(root, catalogs, mode)
            missed += report(mode, asyncio.run(evaluate(root, queries)))
    sys.exit("\n".join(missed) if missed and not options.tuning else 0)


if __name__ == "__main__":
    main()
