"""What a server says around one call: its stderr, log messages and progress, in the order that they came."""

import json
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal, NamedTuple

from meshtui.servers.pool import Servers
from meshtui.servers.protocol.peer import Progress
from meshtui.servers.tap import Frame
from meshtui.values import as_object, as_text, compact
from meshtui.workspace.masking import Masker

MAX_ENTRIES = 300
MAX_ENTRY_BYTES = 64 * 1024
LINGER_SECONDS = 0.15
"""How long a story goes on after the answer, since stderr has a pipe of its own and may come later."""

Source = Literal["stderr", "stdout", "log", "progress"]


class Entry(NamedTuple):
    seconds: float
    """Since the story began."""
    source: Source
    text: str
    """Masked. It may have several lines."""


class Story:
    """The protocol ties neither stderr nor logs to a request, so those of another call at the same time show too."""

    def __init__(self, mask: Masker) -> None:
        self.progress: Progress | None = None
        self.violations: list[str] = []
        """What official clients would reject. Not masked."""
        self.changes = 0
        self.is_cut = False
        """Whether its start has been dropped."""
        self._mask = mask
        self._began = time.monotonic()
        self._heard: deque[tuple[float, Source, bytearray]] = deque(maxlen=MAX_ENTRIES)
        self._stderr = bytearray()
        """The latest entry of stderr, which further chunks join, so that a secret is never masked in two halves."""

    @contextmanager
    def listening(self, servers: Servers, server_id: str) -> Iterator[None]:
        def hear(frame: Frame) -> None:
            if frame.server == server_id:
                self._hear(frame)

        servers.tap_listeners.append(hear)
        try:
            yield
        finally:
            servers.tap_listeners.remove(hear)

    def advance(self, progress: Progress) -> None:
        self.progress = progress
        self._add("progress", str(progress).encode())

    def entries(self) -> list[Entry]:
        return [
            Entry(seconds, source, self._mask(data.decode(errors="replace")).rstrip())
            for seconds, source, data in self._heard
        ]

    def _hear(self, frame: Frame) -> None:
        if frame.kind == "stderr":
            self._add_stderr(frame.data)
        elif frame.kind == "junk":
            self._add("stdout", frame.data)
        elif frame.kind == "received" and frame.method == "notifications/message":
            self._add("log", frame.data if frame.size > MAX_ENTRY_BYTES else _log_line(frame.data).encode())

    def _add_stderr(self, data: bytes) -> None:
        is_latest = bool(self._heard) and self._heard[-1][2] is self._stderr
        is_recent = is_latest and time.monotonic() - self._began - self._heard[-1][0] < 0.1
        if not self._stderr or (self._stderr.endswith(b"\n") and not is_recent):
            self._stderr = self._add("stderr", b"")
        self._stderr += data
        self.changes += 1
        if len(self._stderr) > MAX_ENTRY_BYTES:
            # Cut at the end of a line, so that no part of a secret is left.
            del self._stderr[: self._stderr.find(b"\n", -MAX_ENTRY_BYTES) + 1 or len(self._stderr)]
            self.is_cut = True

    def _add(self, source: Source, data: bytes) -> bytearray:
        kept = bytearray(data if len(data) <= MAX_ENTRY_BYTES else f"({len(data):,} bytes; see Traffic)".encode())
        self.is_cut |= len(self._heard) == MAX_ENTRIES
        self._heard.append((time.monotonic() - self._began, source, kept))
        self.changes += 1
        return kept


def _log_line(frame: bytes) -> str:
    with suppress(ValueError, RecursionError):
        params = as_object(json.loads(frame).get("params"))
        data = params.get("data")
        heading = " ".join(filter(None, (as_text(params.get("level")), as_text(params.get("logger")))))
        return f"{heading}: {data if isinstance(data, str) else compact(data)}".encode(errors="replace").decode()
    return "(withheld)" if not frame else frame.decode(errors="replace")
