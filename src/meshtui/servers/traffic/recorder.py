"""Takes frames off the path of calls, and writes them in batches from a thread."""

import itertools
import json
import os
import re
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from meshtui.errors import MeshError
from meshtui.servers.tap import Frame
from meshtui.servers.traffic.log import Kept, Role, open_store
from meshtui.servers.traffic.stream_masking import MaskedStream, safe_length
from meshtui.values import as_object, as_text
from meshtui.workspace.masking import Masker
from meshtui.workspace.store import Store

FRAMES_KEPT = 50_000
BYTES_KEPT = 64 * 2**20
MAX_STORED_FRAME_BYTES = 256 * 1024
BATCH_SECONDS = 0.2
_ROWS_PER_STATEMENT = (128, 32, 8, 2, 1)
"""A connection keeps each statement that it has prepared, at about 2 KB a row, so only these sizes are used."""
_OPEN_REQUESTS_KEPT = 20_000
_ROW_MARKS = f"({', '.join('?' * 19)})"
_ONE_BURST_SECONDS = 0.02
_NAME_FIRST = re.compile(r'"params": ?\{"name": ?"([^"\\]*)"')

_Masked = tuple[Frame, str, Kept]


class Recorder:
    def __init__(self, path: Path, mask: Masker, source: str, on_failure: Callable[[str], object]) -> None:
        """`on_failure` is called from the thread, once each time that writing stops working."""
        self.source = source
        """The kind of process that this is, such as `tui` or `gateway`."""
        self._queue: deque[Frame | Callable[[], Iterable[Frame]]] = deque(maxlen=FRAMES_KEPT)
        self.record = self._queue.append
        """Takes a frame, or a function that the thread calls to get some. A call pays next to nothing for it."""
        self._path = path
        self._mask = mask
        self._on_failure = on_failure
        self._store: Store | None = None
        self._is_failing = False
        self._streams: dict[str, tuple[MaskedStream, Frame]] = {}
        self._requests: dict[tuple[str, int, bool, str], tuple[int, Frame]] = {}
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._work, name="meshtui-traffic", daemon=True)
        self._thread.start()

    def close(self, seconds: float | None = None) -> None:
        """Returns once all that was queued is stored, or the time has passed."""
        self._closing.set()
        self._thread.join(seconds)

    def _work(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(BATCH_SECONDS)
            if batch := list(self._drain(closing=closing)):
                self._write(batch)
        if self._store:
            self._store.close()

    def _queued(self) -> Iterator[Frame]:
        for _ in range(len(self._queue)):
            item = self._queue.popleft()
            yield from (item,) if isinstance(item, Frame) else item()

    def _drain(self, *, closing: bool) -> Iterator[_Masked]:
        quiet = set(self._streams)
        for frame in _with_stderr_joined(self._queued()):
            if frame.kind == "stderr":
                quiet.discard(frame.server)
                stream = self._streams[frame.server][0] if frame.server in self._streams else MaskedStream(self._mask)
                self._streams[frame.server] = stream, frame
                yield from _stderr(frame, stream.feed(frame.data))
            elif len(frame.data) > MAX_STORED_FRAME_BYTES:
                start = frame.data[:MAX_STORED_FRAME_BYTES].decode(errors="replace")[:-1]
                yield frame, self._mask(start[: safe_length(start, self._mask)]), "start"
            else:
                kept: Kept = "whole" if frame.data or not frame.size else "nothing"
                yield frame, self._mask(frame.data.decode(errors="replace")), kept
        for server, (stream, frame) in self._streams.items():
            if closing or server in quiet:
                yield from _stderr(frame, stream.end() if closing else stream.pause())

    def _write(self, batch: list[_Masked]) -> None:
        if self._store and self._store.is_replaced():
            self._store.close()
            self._store = None
            self._requests.clear()
        try:
            store = self._store = self._store or open_store(self._path)
            with store.transaction():
                last = store.row("SELECT number, written FROM frames ORDER BY number DESC LIMIT 1") or (0, 0)
                rows = list(self._rows(batch, *last))
                # Many rows to a statement: each statement gives up the interpreter's lock, and waits to get it back.
                for some in _in_few_sizes(rows):
                    marks = ", ".join([_ROW_MARKS] * len(some))
                    store.execute(f"INSERT INTO frames VALUES {marks}", *itertools.chain.from_iterable(some))
                store.execute(
                    "DELETE FROM frames WHERE number <= max(?1 - ?3,"
                    " CASE WHEN ?2 > ?4 THEN (SELECT min(number) FROM frames WHERE written >= ?2 - ?4) ELSE 0 END)",
                    *(*rows[-1][:2], FRAMES_KEPT, BYTES_KEPT),
                )
            self._is_failing = False
        except (sqlite3.Error, MeshError, OSError) as error:
            # Their numbers were never stored, and will be given to other frames.
            self._requests.clear()
            if not self._is_failing:
                self._is_failing = True
                self._on_failure(f"Traffic is not being recorded: {error}")

    def _rows(self, batch: list[_Masked], number: int, written: int) -> Iterator[tuple[object, ...]]:
        pid = os.getpid()
        for frame, text, kept in batch:
            number += 1
            written += len(text) if text.isascii() else len(text.encode())
            role, request, method, seconds = _role(frame), None, frame.method, frame.seconds
            purpose = frame.purpose
            if frame.request_id is not None:
                # Each side numbers its own requests, and some servers give a number back as text.
                client_asked = (frame.kind == "sent") == (role == "request")
                key = (frame.server, frame.session, client_asked, str(frame.request_id))
                if role == "request":
                    self._requests.pop(key, None)
                    self._requests[key] = number, frame
                elif key in self._requests:
                    request, asked = self._requests[key]
                    method, purpose = asked.method, asked.purpose
                    if role == "answer":
                        seconds = frame.at - asked.at if seconds is None else seconds
                        del self._requests[key]
                    if frame.is_error and frame.kind == "received" and frame.method is None:
                        # Nobody waited any more, as for an overtaken probe or a cancelled request.
                        frame = frame._replace(is_error=False, is_negotiation=True)
            tool = _tool_of(text) if role == "request" and method == "tools/call" else None
            about = (frame.at, purpose or self.source, pid, frame.server, frame.kind, role, self._label(method))
            violations = self._label("\n".join(frame.violations), 10_000) or None
            marks = (self._label(frame.client), self._label(tool), violations, frame.is_negotiation)
            yield number, written, request, *about, frame.size, seconds, frame.is_error, kept, text, *marks
        for key in list(itertools.islice(self._requests, max(len(self._requests) - _OPEN_REQUESTS_KEPT, 0))):
            del self._requests[key]

    def _label(self, text: str | None, limit: int = 200) -> str | None:
        """Masked, short, and free of half surrogate pairs, which SQLite refuses."""
        return text and self._mask(text)[:limit].encode(errors="replace").decode()


def _in_few_sizes(rows: list[tuple[object, ...]]) -> Iterator[list[tuple[object, ...]]]:
    start = 0
    for size in _ROWS_PER_STATEMENT:
        while start + size <= len(rows):
            yield rows[start : start + size]
            start += size


def _with_stderr_joined(frames: Iterable[Frame]) -> Iterator[Frame]:
    """A traceback is written in many small pieces, and can be read only as one frame."""
    for _, alike in itertools.groupby(frames, lambda frame: frame.kind == "stderr" and frame.server):
        burst: list[Frame] = []
        for frame in alike:
            if frame.kind != "stderr":
                yield frame
                continue
            if burst and frame.at - burst[-1].at > _ONE_BURST_SECONDS:
                yield _joined(burst)
                burst = []
            burst.append(frame)
        if burst:
            yield _joined(burst)


def _joined(frames: list[Frame]) -> Frame:
    return frames[0]._replace(data=b"".join(frame.data for frame in frames))


def _tool_of(request: str) -> str | None:
    try:
        return as_text(as_object(as_object(json.loads(request)).get("params")).get("name")) or None
    except (ValueError, RecursionError):
        # Only the start of a large request is kept.
        return found[1] if (found := _NAME_FIRST.search(request)) else None


def _role(frame: Frame) -> Role:
    if frame.kind not in ("sent", "received"):
        return "answer" if frame.kind == "note" and frame.request_id is not None else "other"
    if frame.method is None or frame.seconds is not None:
        return "answer"
    return "notification" if frame.request_id is None else "request"


def _stderr(frame: Frame, text: str) -> Iterator[_Masked]:
    step = MAX_STORED_FRAME_BYTES // 4
    for start in range(0, len(text), step):
        piece = text[start : start + step]
        yield frame._replace(size=len(piece.encode())), piece, "whole"
