"""Hands the terminal to the TUI. This module does not import Typer, so that a bare `meshtui` starts sooner."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from meshtui.cli.invocation import Invocation
from meshtui.errors import UsageError

if TYPE_CHECKING:
    from meshtui.mesh import Mesh

HUNG_UP = 129


def open_demo_tui(*, strict: bool = False) -> None:
    with _terminal():
        from meshtui.tui.launch import open_demo

        sys.exit(open_demo(strict=strict))


def open_tui(invocation: Invocation, file: Path | None = None) -> None:
    with _terminal():
        _open(invocation, file)


def _open(invocation: Invocation, file: Path | None) -> None:
    from meshtui.tui.launch import offer_watch, open_demo, open_workbench
    from meshtui.tui.requests import AddServer, ConnectAgent, ImportServers, OpenFile, TabRequest
    from meshtui.workspace.paths import Workspace

    first: TabRequest | None = OpenFile(file) if file else None
    needs_no_welcome = invocation.is_one_off or invocation.record or invocation.replay
    if not needs_no_welcome and Workspace.find(invocation.folder) is None:
        from meshtui.tui.welcome import Welcome
        from meshtui.workspace.scratch import editor_for

        gc.enable()
        choice = Welcome(invocation.folder.resolve()).run()
        if choice is None:
            return
        if choice == "demo":
            sys.exit(open_demo(strict=invocation.strict))
        editor_for(Workspace(invocation.folder.resolve())).create()
        first = {"import": ImportServers, "add": AddServer, "connect": ConnectAgent}[choice]()

    async def alongside(mesh: "Mesh") -> None:
        invocation.follow_recording(mesh)
        if invocation.is_one_off and not invocation.replay:
            await offer_watch(mesh)

    with invocation.workspace() as workspace:
        sys.exit(open_workbench(workspace, first, alongside, strict=invocation.strict))


@contextmanager
def _terminal() -> Iterator[None]:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError("The TUI needs a terminal. `meshtui --help` lists the commands that do not.")
    # Loading makes many objects and no garbage. The workbench turns collection on again once it is drawn.
    gc.disable()
    from meshtui.error_log import error_log

    error_log.install()
    try:
        yield
    finally:
        gc.enable()
        if not sys.stdin.isatty():
            # The terminal has hung up, and the Mesh is closed. Textual's input thread would spin and block the exit.
            os._exit(HUNG_UP)
