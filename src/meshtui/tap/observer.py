"""The relay's link to the observer: a second process, which reads and records what the relay copies.

Nothing that happens there can slow or end a session, be it a locked database, a huge frame or a crash. The observer
also outlives a relay that is killed, stores its last frames, and ends its server.
"""

import contextlib
import marshal
import os
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from meshtui.tap.chunks import Chunk

MAX_BACKLOG_BYTES = 256 * 2**20
BATCH_SECONDS = 0.02
STORE_SECONDS = 1.5
"""How long the last frames wait for a locked database. The official clients signal a server 2 s after closing it."""
CLOSE_SECONDS = 5.0
"""How long the relay waits for an observer that is stuck, or still loading because its server failed at once."""
RECORDING_CLOSE_SECONDS = 120.0
"""With `--record`, what the observer writes is the purpose of the session."""
_CHUNK_OVERHEAD = 200
_LENGTH = struct.Struct("!Q")


class Subject(NamedTuple):
    """What is tapped. It is sent over the pipe, since a command line may hold a secret."""

    folder: str
    """Where the search for a workspace starts."""
    name: str | None
    command: list[str]
    url: str | None = None
    pid: int | None = None
    """The server's process, which leads a process group."""
    record: str | None = None
    """The folder of `--record`."""
    cwd: str | None = None
    """The folder of `--cwd`."""


class Observer:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._lock = threading.Lock()
        self._backlog: list[Chunk] = []
        self._backlog_bytes = 0
        self._is_dropping = False
        self._has_news = threading.Event()
        self._closing = threading.Event()
        self._process: subprocess.Popen[bytes] | None = None
        try:
            # In a session of its own, so that a signal to the client's process group does not reach it.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "meshtui.tap.observing"],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            complain(f"Traffic is not being recorded: {error}")
        self._thread = threading.Thread(target=self._feed, daemon=True)
        self._thread.start()

    def __call__(self, chunk: Chunk) -> None:
        """Never waits for the observer."""
        with self._lock:
            if self._backlog_bytes < MAX_BACKLOG_BYTES:
                self._backlog.append(chunk)
                self._backlog_bytes += len(chunk.data) + _CHUNK_OVERHEAD
            else:
                self._is_dropping = True
        if not self._has_news.is_set():
            self._has_news.set()

    def close(self) -> None:
        """Give the observer a moment to store the last frames, and leave no process behind."""
        seconds = RECORDING_CLOSE_SECONDS if self._subject.record else CLOSE_SECONDS
        deadline = time.monotonic() + seconds
        self._closing.set()
        self._has_news.set()
        self._thread.join(seconds)
        if self._process:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(max(deadline - time.monotonic(), 0))
            self._process.kill()
            self._process.wait()

    def _feed(self) -> None:
        if not (self._process and self._process.stdin):
            return
        # If the observer has gone, the backlog fills up, and all further chunks are dropped.
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            _write(pipe, tuple(self._subject))
            is_last = False
            while not is_last:
                self._has_news.wait()
                is_last = self._closing.wait(BATCH_SECONDS)
                self._has_news.clear()
                _write(pipe, [tuple(chunk) for chunk in self._take()])
                if self._closing.is_set():
                    self._has_news.set()

    def _take(self) -> list[Chunk]:
        with self._lock:
            chunks = [*self._backlog, Chunk(time.time(), "gap", b"")] if self._is_dropping else self._backlog
            self._backlog, self._backlog_bytes, self._is_dropping = [], 0, False
        return chunks


def receive(pipe: IO[bytes]) -> Iterator[Any]:
    """The fields of the subject, and then lists of the fields of chunks, until the relay has gone."""
    while len(head := pipe.read(_LENGTH.size)) == _LENGTH.size:
        (length,) = _LENGTH.unpack(head)
        if len(data := pipe.read(length)) == length:
            yield marshal.loads(data)


def complain(text: str) -> None:
    """Stderr is all that a tap has to speak on. Clients keep it in their logs."""
    with contextlib.suppress(OSError):
        os.write(2, f"meshtui tap: {text}\n".encode(errors="replace"))


def _write(pipe: IO[bytes], value: Any) -> None:
    data = marshal.dumps(value)
    pipe.write(_LENGTH.pack(len(data)))
    pipe.write(data)
    pipe.flush()
