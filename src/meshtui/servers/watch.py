"""Restarts a server when a file that its `watch` globs name changes, and suggests which files to watch."""

import asyncio
import os
import re
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

from msgspec.structs import replace

from meshtui.events import ConfigChanged, Events, Notice, ServerReloaded
from meshtui.servers.pool import Servers
from meshtui.servers.url_monitor import UrlMonitor
from meshtui.workspace.config.launch import Launch

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_SOURCE = re.compile(r"\.(py|[cm]?[jt]s|rb|go|php|sh|java|kts|cs|fsx|exs|lua|pl|R|jl|dart|swift|jar|dll)$")
_INSTALLED = {"node_modules", "site-packages"}


def local_sources(launch: Launch) -> list[str]:
    """The source files that a server's command names, as `watch` would hold them."""
    if not launch.command or "\0" in launch.settings.cwd:
        return []
    # From the top of the file system, because `files` leaves out what lies beyond the root.
    settings = launch.settings.model_copy(update={"cwd": str(launch.cwd), "env_file": None})
    named = replace(launch, root=Path(launch.cwd.anchor), settings=settings).files()
    files = [path for path in named if _SOURCE.search(path.name) and _INSTALLED.isdisjoint(path.parts)]
    return [relative_pattern(path, launch.root) for path in dict.fromkeys(files) if os.path.isfile(path)]


def relative_pattern(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


async def watch_sources(servers: Servers, events: Events, stop: asyncio.Event) -> None:
    def wanted() -> dict[str, list[Path]]:
        return {
            connection.id: [connection.launch.path(pattern) for pattern in connection.config.watch]
            for connection in servers
            if connection.config.watch and connection.config.enabled
        }

    if servers.is_replaying:
        # The monitor would connect to the real servers' ports, and a change of their sources changes no answer.
        return
    interrupt, globs = asyncio.Event(), wanted()
    monitor = UrlMonitor(servers)
    stopping = asyncio.create_task(monitor.run(stop))
    stopping.add_done_callback(lambda task: interrupt.set())
    events.subscribe(ConfigChanged, lambda event: interrupt.set() if wanted() != globs else None)
    while not stop.is_set():
        interrupt.clear()
        if globs := wanted():
            try:
                await _restart_on_changes(servers, events, monitor, globs, interrupt)
            except (OSError, RuntimeError) as error:
                events.emit(Notice(f"The servers' sources cannot be watched: {error}", "warning"))
        await interrupt.wait()


async def _restart_on_changes(
    servers: Servers, events: Events, monitor: UrlMonitor, globs: dict[str, list[Path]], stop: asyncio.Event
) -> None:
    from watchfiles import DefaultFilter, awatch

    folders = {_folder(pattern) for patterns in globs.values() for pattern in patterns}
    ignored = DefaultFilter(ignore_dirs=(*DefaultFilter.ignore_dirs, ".meshtui"))
    async for changes in awatch(*folders, stop_event=stop, watch_filter=ignored, ignore_permission_denied=True):
        for server_id, patterns in globs.items():
            changed = next((path for _, path in changes if matches(Path(path), patterns)), None)
            if changed and server_id in servers and servers[server_id].state != "unaccepted":
                doing = "reconnecting" if servers[server_id].config.url else "restarting"
                events.emit(Notice(f"{server_id}: {Path(changed).name} changed, so it is {doing}."))
                servers[server_id].restart()
                monitor.expect_restart(servers[server_id])
                events.emit(ServerReloaded(server_id))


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
