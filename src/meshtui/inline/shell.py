"""The bundled `shell` server. It is not a sandbox: a command can do all that the user can."""

import asyncio
import sys
import time
from typing import Annotated, Any, cast

from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from meshtui.errors import ToolError
from meshtui.inline.folders import Folders
from meshtui.inline.functions import FunctionServer
from meshtui.processes import JOB_FLAGS, Job, ProcessTree
from meshtui.workspace.config.launch import Launch

KEPT_BYTES = 256 * 1024
"""How much of each output stream is kept: half from its start, and half from its end."""
MAX_OUTPUT_BYTES = 64 * 1024 * 1024
_PROGRESS_SECONDS = 10


class Finished(BaseModel):
    exit_code: int
    stdout: str
    stderr: str
    truncated: bool


def create(launch: Launch) -> FunctionServer:
    folders = Folders(launch, default=(launch.cwd,))

    async def run(
        command: str,
        context: Context[Any, Any],
        cwd: str | None = None,
        stdin: str = "",
        timeout: Annotated[float, Field(gt=0, le=3600)] = 20,
    ) -> Finished:
        """Run a shell command, and give its exit code and output.

        It is stopped after `timeout` seconds. Whatever it leaves running is stopped when it ends.
        """
        folder = folders.readable(cwd or str(folders.first()))
        environment = launch.environment
        if sys.platform == "win32":
            command = command.strip()
            if "\n" in command:
                raise ToolError("cmd.exe would run only the first line of this command. Join its lines with &&.")
            # Otherwise a rule that allows `git status` would run a `git.cmd` that an agent has put in the folder.
            environment["NoDefaultCurrentDirectoryInExePath"] = "1"
        transport, child = await asyncio.get_running_loop().subprocess_shell(
            _Child, command, cwd=folder, env=environment, start_new_session=True, creationflags=JOB_FLAGS
        )
        job = Job(transport.get_pid())
        try:
            pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            pipe.write(stdin.encode(errors="replace"))
            pipe.close()
            started = time.monotonic()
            while not child.over.done() and (left := started + timeout - time.monotonic()) > 0:
                await asyncio.wait([child.over], timeout=min(left, _PROGRESS_SECONDS))
                if not child.over.done():
                    await context.report_progress(time.monotonic() - started)
            problem = child.over.result() if child.over.done() else f"timed out after {timeout:g} s"
        finally:
            ProcessTree(transport.get_pid(), has_exited=transport.get_returncode() is not None).kill()
            job.close()
            try:
                # A process that has escaped may hold the pipes open, so their end cannot be waited for.
                await asyncio.wait([child.drained], timeout=1)
            finally:
                transport.close()
        stdout, stderr = child.streams
        if problem:
            raise ToolError(
                f"The command {problem}, and was stopped. It may have done part of its work.\n"
                f"  stdout: {stdout.text()[-2000:]}\n  stderr: {stderr.text()[-2000:]}"
            )
        return Finished(
            exit_code=transport.get_returncode() or 0,
            stdout=stdout.text(),
            stderr=stderr.text(),
            truncated=max(stdout.size, stderr.size) > KEPT_BYTES,
        )

    hints = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=True)
    return FunctionServer("shell", {run: hints})


class _Output:
    def __init__(self) -> None:
        self.size = 0
        self._kept = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        self._kept += data
        del self._kept[KEPT_BYTES // 2 : -KEPT_BYTES // 2]

    def text(self) -> str:
        left_out = self.size - len(self._kept)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return (self._kept[: KEPT_BYTES // 2] + gap + self._kept[KEPT_BYTES // 2 :]).decode(errors="replace")


class _Child(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.streams = (_Output(), _Output())
        self.over: asyncio.Future[str | None] = asyncio.Future()
        """Done when the command exits, with None, or when it writes too much, with the words that say so."""
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        stream = self.streams[fd - 1]
        stream.add(data)
        if stream.size > MAX_OUTPUT_BYTES and not self.over.done():
            self.over.set_result(f"wrote more than the limit of {MAX_OUTPUT_BYTES // 2**20} MiB")

    def process_exited(self) -> None:
        if not self.over.done():
            self.over.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)
