import argparse
import compileall
import os
import platform
import tempfile
from pathlib import Path

import meshtui
from benchmarks.speed import load, peers, screens

PARTS = {
    "peers": peers.compare,
    "duel": peers.duel,
    "start": screens.start,
    "search": screens.search,
    "catalogue": load.catalogue,
    "soak": load.soak,
    "crowd": load.crowd,
}

parser = argparse.ArgumentParser(description="Measure meshtui beside its peers, and under load.")
parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}; all of them by default.")
parser.add_argument("--corpus", type=Path, help="A folder with catalogs/*.json. Without it, tools are generated.")
options = parser.parse_args()

# An installed package has its bytecode; a checkout may not.
compileall.compile_dir(Path(meshtui.__file__).parent, quiet=1)
print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for part in options.parts or PARTS:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, FASTMCP_CHECK_FOR_UPDATES="off", HF_HUB_OFFLINE="1")
        print(f"\n## {part}", flush=True)
        PARTS[part](Path(folder), options.corpus)
