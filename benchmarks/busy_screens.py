"""How the Review and Traffic tabs answer under load, and what recording costs a call.

Run it with `python -m benchmarks.busy_screens`. The app has no terminal, so a terminal's own time is left out.
"""

import asyncio
import multiprocessing.resource_tracker
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from textual import events

from meshtui import Mesh
from tests.support import Project, core_of, until
from tests.tui.driving import open_app, screen_text

CALLS_A_SECOND = 550
HUNDRED_CALLS = "for i in range(100):\n    await mock.echo(x=i)"


def report(what: str, seconds: list[float]) -> None:
    print(f"{what}: median {statistics.median(seconds) * 1000:.0f} ms, worst {max(seconds) * 1000:.0f} ms")


async def shown(app: Any, condition: Callable[[], object]) -> None:
    while not condition():
        await asyncio.sleep(0.001)
    drawn = asyncio.Event()
    app.call_after_refresh(drawn.set)
    await drawn.wait()


async def key_times(app: Any, keys: list[str], state: Callable[[], object]) -> list[float]:
    times = []
    for key in keys:
        before, started = state(), time.perf_counter()
        app.post_message(events.Key(key, None))
        await shown(app, lambda before=before: state() != before)  # type: ignore[misc]
        times.append(time.perf_counter() - started)
        await asyncio.sleep(0.13)
    return times


def flood(root: Path) -> None:
    async def call() -> None:
        async with Mesh.open(root) as mesh:
            await mesh.call("mock", "echo")
            started = time.monotonic()
            for batch in range(1, 1_000_000):
                await asyncio.gather(*(mesh.call("mock", "echo", {"x": batch}) for _ in range(10)))
                await asyncio.sleep(started + batch * 10 / CALLS_A_SECOND - time.monotonic())

    asyncio.run(call())


def propose(root: Path) -> None:
    async def ask() -> None:
        async with Mesh.open(root) as mesh:
            for number in range(20):
                await mesh.as_agent("other").run(f"await mock.bump(n={number})")
                await asyncio.sleep(0.43)

    asyncio.run(ask())


async def traffic(project: Project) -> None:
    process = multiprocessing.get_context("spawn").Process(target=flood, args=(project.root,))
    async with open_app(project.root) as pilot:
        app, log = pilot.app, pilot.app.mesh.traffic
        tab = await app.show_tab("traffic")
        process.start()
        try:
            await until(lambda: tab.frames.newest > 3000)
            first, started = log.newest(), time.monotonic()
            times = await key_times(app, ["up", "end"] * 20, lambda: tab.frames.is_following)
            report(
                f"Traffic, a key at {(log.newest() - first) / (time.monotonic() - started):,.0f} frames a second", times
            )
        finally:
            process.terminate()
            process.join()


async def review(project: Project) -> None:
    project.configure(policy={"max_pending": 1000})
    async with open_app(project.root) as pilot:
        app, queue = pilot.app, pilot.app.mesh.proposals
        tab = await app.show_tab("review")
        for number in range(500):
            await app.mesh.as_agent("robot").run(f"await mock.bump(n={number})")
        await until(lambda: "Waiting 500" in screen_text(app))
        report("Review, a key with 500 waiting", await key_times(app, ["down"] * 40, lambda: tab.detail.proposal.id))
        process = multiprocessing.get_context("spawn").Process(target=propose, args=(project.root,))
        process.start()
        delays = []
        for number in range(500, 520):
            await shown(app, lambda number=number: len(tab.waiting.rows.items) > number)  # type: ignore[misc]
            delays.append(time.time() - queue.get(tab.waiting.rows.items[number].id).created_at)
        await asyncio.to_thread(process.join)
        report("Review, until another process's proposal is listed", delays)


async def recording(project: Project) -> None:
    async with Mesh.open(project.root) as mesh:
        await mesh.run(HUNDRED_CALLS)
        listeners, used = core_of(mesh).servers.tap_listeners, {True: [], False: []}  # type: ignore[var-annotated]
        for is_on in [True, False] * 8:
            listeners[:] = [core_of(mesh).recorder.record] if is_on else []
            started = time.process_time()
            for _ in range(10):
                await mesh.run(HUNDRED_CALLS)
            await asyncio.sleep(0.25)
            used[is_on].append((time.process_time() - started) / 10)
        report("CPU time of 100 calls, recorded", used[True])
        report("CPU time of 100 calls, not recorded", used[False])


if __name__ == "__main__":
    # It needs the real stderr, which a running app replaces.
    multiprocessing.resource_tracker.ensure_running()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, XDG_DATA_HOME=folder, XDG_CONFIG_HOME=folder)
        for measure in (recording, traffic, review):
            asyncio.run(measure(Project(Path(folder, measure.__name__))))
