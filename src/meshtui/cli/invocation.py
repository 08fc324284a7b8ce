"""The options that come before a command, and the Mesh that they choose."""

import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from meshtui.cli.output import FAILED, say, warn
from meshtui.errors import UsageError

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
    strict: bool = False
    watch: tuple[str, ...] = ()
    _violators: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.watch and not self.is_one_off:
            raise UsageError("Before a command, --watch needs --stdio or --url. `meshtui add` takes it too.")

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
            with one_server_workspace(self.folder, stdio=self.stdio, url=self.url, watch=self.watch) as workspace:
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
        from meshtui.mesh.servers import ViolationSeen

        async def session(workspace: "Workspace") -> T:
            task = asyncio.current_task()
            if sys.platform != "win32" and task:
                for number in (signal.SIGTERM, signal.SIGHUP):
                    asyncio.get_running_loop().add_signal_handler(number, task.cancel)
            async with Mesh.for_host(workspace, strict=self.strict) as mesh:
                error_log.mask = mesh.mask
                mesh.events.subscribe(Notice, lambda notice: warn(mesh.mask(notice.text)))
                mesh.events.subscribe(ViolationSeen, lambda event: self._violators.add(event.server))
                return await work(mesh)

        error_log.install()
        with self.workspace() as workspace:
            try:
                return asyncio.run(session(workspace))
            except asyncio.CancelledError:
                raise SystemExit(143) from None

    def fail_on_violations(self) -> None:
        """After a command that went well. A snippet may have caught the error, or no call may have been waiting."""
        if self.strict and self._violators and sys.exception() is None:
            say(f"Failed under --strict: {', '.join(sorted(self._violators))} sent what official clients reject.")
            sys.exit(FAILED)
