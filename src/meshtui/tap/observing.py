"""The observer's process: it turns the relay's chunks into frames, and hands each frame to every listener."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING

from meshtui.tap.chunks import STDIO, Chunk
from meshtui.tap.observer import STORE_SECONDS, Subject, complain, receive
from meshtui.tap.stdio import end_group

if TYPE_CHECKING:
    from meshtui.servers.tap import Frame

FrameListener = Callable[["Frame"], object]
"""Gets every frame in order, whole and not masked. That of a call with a secret has no data."""


def main() -> None:
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    messages = receive(sys.stdin.buffer)
    if (fields := next(messages, None)) is None:
        return
    subject = Subject(*fields)
    chunks = _guarded(subject, (Chunk(*fields) for batch in messages for fields in batch))
    try:
        _observe(subject, chunks)
    except Exception as error:
        complain(f"Traffic is not being recorded: {error}")
        for _ in chunks:
            pass


def _guarded(subject: Subject, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """A relay that is killed can neither end its server nor say so."""
    has_ended = False
    for chunk in chunks:
        has_ended |= (chunk.kind, chunk.exchange) == ("end", STDIO)
        yield chunk
    if subject.pid and not has_ended:
        end_group(subject.pid)
        for kind in ("end", "note"):
            yield Chunk(time.time(), kind, b"was killed together with the tap")


def _observe(subject: Subject, chunks: Iterable[Chunk]) -> None:
    from meshtui.events import Events
    from meshtui.servers.traffic.log import TAP_SOURCE, TrafficLog
    from meshtui.servers.traffic.recorder import MAX_STORED_FRAME_BYTES, Recorder
    from meshtui.tap.places import default_name, workspace_for
    from meshtui.tap.reader import Reader
    from meshtui.tap.secrets import SecretTools, masker_for
    from meshtui.workspace.config.source import ConfigSource

    workspace = workspace_for(subject.folder)
    name = os.fsencode(subject.name or default_name(subject.command, subject.url)).decode(errors="replace")
    source = ConfigSource(workspace, Events())
    mask = masker_for(subject, source)
    reader = Reader(name, mask, SecretTools(source, name), subject.url)
    with ExitStack() as stack:
        recorder = Recorder(TrafficLog.of(workspace).path, mask, TAP_SOURCE, complain)
        stack.callback(recorder.close, STORE_SECONDS)
        # Cut here, so that large frames do not pile up in memory while the database is locked.
        listeners: list[FrameListener] = [
            lambda frame: recorder.record(frame._replace(data=frame.data[: MAX_STORED_FRAME_BYTES + 1]))
        ]
        for chunk in chunks:
            for frame in reader.read(chunk):
                for listener in listeners:
                    listener(frame)


if __name__ == "__main__":
    main()
