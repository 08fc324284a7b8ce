"""How long a key takes to bring up its completions, in the real app, with a corpus of tool lists loaded.

Usage: python benchmarks/completion.py CORPUS_FOLDER

The folder's `catalogs/*.json` each hold a `server` name and its `tools`. Each is served by a process of its own. A
sample runs from posting the key to the app until the screen has been drawn with the list on it.
"""

import asyncio
import json
import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import tomli_w
from textual import events

from meshtui.catalog.tool import Tool
from meshtui.mesh import Mesh
from meshtui.tui.app import Workbench
from meshtui.tui.code.menu import Menu
from meshtui.tui.code.tab import CodeTab
from meshtui.tui.requests import OpenCode
from meshtui.tui.tuning import tune_for_keys
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import accept_all

SAMPLES = 20
SCRIPTED = Path(__file__).parent.parent / "tests" / "mocks" / "scripted.py"
# A tool list is too long for a command line.
SERVE = (
    "import json, runpy, sys; sys.argv[1] = json.dumps({'tools': json.load(open(sys.argv[1], 'rb'))['tools']});"
    f" runpy.run_path({str(SCRIPTED.resolve())!r})"
)
PREAMBLE = "".join(f"total_{number} = sum(len(word) for word in ['a', 'b'])\n" for number in range(30))


def cases(tools: list[Tool]) -> dict[str, list[str]]:
    """For each kind, texts whose last character is the key to time."""
    literals = [
        f'await {tool.name}({name}="'
        for tool in tools
        for name, item in tool.parameters.items()
        if any(isinstance(value, str) for value in tool.input.flatten(item.schema).get("enum", ()))
    ]
    typed = [tool for tool in tools if tool.output and not tool.wrapped_result and tool.output.root.get("properties")]
    kinds = {
        "server": [tool.server_name[:2] for tool in tools],
        "tool": [f"await {tool.server_name}." for tool in tools],
        "tool of any server": [tool.function_name[:3] for tool in tools if len(tool.function_name) > 3],
        "keyword": [f"await {tool.name}(" for tool in tools if tool.parameters],
        "literal": literals,
        "result key": [f'found = await {tool.name}()\nfound["' for tool in typed],
    }
    return {kind: texts[:: max(len(texts) // SAMPLES, 1)][:SAMPLES] for kind, texts in kinds.items()}


async def time_key(app: Workbench, text: str) -> tuple[float, float] | None:
    """Milliseconds on the clock and of the app's own processor time, or None if no list came within five seconds."""
    editing, menu = app.query_one(CodeTab).editing, app.query_one(Menu)
    editing.assistance.dismiss()
    editing.editor.set_text(PREAMBLE + text[:-1])
    editing.editor.move_cursor(editing.editor.document.end)
    await asyncio.sleep(0.3)
    start, used = time.perf_counter(), time.process_time()
    app.post_message(events.Key(text[-1], text[-1]))
    while not menu.display:
        await asyncio.sleep(0.001)
        if time.perf_counter() - start > 5:
            return None
    drawn = asyncio.Event()
    menu.call_after_refresh(drawn.set)
    await drawn.wait()
    return (time.perf_counter() - start) * 1000, (time.process_time() - used) * 1000


async def measure(workspace: Workspace) -> None:
    lines = []
    async with Mesh.for_host(workspace, interactive=True) as mesh:
        app = Workbench(mesh, OpenCode(PREAMBLE, "benchmark"), once_drawn=tune_for_keys)
        async with app.run_test(size=(120, 36)):
            while not app.has_begun:
                await asyncio.sleep(0.05)
            await mesh.tools.settle(None, patience=None)
            await asyncio.sleep(3)
            tools = mesh.tools.all()
            lines.append(f"{len(tools):,} tools of {len({tool.server for tool in tools})} servers")
            for kind, texts in cases(tools).items():
                first = await time_key(app, texts[0])
                times, used = zip(*[taken for text in texts if (taken := await time_key(app, text))], strict=True)
                cold = first[0] if first else math.nan
                lines.append(
                    f"{kind:<20} first {cold:4.0f} ms   median {statistics.median(times):4.0f} ms"
                    f"   slowest {max(times):4.0f} ms   median processor time {statistics.median(used):3.0f} ms"
                    f"   shown {len(times)} of {len(texts)}"
                )
    print("\n".join(lines))


def main(corpus: Path) -> None:
    servers = {
        json.loads(path.read_bytes())["server"]: {"command": [sys.executable, "-S", "-c", SERVE, str(path.resolve())]}
        for path in sorted(corpus.glob("catalogs/*.json"))
    }
    if not servers:
        sys.exit(f"{corpus} holds no catalogs/*.json.")
    with tempfile.TemporaryDirectory() as folder:
        # Accepting servers is recorded in the user's own folder, which a benchmark should leave alone.
        os.environ["XDG_DATA_HOME"] = folder
        workspace = Workspace(Path(folder))
        workspace.folder.mkdir()
        workspace.config_file.write_text(tomli_w.dumps({"servers": servers}), encoding="utf-8")
        accept_all(workspace)
        asyncio.run(measure(workspace))


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
