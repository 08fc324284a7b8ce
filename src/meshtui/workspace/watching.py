"""Noticing outside edits to the config and the notes."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from meshtui.workspace.paths import Workspace

_RECHECK_MILLISECONDS = 500


async def watch_workspace(
    workspace: Workspace, stop: asyncio.Event, on_config: Callable[[], object], on_notes: Callable[[], object]
) -> None:
    from watchfiles import awatch

    def folders() -> list[Path]:
        # Not recursive, which keeps the busy state folder out.
        return [path for path in (workspace.folder, workspace.notes_folder, workspace.codemesh_folder) if path.is_dir()]

    while not stop.is_set():
        watched = folders()
        if not watched:
            await asyncio.sleep(_RECHECK_MILLISECONDS / 1000)
            continue
        async for changes in awatch(
            *watched,
            stop_event=stop,
            recursive=False,
            watch_filter=None,
            step=30,
            rust_timeout=_RECHECK_MILLISECONDS,
            yield_on_timeout=True,
        ):
            # Also on a timeout: a config that is a link to another folder changes without an event here.
            on_config()
            regrouped = folders() != watched
            if regrouped or any(path.endswith(".md") for _, path in changes):
                on_notes()
            if regrouped:
                break
