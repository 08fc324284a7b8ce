"""Driving the real app in tests, and taking pictures of it."""

from contextlib import asynccontextmanager
from pathlib import Path

from meshtui.error_log import log_file
from meshtui.mesh import Mesh
from meshtui.tui.app import Workbench
from meshtui.tui.launch import prepare_demo, run_demo_agent
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import accept_all
from tests.support import until


@asynccontextmanager
async def running(app, **options):
    """Gives the pilot, and ends the app as quitting does.

    Left to itself, `run_test` removes the screens while the app still handles keys, timers and workers that need them.
    """
    async with app.run_test(**options) as pilot:
        try:
            yield pilot
        finally:
            if app.return_code is None:
                app.exit()
            await until(app._task.done)


@asynccontextmanager
async def open_app(root, *, size=(120, 36), first=None, trust=True, may_fail=False):
    """Gives the pilot; `pilot.app.mesh` is the person's Mesh.

    The app lives on after an unexpected error, so the test is failed here if one was logged, unless `may_fail` is set.
    """
    workspace = Workspace(root)
    if trust:
        accept_all(workspace)
    async with Mesh.for_host(workspace, interactive=True) as mesh:
        app = Workbench(mesh, first)
        try:
            async with running(app, size=size, notifications=True) as pilot:
                await until(lambda: app.has_begun)
                await pilot.pause()
                yield pilot
        finally:
            assert may_fail or not log_file().exists(), log_file().read_text()


@asynccontextmanager
async def open_demo(root, *, size=(120, 36)):
    """The demo in an empty folder, with its servers up and its proposal waiting."""
    root.mkdir(parents=True, exist_ok=True)
    async with open_app(root, size=size, first=prepare_demo(Workspace(root))) as pilot:
        await run_demo_agent(pilot.app.mesh)
        await until(lambda: pilot.app.waiting)
        yield pilot


def screen_text(app):
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


async def see(pilot, text):
    """Wait until this text is on the screen."""
    try:
        await until(lambda: text in screen_text(pilot.app))
    except TimeoutError:
        raise AssertionError(f"{text!r} never appeared:\n{screen_text(pilot.app)}") from None


def picture(app, path):
    import resvg_py

    svg = app.export_screenshot(title="meshtui").replace("Fira Code", "DejaVu Sans Mono")
    Path(path).write_bytes(bytes(resvg_py.svg_to_bytes(svg_string=svg)))
