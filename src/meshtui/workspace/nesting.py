"""Keeps a workspace's gateway from being started, however indirectly, as one of that workspace's own servers."""

import atexit
import os
from contextlib import suppress
from pathlib import Path

from meshtui.errors import UsageError
from meshtui.values import digest
from meshtui.workspace.paths import Workspace

PARENTS_VARIABLE = "MESHTUI_PARENTS"
"""Names each workspace that a process descends from as a server."""


def parents_variable(root: Path) -> dict[str, str]:
    """For the environment of a server that the workspace at `root` starts."""
    return {PARENTS_VARIABLE: " ".join([*_parents(), _mark(root)])}


def register_gateway(workspace: Workspace) -> None:
    """Record this process as a gateway of the workspace. Raises UsageError if it is also one of its servers."""
    folder = workspace.state_folder / "gateways"
    if _mark(workspace.root) in _parents() or _descends_from_gateway(folder):
        raise UsageError(
            f"The gateway of {workspace.root} cannot be a server of that same workspace: gateways would nest without "
            "end.\n  Take that server out with `meshtui remove ID`, or point it at another workspace with -C DIR."
        )
    record = folder / str(os.getpid())
    # A gateway still serves reads when the disk is full.
    with suppress(OSError):
        folder.mkdir(exist_ok=True)
        record.touch()
        atexit.register(_forget, record)


def _parents() -> list[str]:
    return os.environ.get(PARENTS_VARIABLE, "").split()


def _mark(root: Path) -> str:
    return digest(os.path.normcase(root.resolve()))[:12]


def _descends_from_gateway(folder: Path) -> bool:
    """The variable does not pass a wrapper that clears the environment, as most MCP proxies do."""
    if not (records := [path for path in folder.glob("*") if path.name.isdecimal()]):
        return False
    import psutil

    ancestors = {process.pid for process in psutil.Process().parents()}
    for record in records:
        with suppress(psutil.Error, OSError):
            if not psutil.pid_exists(pid := int(record.name)):
                record.unlink()
            elif pid in ancestors:
                # A killed gateway leaves its record behind, and a later process may have been given its id.
                process = psutil.Process(pid)
                if "serve" in process.cmdline() and process.create_time() <= record.stat().st_mtime + 1:
                    return True
    return False


def _forget(record: Path) -> None:
    with suppress(OSError):
        record.unlink()
