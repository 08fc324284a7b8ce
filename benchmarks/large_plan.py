"""How soon Review shows a plan, how long a key waits meanwhile, and how long the plan takes to carry out.

Run it with `python -m benchmarks.large_plan`. An agent's gateway, in a process of its own, holds a run that reads and
rewrites files of 200 lines through the reference filesystem server. The app is then opened at 120x36, with no terminal.
A key is due 20 ms after the last was answered, and is timed until the screen has been drawn again. The first key
is listed apart, since it also waits for the tab's own first drawing. A plan of two writes shows what that takes.
"""

import asyncio
import json
import os
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from textual import events

from benchmarks.large_review import KEY_SECONDS, next_frame_with, source, timed
from meshtui.tui.tuning import tune_for_keys
from tests.gateway.clients import RawGateway
from tests.support import Project
from tests.tui.driving import open_app

SERVER = Path(__file__).parents[1] / ".tools" / "node_modules" / ".bin" / "mcp-server-filesystem"
SNIPPETS = {
    "in turn": "for n in range({size}):\n    await rename(n)",
    "gathered": "await asyncio.gather(*[rename(n) for n in range({size})])",
}
RENAME = """\
import asyncio

async def rename(n):
    text = (await files.read_text_file(path=f"data/{n}.py"))["content"]
    await files.write_file(path=f"data/{n}.py", content=text.replace("load_cfg(settings, 10", "load(settings, 10"))

"""


async def step_keys(app: Any, tab: Any) -> list[float]:
    tab.steps.rows.focus()
    await asyncio.sleep(1)
    waits = []
    for number in range(1, min(41, len(tab.steps.rows.items))):
        due = time.perf_counter() + KEY_SECONDS
        await asyncio.sleep(KEY_SECONDS)
        app.post_message(events.Key("down", None))
        await next_frame_with(app, lambda number=number: tab.steps.rows.index == number)  # type: ignore[misc]
        waits.append((time.perf_counter() - due) * 1000)
    return waits


async def measure(root: Path, size: int) -> str:
    async with open_app(root) as pilot:
        app = pilot.app
        tune_for_keys()
        await asyncio.sleep(3)
        tab = app.query_one("ReviewTab")
        opened = await timed(app, lambda: app.show_tab("review"), lambda: tab.steps.approvable, first_apart=True)
        plan = tab.steps.approvable
        assert (plan.step_count, plan.stopped) == (size, None), plan
        waits = await step_keys(app, tab)
        started = time.perf_counter()
        assert (await app.mesh.plans.approve(plan.id)).run.status == "completed"
        return f"{opened}{statistics.median(waits):9.0f}{max(waits):7.0f}{(time.perf_counter() - started) * 1000:13.0f}"


def main(folder: Path) -> None:
    print(f"{'':25}         first opened   a step's key")
    print(f"{'milliseconds':25}    drawn first later   median  worst  carried out")
    for size in (2, 100, 1_000):
        for shape, snippet in SNIPPETS.items():
            project = Project(folder / f"{size} {shape}")
            project.configure({"files": {"command": [str(SERVER), "."]}})
            (project.root / "data").mkdir()
            for number in range(size):
                (project.root / "data" / f"{number}.py").write_text(source(200))
            with RawGateway(project.root) as gateway:
                report = json.loads(gateway.call("execute-code", code=RENAME + snippet.format(size=size)))
                assert report["status"] == "pending", report
                print(f"{f'{size:,} writes, {shape}':25}{asyncio.run(measure(project.root, size))}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.update(HOME=scratch, XDG_DATA_HOME=scratch, XDG_CONFIG_HOME=scratch)
        main(Path(scratch))
