"""Cutting a stream of bytes into the pieces that should each hold one message."""

from collections.abc import Iterator
from typing import NamedTuple

from meshtui.servers.limits import MAX_FRAME_BYTES


class Piece(NamedTuple):
    data: bytes
    """Only the start, if it is over the limit on a frame."""
    size: int
    event: str = "message"
    """Its type, in an event stream."""


class Body:
    """All of a stream is one piece."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._size = 0

    def feed(self, data: bytes) -> Iterator[Piece]:
        """Empty `data` ends the stream."""
        if data:
            self.add(data)
        elif self._size:
            yield self.take()

    def add(self, data: bytes) -> None:
        self._data += data[: MAX_FRAME_BYTES - len(self._data)]
        self._size += len(data)

    def skip(self, size: int) -> None:
        """Count bytes that were not kept."""
        self._size += size

    def take(self) -> Piece:
        piece = Piece(bytes(self._data), self._size)
        self._data, self._size = bytearray(), 0
        return piece


class Lines:
    def __init__(self) -> None:
        self._line = Body()

    def feed(self, data: bytes) -> Iterator[Piece]:
        """Empty `data` ends the stream. A line that was left without its newline is then the event `unfinished`."""
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._line.add(end)
            yield self._line.take()
        self._line.add(rest)
        if not data:
            yield from (piece._replace(event="unfinished") for piece in self._line.feed(b""))


class Events:
    """Server-sent events."""

    def __init__(self) -> None:
        self._lines = Lines()
        self._data = Body()
        self._has_data = False
        self._event = ""

    def feed(self, data: bytes) -> Iterator[Piece]:
        for line in self._lines.feed(data):
            field, _, value = line.data.removesuffix(b"\r").removeprefix(b"\xef\xbb\xbf").partition(b":")
            if field == b"data":
                self._data.add(b"\n" * self._has_data + value.removeprefix(b" "))
                self._data.skip(line.size - len(line.data))
                self._has_data = True
            elif field == b"event":
                self._event = value.strip().decode(errors="replace")
            elif line.data in (b"", b"\r"):
                yield self._data.take()._replace(event=self._event or "message")
                self._has_data, self._event = False, ""
        if not data and self._has_data:
            yield self._data.take()._replace(event="unfinished")
