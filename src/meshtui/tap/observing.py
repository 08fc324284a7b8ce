"""The observer's process: it turns the relay's chunks into frames, and hands each frame to every listener."""

import gc
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import Queue
from typing import TYPE_CHECKING, Any

from meshtui.tap.chunks import Chunk
from meshtui.tap.observer import STORE_SECONDS, Subject, complain, receive
from meshtui.tap.stdio import end_group

if TYPE_CHECKING:
    from meshtui.servers.tap import Frame
    from meshtui.workspace.masking import Masker

FrameListener = Callable[["Frame"], object]
"""Gets every frame in order, whole and not masked. That of a call with a secret has no data."""

SERVER_START_SECONDS = 3.0
HANDSHAKE_SECONDS = 0.3
_QUEUED_BATCHES = 32


def main() -> None:
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    messages = receive(sys.stdin.buffer)
    if (fields := next(messages, None)) is None:
        return
    subject = Subject(*fields)
    inbox = _Inbox(subject, messages)
    if subject.pid:
        inbox.wait_for_start()
    chunks = inbox.chunks()
    try:
        _observe(subject, chunks)
    except Exception as error:
        complain(f"Traffic is not being recorded: {error}")
        for _ in chunks:
            pass


class _Inbox:
    """Reads the relay's pipe on a thread, and so notices at once when the relay has been killed."""

    def __init__(self, subject: Subject, batches: Iterable[list[Any]]) -> None:
        self._queue: Queue[list[Chunk] | None] = Queue(_QUEUED_BATCHES)
        self._server_spoke, self._relay_left = threading.Event(), threading.Event()
        threading.Thread(target=self._read, args=(subject, batches), daemon=True).start()

    def wait_for_start(self) -> None:
        """Loading the rest of meshtui would take the processor from the server, while its client waits for it."""
        self._server_spoke.wait(SERVER_START_SECONDS)
        self._relay_left.wait(HANDSHAKE_SECONDS)

    def chunks(self) -> Iterator[Chunk]:
        while (batch := self._queue.get()) is not None:
            yield from batch

    def _read(self, subject: Subject, batches: Iterable[list[Any]]) -> None:
        kinds: set[str] = set()
        for batch in batches:
            chunks = [Chunk(*fields) for fields in batch]
            kinds.update(chunk.kind for chunk in chunks)
            if "server" in kinds:
                self._server_spoke.set()
            self._queue.put(chunks)
        self._server_spoke.set()
        self._relay_left.set()
        if subject.pid and "end" not in kinds:
            # A relay that is killed can neither end its server nor say so.
            end_group(subject.pid)
            self._queue.put([Chunk(time.time(), "end", b"was killed together with the tap")])
            self._queue.put([Chunk(time.time(), "note", b"ended the server, since the tap was killed")])
        self._queue.put(None)


def _observe(subject: Subject, chunks: Iterable[Chunk]) -> None:
    from meshtui.events import Events
    from meshtui.servers.traffic.log import TAP_SOURCE, TrafficLog
    from meshtui.servers.traffic.recorder import MAX_STORED_FRAME_BYTES, Recorder
    from meshtui.tap.naming import name_for
    from meshtui.tap.places import workspace_for
    from meshtui.tap.reader import Reader
    from meshtui.tap.secrets import SecretTools, masker_for
    from meshtui.workspace.config.source import ConfigSource

    # What is loaded by now stays, so the collector can skip it. The tap waits for this process's exit.
    gc.freeze()
    workspace = workspace_for(subject.folder)
    source = ConfigSource(workspace, Events())
    name = os.fsencode(name_for(subject, source)).decode(errors="replace")
    mask = masker_for(subject, source)
    reader = Reader(name, mask, SecretTools(source, name), subject.url)
    with ExitStack() as stack:
        recorder = Recorder(TrafficLog.of(workspace).path, mask, TAP_SOURCE, complain)
        stack.callback(recorder.close, STORE_SECONDS)
        # Cut here, so that large frames do not pile up in memory while the database is locked.
        listeners: list[FrameListener] = [
            lambda frame: recorder.record(frame._replace(data=frame.data[: MAX_STORED_FRAME_BYTES + 1]))
        ]
        if subject.record:
            listeners.append(stack.enter_context(_recording(Path(subject.record), mask)))
        for chunk in chunks:
            for frame in reader.read(chunk):
                for listener in listeners:
                    listener(frame)


@contextmanager
def _recording(folder: Path, mask: "Masker") -> Iterator[FrameListener]:
    from meshtui.servers.recordings.writer import RecordingWriter

    writer = RecordingWriter(folder, mask, complain)
    try:
        yield writer.record
    finally:
        for line in writer.close():
            complain(line)


if __name__ == "__main__":
    main()
