"""The stdio transport. Unlike the SDK's, it sees raw bytes and the exit status, and leaves no process behind."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, closing, suppress
from typing import cast

from meshtui.errors import ServerError
from meshtui.processes import JOB_FLAGS, Job, ProcessTree
from meshtui.programs import exact_command, find_executable
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, Send, deliver
from meshtui.values import JsonObject
from meshtui.workspace.config.launch import Launch

GRACE_SECONDS = 1.0
"""How long a server gets after its stdin closes, and again after TERM."""
_LAST_WORDS_SECONDS = 0.25


def find_program(launch: Launch) -> str:
    """The file that the server's command would run.

    Raises:
        ServerError: The working folder or the program does not exist, or an argument cannot reach the program.
    """
    program = os.path.expanduser(launch.command[0])
    if not launch.cwd.is_dir():
        raise ServerError(f"its working folder {launch.cwd} does not exist.\n  Correct cwd in the config.")
    path = launch.environment.get("PATH", os.defpath)
    if found := find_executable(program, path, launch.cwd):
        _command(found, launch)
        return found
    if os.path.dirname(program):
        raise ServerError(f"command not found: {launch.cwd / program} is not an executable file.")
    hint = "Put its arguments in args." if " " in program else "Install it, or give its full path."
    raise ServerError(f"command not found: {program}\n  PATH: {path}\n  {hint}")


def _command(program: str, launch: Launch) -> tuple[list[str], dict[str, str]]:
    try:
        return exact_command([program, *launch.command[1:]], launch.environment)
    except (OSError, ValueError) as error:
        raise ServerError(f"{program} could not be started: {error}.") from error


@asynccontextmanager
async def open_stdio(launch: Launch, receiver: Receiver) -> AsyncIterator[Send]:
    program = find_program(launch)
    command, environment = _command(program, launch)
    try:
        transport, child = await asyncio.get_running_loop().subprocess_exec(
            lambda: _Child(receiver),
            *command,
            cwd=launch.cwd,
            env=environment,
            start_new_session=True,
            creationflags=JOB_FLAGS,
        )
    except (OSError, ValueError) as error:
        raise ServerError(f"{program} could not be started: {error}.") from error
    receiver.tap.note(f"started process {transport.get_pid()}")
    with closing(Job(transport.get_pid())):
        try:
            yield child.send
        finally:
            await _stop(transport, child)


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, receiver: Receiver) -> None:
        self.exited = asyncio.Event()
        self._receiver = receiver
        self._line = bytearray()
        self._bytes_sent = 0
        self._stdin_copy: int | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        if sys.platform == "linux" and not self._stdin.is_closing():
            # This copy stays open after the child exits, so that the pipe can tell how much was left unread.
            self._stdin_copy = os.dup(self._stdin.get_extra_info("pipe").fileno())

    def send(self, message: JsonObject, data: bytes, headers: Mapping[str, str]) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data + b"\n")
        # A write to a child that has gone closes the pipe at once.
        if not self._stdin.is_closing():
            self._bytes_sent += len(data) + 1

    def close_stdin(self) -> None:
        self._stdin.close()
        if self._stdin_copy is not None:
            os.close(self._stdin_copy)
            self._stdin_copy = None

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._receiver.tap.record("stderr", data)
            return
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = bytes(self._line) + end if self._line else end
            self._line.clear()
            if line.strip():
                deliver(line, self._receiver)
        self._line += rest
        if len(self._line) > MAX_FRAME_BYTES:
            self._line.clear()
            self._receiver.closed(FRAME_TOO_LARGE)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.pipe_data_received(1, b"\n")
            asyncio.get_running_loop().call_later(GRACE_SECONDS, self._report_end)

    def process_exited(self) -> None:
        self.exited.set()
        # A grandchild may hold the pipes open, so their end cannot be waited for.
        asyncio.get_running_loop().call_later(_LAST_WORDS_SECONDS, self._report_end)

    def connection_lost(self, exc: Exception | None) -> None:
        self._report_end()

    def _bytes_unread(self) -> int:
        if sys.platform != "linux" or self._stdin_copy is None:
            return 0
        import fcntl
        import termios

        return int.from_bytes(fcntl.ioctl(self._stdin_copy, termios.FIONREAD, bytes(4)), sys.byteorder)

    def _report_end(self) -> None:
        self._receiver.read_nothing = self._bytes_unread() == self._bytes_sent
        status = self._transport.get_returncode()
        if status is None:
            self._receiver.closed("closed its stdout")
        elif status < 0:
            self._receiver.closed(f"was killed by signal {-status} ({signal.strsignal(-status)})")
        else:
            self._receiver.closed(f"exited with status {status}")


async def _stop(transport: asyncio.SubprocessTransport, child: _Child) -> None:
    tree = ProcessTree(transport.get_pid(), has_exited=child.exited.is_set())

    async def wait() -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(child.exited.wait(), GRACE_SECONDS)

    try:
        child.close_stdin()
        await wait()
        tree.terminate()
        await wait()
    finally:
        tree.kill()
        await wait()
        transport.close()
