"""Restarts a server when a file that its `watch` globs name changes."""

import asyncio
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from meshtui.events import ConfigChanged, Events, Notice
from meshtui.servers.pool import Servers

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


async def watch_sources(servers: Servers, events: Events, stop: asyncio.Event) -> None:
    def wanted() -> dict[str, list[Path]]:
        return {
            connection.id: [connection.launch.path(pattern) for pattern in connection.config.watch]
            for connection in servers
            if connection.config.watch and connection.config.enabled
        }

    interrupt, globs = asyncio.Event(), wanted()
    stopping = asyncio.create_task(stop.wait())
    stopping.add_done_callback(lambda task: interrupt.set())
    events.subscribe(ConfigChanged, lambda event: interrupt.set() if wanted() != globs else None)
    while not stop.is_set():
        interrupt.clear()
        if globs := wanted():
            try:
                await _restart_on_changes(servers, events, globs, interrupt)
            except (OSError, RuntimeError) as error:
                events.emit(Notice(f"The servers' sources cannot be watched: {error}", "warning"))
        await interrupt.wait()


async def _restart_on_changes(
    servers: Servers, events: Events, globs: dict[str, list[Path]], stop: asyncio.Event
) -> None:
    from watchfiles import DefaultFilter, awatch

    folders = {_folder(pattern) for patterns in globs.values() for pattern in patterns}
    ignored = DefaultFilter(ignore_dirs=(*DefaultFilter.ignore_dirs, ".meshtui"))
    async for changes in awatch(*folders, stop_event=stop, watch_filter=ignored, ignore_permission_denied=True):
        for server_id, patterns in globs.items():
            changed = next((path for _, path in changes if matches(Path(path), patterns)), None)
            if changed and server_id in servers and servers[server_id].state != "unaccepted":
                events.emit(Notice(f"{server_id}: {Path(changed).name} changed, so it is restarting."))
                servers[server_id].restart()


def matches(path: Path, patterns: Sequence[Path]) -> bool:
    """`*` stays within a folder and `**` crosses them. A pattern that names a folder covers all that is in it."""
    for pattern in patterns:
        parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern.as_posix())
        expression = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
        if re.fullmatch(f"{expression}(?:/.*)?", path.as_posix()):
            return True
    return False


def _folder(pattern: Path) -> Path:
    """The deepest existing folder that holds every match."""
    fixed = Path(*takewhile(lambda part: not set(part) & set("*?"), pattern.parts))
    return next(folder for folder in (fixed, *fixed.parents) if folder.is_dir())
