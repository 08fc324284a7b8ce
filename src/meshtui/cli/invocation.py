"""The options that come before a command, and the Mesh that they choose."""

import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from meshtui.cli.output import warn

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.workspace.paths import Workspace

T = TypeVar("T")


@dataclass(frozen=True)
class Invocation:
    """Every command finds this in `context.obj`."""

    folder: Path
    stdio: str | None = None
    url: str | None = None
    trust: bool = False

    @property
    def is_one_off(self) -> bool:
        return self.stdio is not None or self.url is not None

    def path(self, given: Path) -> Path:
        """A path from the command line. With `-C`, one that is not found from here is taken from that folder."""
        return given.resolve() if given.exists() else (self.folder / given).resolve()

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        from meshtui.workspace.paths import Workspace
        from meshtui.workspace.scratch import accept_all, one_server_workspace

        if self.is_one_off:
            with one_server_workspace(self.folder, stdio=self.stdio, url=self.url) as workspace:
                yield workspace
            return
        workspace = Workspace.require(self.folder)
        if self.trust:
            accept_all(workspace)
        yield workspace

    def run(self, work: Callable[["Mesh"], Awaitable[T]]) -> T:
        """Open the Mesh as the person, and do the work. The servers are stopped however the work ends."""
        import asyncio

        from meshtui.error_log import error_log
        from meshtui.events import Notice
        from meshtui.mesh import Mesh

        async def session(workspace: "Workspace") -> T:
            task = asyncio.current_task()
            if sys.platform != "win32" and task:
                for number in (signal.SIGTERM, signal.SIGHUP):
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            async with Mesh.for_host(workspace) as mesh:
                error_log.mask = mesh.mask
                mesh.events.subscribe(Notice, lambda notice: warn(mesh.mask(notice.text)))
                return await work(mesh)

        error_log.install()
        with self.workspace() as workspace:
            try:
                return asyncio.run(session(workspace))
            except asyncio.CancelledError:
                raise SystemExit(143) from None
