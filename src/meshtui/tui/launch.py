"""Opening the TUI on a workspace, or on the demo."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from meshtui.events import Notice
from meshtui.mesh import Mesh
from meshtui.tui.app import Workbench
from meshtui.tui.requests import OpenFile, TabRequest
from meshtui.tui.tuning import tune_for_keys
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import accept_all, scratch_workspace


def open_workbench(
    workspace: Workspace,
    first: TabRequest | None = None,
    alongside: Callable[[Mesh], Coroutine[Any, Any, object]] | None = None,
    *,
    strict: bool = False,
) -> int:
    """Run the app until it quits, and give its exit status. `alongside` runs in the background from the start."""

    async def session() -> int:
        async with Mesh.for_host(workspace, interactive=True, strict=strict) as mesh:
            app = Workbench(mesh, first, once_drawn=tune_for_keys)
            if alongside:
                app.call_later(app.call_after_refresh, lambda: app.run_worker(alongside(mesh)))
            await app.run_async()
            return app.return_code or 0

    return asyncio.run(session())


async def offer_watch(mesh: Mesh) -> None:
    """For a server that was named on the command line, and whose author is likely to be editing it."""
    for server in mesh.servers:
        if sources := server.unwatched_sources:
            names = ", ".join(source.rpartition("/")[2] for source in sources)
            mesh.events.emit(Notice(f"To reload on saving {names}, press w on it in Servers, or start with --watch."))


def open_demo(*, strict: bool = False) -> int:
    with scratch_workspace("demo") as workspace:
        return open_workbench(workspace, prepare_demo(workspace), run_demo_agent, strict=strict)


def prepare_demo(workspace: Workspace) -> TabRequest:
    from meshtui.demo import sample

    sample.fill(workspace)
    accept_all(workspace)
    return OpenFile(workspace.snippets_folder / "triage.py")


async def run_demo_agent(mesh: Mesh) -> None:
    """A real agent run, whose write is left waiting in Review."""
    from meshtui.demo import sample

    await mesh.as_agent(sample.AGENT_NAME).run(sample.AGENT_SNIPPET, reason=sample.AGENT_REASON)
