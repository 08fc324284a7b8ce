"""The options that come before a command, and the Mesh that they choose."""

import gc
import signal
import sys
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from meshtui.cli.output import FAILED, say, warn
from meshtui.errors import UsageError

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.workspace.paths import Workspace

T = TypeVar("T")


class Invocation(Struct, frozen=True):
    """Every command finds this in `context.obj`."""

    folder: Path
    stdio: str | None = None
    url: str | None = None
    trust: bool = False
    strict: bool = False
    watch: tuple[str, ...] = ()
    record: Path | None = None
    replay: Path | None = None
    _violators: set[str] = field(default_factory=set)
    _unrecorded: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.watch and not self.is_one_off:
            raise UsageError("Before a command, --watch needs --stdio or --url. `meshtui add` takes it too.")
        if self.record and self.replay:
            raise UsageError("Give --record or --replay, not both: a replay reaches no server that could be recorded.")
        if self.record and (folder := self.path(self.record)).exists() and not folder.is_dir():
            raise UsageError(f"{folder}: is not a folder. --record writes a file for each server into one.")
        if self.replay and not (folder := self.path(self.replay)).is_dir():
            raise UsageError(f"{folder}: is not a folder. Give --replay one that --record has filled.")

    @property
    def is_one_off(self) -> bool:
        return self.stdio is not None or self.url is not None

    def path(self, given: Path) -> Path:
        """A path from the command line. With `-C`, one that is not found from here is taken from that folder."""
        return given.resolve() if given.exists() else (self.folder / given).resolve()

    def read(self, given: Path) -> str:
        """The text of a file from the command line, where `-` stands for stdin."""
        from meshtui.workspace.files import decode, read_text

        return decode(sys.stdin.buffer.read(), "stdin") if str(given) == "-" else read_text(self.path(given))

    def refuse_recordings(self, command: str) -> None:
        if self.record or self.replay:
            raise UsageError(f"`meshtui {command}` takes neither --record nor --replay.")

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        from meshtui.workspace.paths import Workspace
        from meshtui.workspace.scratch import accept_all, one_server_workspace, replaying

        with ExitStack() as stack:
            if self.is_one_off:
                one_off = one_server_workspace(self.folder, stdio=self.stdio, url=self.url, watch=self.watch)
                workspace = stack.enter_context(one_off)
            else:
                workspace = Workspace.require(self.folder)
                if self.trust and not self.replay:
                    accept_all(workspace)
            if self.replay:
                workspace = stack.enter_context(replaying(workspace, self.path(self.replay)))
            yield replace(workspace, record_folder=self.path(self.record)) if self.record else workspace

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
                self.follow_recording(mesh)
                return await work(mesh)

        # What is loaded by now stays, so the collector can skip it. That matters most as the process exits.
        gc.freeze()
        error_log.install()
        with self.workspace() as workspace:
            try:
                return asyncio.run(session(workspace))
            except asyncio.CancelledError:
                raise SystemExit(143) from None

    def follow_recording(self, mesh: "Mesh") -> None:
        """Say what was recorded, once the Mesh has closed."""
        from meshtui.mesh.servers import RecordingEnded

        def report(event: RecordingEnded) -> None:
            self._unrecorded.update(event.failed)
            for line in event.lines:
                say(line)

        mesh.events.subscribe(RecordingEnded, report)

    def fail_unless_recorded(self) -> None:
        error = sys.exception()
        if self._unrecorded:
            say(f"The recording of {', '.join(sorted(self._unrecorded))} is incomplete.")
            if error is None or (isinstance(error, SystemExit) and not error.code):
                sys.exit(FAILED)

    def fail_on_violations(self) -> None:
        """After a command that went well. A snippet may have caught the error, or no call may have been waiting."""
        if self.strict and self._violators and sys.exception() is None:
            say(f"Failed under --strict: {', '.join(sorted(self._violators))} sent what official clients reject.")
            sys.exit(FAILED)
