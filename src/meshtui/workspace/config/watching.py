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

    async def follow(watched: list[Path]) -> None:
        is_new = True
        async for changes in awatch(
            *watched,
            stop_event=stop,
            recursive=False,
            watch_filter=None,
            step=30,
            rust_timeout=_RECHECK_MILLISECONDS,
            yield_on_timeout=True,
            force_polling=must_poll or None,
        ):
            # Also on a timeout: a config that is a link to another folder changes without an event here.
            on_config()
            # A folder that was deleted and made again, as by `git checkout`, is no longer the one being watched.
            regrouped = folders() != watched or any(Path(path) in watched for _, path in changes)
            # At first, because a note may have been written while the watch was being set up.
            if regrouped or (is_new and has_regrouped) or any(path.endswith(".md") for _, path in changes):
                on_notes()
            if regrouped:
                return
            is_new = False

    must_poll = has_regrouped = False
    while not stop.is_set():
        try:
            if watched := folders():
                await follow(watched)
                has_regrouped = True
                continue
        except OSError as error:
            # Other than a folder that has just gone, this is the system's limit on watches.
            must_poll = not isinstance(error, FileNotFoundError)
        on_config()
        await asyncio.sleep(_RECHECK_MILLISECONDS / 1000)
