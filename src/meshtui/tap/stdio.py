"""The relay for a stdio server. A client waits for its start, so it imports nothing that is slow to load."""

import os
import select
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import IO, NoReturn, cast

from meshtui.processes import JOB_FLAGS, Job
from meshtui.programs import exact_command
from meshtui.tap.chunks import Chunk, ChunkKind, ChunkListener
from meshtui.tap.observer import Observer, Subject, complain

NOT_FOUND = 127
NOT_EXECUTABLE = 126
LAST_WORDS_SECONDS = 0.25
_SIGNALS = ("SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM", "SIGUSR1", "SIGUSR2", "SIGBREAK")
_READ_BYTES = 2**16


def tap_stdio(
    command: list[str], *, folder: str, name: str | None = None, cwd: str | None = None, record: str | None = None
) -> NoReturn:
    """Stand in for the server until it ends, and then end as it did."""
    signals = _Signals()
    try:
        server = _start(command, cwd)
    except (OSError, ValueError) as error:
        program, cause = (error.filename, error.strerror) if isinstance(error, OSError) else (None, str(error))
        reason = f"{program or command[0]}: cannot be started: {cause}."
        complain(reason)
        observer = Observer(Subject(folder, name, command, cwd=cwd))
        context = f"Working folder: {_place(cwd)}\nPATH: {os.environ.get('PATH', '')}"
        observer(Chunk(time.time(), "failure", os.fsencode(f"{reason}\n{context}")))
        observer.close()
        sys.exit(NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE)
    job = Job(server.pid)
    signals.pass_to(server)
    observer = Observer(Subject(folder, name, command, pid=server.pid, record=record, cwd=cwd))
    observer(Chunk(time.time(), "note", os.fsencode(f"started process {server.pid} in {_place(cwd)}")))
    _Pump(0, _descriptor(server.stdin), "client", observer)
    from_server = [
        _Pump(_descriptor(server.stdout), 1, "server", observer),
        _Pump(_descriptor(server.stderr), 2, "stderr", observer),
    ]
    status = server.wait()
    end_group(server.pid)
    job.close()
    _drain(from_server, signals)
    ending = (
        f"was ended by signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"
    )
    observer(Chunk(time.time(), "end", ending.encode()))
    is_orderly = status == 0 or signals.explain(status)
    observer(Chunk(time.time(), "note" if is_orderly else "failure", f"saw that the server {ending}".encode()))
    observer.close()
    _exit_as(status)


def end_group(pid: int) -> None:
    """End whatever is left of the process group that a server leads."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def _start(command: list[str], cwd: str | None) -> subprocess.Popen[bytes]:
    words, env = exact_command(command, _environment(), cwd or "")
    pipe = subprocess.PIPE
    return subprocess.Popen(
        words,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        bufsize=0,
        cwd=cwd,
        env=env,
        start_new_session=True,
        creationflags=JOB_FLAGS,
    )


def _environment() -> dict[str, str]:
    """As the client gave it. Python adds LC_CTYPE to its own when no locale is set."""
    if sys.platform == "win32":
        return dict(os.environ)
    try:
        with open("/proc/self/environ", "rb") as file:
            entries = [os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0")]
    except OSError:
        return dict(os.environ)
    return {name: value for name, equals, value in entries if name and equals}


def _place(cwd: str | None) -> str:
    try:
        return os.path.abspath(cwd or ".")
    except OSError:
        return "a folder that has been deleted"


def _descriptor(pipe: IO[bytes] | None) -> int:
    return cast(IO[bytes], pipe).fileno()


class _Signals:
    """Passes the client's signals on, also those that came before the server had started."""

    def __init__(self) -> None:
        self.received: list[int] = []
        self._server: subprocess.Popen[bytes] | None = None
        numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
        # One that the client has set to be ignored stays so, which the server then inherits.
        self._numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
        for number in self._numbers:
            signal.signal(number, self._handle)

    def pass_to(self, server: subprocess.Popen[bytes]) -> None:
        """Call this before any thread starts, since each must inherit the blocking of the signals."""
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_BLOCK, self._numbers)
        early, self._server = list(self.received), server
        for number in early:
            self._send(number)
        threading.Thread(target=self._wait, daemon=True).start()

    def explain(self, status: int) -> bool:
        """Whether the server ended because the client told it to. A shell reports a signal as 128 plus its number."""
        return any(status in (-number, 128 + number) for number in self.received)

    def _wait(self) -> None:
        """Python would put a handler off until the server has ended, for a signal just before the wait for that."""
        if sys.platform != "win32":
            while True:
                self._handle(signal.sigwait(self._numbers))

    def _handle(self, number: int, frame: FrameType | None = None) -> None:
        self.received.append(number)
        self._send(number)

    def _send(self, number: int) -> None:
        if self._server and sys.platform == "win32":
            self._server.terminate()
        elif self._server:
            self._server.send_signal(number)


class _Pump(threading.Thread):
    """Copies one stream. When either end closes, so does the other, as if there were no tap."""

    def __init__(self, source: int, target: int, kind: ChunkKind, listener: ChunkListener) -> None:
        super().__init__(daemon=True)
        self.is_writing = False
        self._ends, self._kind, self._listener = (source, target), kind, listener
        self.start()

    def run(self) -> None:
        source, target = self._ends
        with suppress(OSError):
            while data := _read(source):
                # Before it is written, so that an answer is never recorded ahead of its request.
                self._listener(Chunk(time.time(), self._kind, data))
                self.is_writing = True
                _write(target, data)
                self.is_writing = False
        self._listener(Chunk(time.time(), self._kind, b""))
        with open(os.devnull, "r+b") as nothing:
            # Replaced and not closed, so that no other file can get one of these numbers.
            for descriptor in self._ends:
                os.dup2(nothing.fileno(), descriptor)


def _read(descriptor: int) -> bytes:
    while True:
        try:
            return os.read(descriptor, _READ_BYTES)
        except BlockingIOError:
            # Some clients hand their child a pipe that does not block.
            select.select([descriptor], [], [])


def _write(descriptor: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def _drain(pumps: list[_Pump], signals: _Signals) -> None:
    """Wait for the server's last bytes, but not for a descendant that has left its group and keeps a pipe open.

    The time that a slow client takes to read does not count, unless that client has sent a signal.
    """
    step, left = 0.01, LAST_WORDS_SECONDS
    while left > 0 and (running := [pump for pump in pumps if pump.is_alive()]):
        running[0].join(step)
        if signals.received or not any(pump.is_writing for pump in running):
            left -= step


def _exit_as(status: int) -> NoReturn:
    if status < 0 and sys.platform != "win32":
        import resource

        # If a core is to be dumped, it is the server's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        # It goes to this thread alone, because the thread that waits for signals could take one sent to the process.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        signal.raise_signal(-status)
    # At once, because a pump may still be blocked on the client's pipe.
    os._exit(status if status >= 0 else 128 - status)
