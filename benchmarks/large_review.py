"""How soon Review draws a very large proposal, and how long a key waits meanwhile.

Run it with `python -m benchmarks.large_review`, followed by words to choose shapes by name. For each shape, an agent
makes a real proposal. A new process then starts the app at 120x36 and measures three times: while the proposal arrives
in another tab, while Review is first opened, and while the selection moves back to it from a small one.
Throughout, a key that moves the focus is due 20 ms after the last was answered. Its wait lasts from then until the
screen is drawn again, so every stall of the loop is counted. The app has no terminal, so a terminal's own time is left
out.
"""

import asyncio
import multiprocessing
import os
import random
import sqlite3
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from textual import events

from benchmarks.busy_screens import shown
from meshtui import Mesh
from meshtui.tui.tuning import tune_for_keys
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import accept_all
from tests.support import Project
from tests.tui.driving import open_app

KEY_SECONDS = 0.02
WRITE_FILE = "await files.write_file(path='old.txt', content=await files.read_file(path='new.txt'))"


def source(lines: int, edited_every: int = 0) -> str:
    def line(number: int) -> str:
        name = "load_config" if edited_every and number % edited_every == 0 else "load_cfg"
        return f"    value_{number} = {name}(settings, {number})\n"

    return "".join(map(line, range(lines)))


def repeated(lines: int, seed: int) -> str:
    return "".join(random.Random(seed).choices(["}\n", "\n", "end\n"], k=lines))


FILES: dict[str, Callable[[], tuple[str, str]]] = {
    "10 lines, for comparison": lambda: (source(10), source(10, 10)),
    "20,000 lines, every tenth edited": lambda: (source(20_000), source(20_000, 10)),
    "20,000 lines, all edited": lambda: (source(20_000), source(20_000, 1)),
    "200,000 repeated lines, shuffled": lambda: (repeated(200_000, 1), repeated(200_000, 2)),
    "one line of 4 MB": lambda: ("ab " * 1_300_000, "ac " * 1_300_000),
    "7 MB, 170 scattered edits": lambda: (source(170_000), source(170_000, 1_000)),
    "3 million short lines": lambda: ("a\n" * 3_000_000, ("a\n" * 9_999 + "b\n") * 250),
    "Chinese text with invisible characters": lambda: ("漢字 かな\n" * 100_000, "漢\ufe01字\u200d" * 300_000),
}
CALLS = {
    "1,000 values of 1,500 lines": "await mock.echo(files=[f'{n}\\n' * 1500 for n in range(1000)])",
    "100 diffs of 4,000 lines": "await mock.echo(edits=[{'old': 'a\\nb\\n' * 2000, 'new': 'a\\nc\\n' * 2000}] * 100)",
    "100,000 keys": "await mock.echo(table={f'key_{n}': 'text' for n in range(100_000)})",
}


async def propose(project: Project, shape: str) -> None:
    files = {"inline": "filesystem", "paths": ["."], "tools": {"read_file": "read"}}
    project.configure({"files": files, "mock": project.mock | {"tools": {"echo": "write"}}})
    if shape in FILES:
        for name, text in zip(("old.txt", "new.txt"), FILES[shape](), strict=True):
            (project.root / name).write_text(text, encoding="utf-8")
    accept_all(Workspace(project.root))
    async with Mesh.open(project.root) as mesh:
        for code in (CALLS.get(shape, WRITE_FILE), "await mock.bump(n=1)"):
            report = await mesh.as_agent("robot").run(code)
            assert report.status == "pending", report.error


async def next_frame_with(app: Any, condition: Callable[[], object]) -> None:
    """Returns after the first frame that is drawn with the condition true, though further frames may follow at once."""
    drawn = asyncio.Event()
    app.post_display_hook = lambda: condition() and not app._batch_count and drawn.set()
    await drawn.wait()


async def timed(
    app: Any, cause: Callable[[], Awaitable[object]], is_drawn: Callable[[], object], *, first_apart: bool = False
) -> str:
    async def draw() -> float:
        await cause()
        await shown(app, is_drawn)
        return time.perf_counter() - started

    started, waits = time.perf_counter(), []
    drawing = asyncio.create_task(draw())
    while not drawing.done() or len(waits) < 4 or len(waits) % 2:
        due = time.perf_counter() + KEY_SECONDS
        await asyncio.sleep(KEY_SECONDS)
        # While the tab is being mounted, nothing has the focus. The key waits for that too.
        while not app.focused:
            await asyncio.sleep(0.001)
        focused = app.focused
        app.post_message(events.Key("shift+tab" if len(waits) % 2 else "tab", None))
        await next_frame_with(app, lambda focused=focused: app.focused is not focused)  # type: ignore[misc]
        waits.append(time.perf_counter() - due)
    worst = (waits[0], max(waits[1:])) if first_apart else (max(waits),)
    return f"{await drawing * 1000:9.0f}" + "".join(f"{wait * 1000:6.0f}" for wait in worst)


def set_states(root: Path, state: str) -> None:
    with closing(sqlite3.connect(root / ".meshtui" / "state" / "state.db")) as database, database:
        database.execute("UPDATE proposals SET state = ?", (state,))


async def measure(root: Path) -> str:
    async def arrive() -> None:
        await asyncio.to_thread(set_states, root, "pending")

    def is_drawn() -> bool:
        panes = app.query("ProposalPane")
        return bool(panes and (pane := panes.first()).sheet.drawn and pane.proposal.id == large)

    # Still open, so that their runs are kept, but not yet in the queue.
    set_states(root, "running")
    async with open_app(root) as pilot:
        app = pilot.app
        tune_for_keys()
        await asyncio.sleep(2)
        arrival = await timed(app, arrive, lambda: app.query("ProposalPane"))
        large = app.mesh.proposals.pending_ids()[0]
        await asyncio.sleep(1)
        at_first = await timed(app, lambda: app.show_tab("review"), is_drawn)
        rows = app.query_one("Waiting").rows
        rows.focus()
        rows.action_go(1)
        await asyncio.sleep(1)

        async def move_back() -> None:
            rows.action_go(0)

        return f"{arrival[-6:]}{at_first}{await timed(app, move_back, is_drawn)}"


def run(root: Path, shape: str) -> None:
    print(f"{shape:<39} {asyncio.run(measure(root))}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder)
        print(
            f"{'':39} arrives   first opened       moved to\n{'milliseconds':39}    key    drawn   key    drawn   key"
        )
        for number, shape in enumerate([*FILES, *CALLS]):
            if all(word in shape for word in sys.argv[1:]):
                project = Project(Path(folder, str(number)))
                asyncio.run(propose(project, shape))
                process = multiprocessing.get_context("spawn").Process(target=run, args=(project.root, shape))
                process.start()
                process.join()
                if process.exitcode:
                    sys.exit(process.exitcode)
