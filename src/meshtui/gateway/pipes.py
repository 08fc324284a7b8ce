"""The gateway's stdin and stdout, each on a thread, which works for pipes, files and terminals on every system."""

import asyncio
import os
import select
import sys
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from meshtui.errors import MeshError

MAX_MESSAGE_BYTES = 64 * 2**20


class Pipes:
    """Takes both streams for the protocol. From then on, whatever else prints goes to stderr."""

    def __init__(self) -> None:
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        self._writer = ThreadPoolExecutor(1, "stdout")
        self._last: Future[None] | None = None
        self.failure: MeshError | None = None
        """Why reading stopped before the client closed its end."""

    async def __aiter__(self) -> AsyncIterator[str]:
        lines: asyncio.Queue[bytes] = asyncio.Queue()
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(), lines), daemon=True).start()
        while line := await lines.get():
            if len(line) > MAX_MESSAGE_BYTES:
                self.failure = MeshError(f"The client sent a message over the limit of {MAX_MESSAGE_BYTES >> 20} MiB.")
                return
            if not line.isspace():
                yield line.decode("utf-8-sig", errors="replace")

    def write(self, text: str) -> None:
        # A client that stops reading must not stop approved writes, so whatever might block goes to a thread.
        data = text.encode()
        if (self._last is None or self._last.done()) and _has_room(self._output, len(data)):
            with suppress(OSError):
                self._send(data)
        else:
            self._last = self._writer.submit(self._send, data)

    def _read(self, loop: asyncio.AbstractEventLoop, lines: asyncio.Queue[bytes]) -> None:
        # RuntimeError means that the loop has closed.
        with suppress(RuntimeError):
            with suppress(OSError):
                while line := self._input.readline(MAX_MESSAGE_BYTES + 1):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    def _send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._output, rest) :]


def _has_room(descriptor: int, size: int) -> bool:
    """A pipe that is ready takes `PIPE_BUF` bytes without blocking. Windows cannot be asked."""
    return sys.platform != "win32" and size <= select.PIPE_BUF and bool(select.select([], [descriptor], [], 0)[1])
