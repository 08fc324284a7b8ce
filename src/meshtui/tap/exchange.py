"""One HTTP exchange, read as the frames of a session."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from meshtui.servers.limits import MAX_FRAME_BYTES
from meshtui.servers.tap import Frame, http_summary
from meshtui.servers.traffic.negotiation import is_declined
from meshtui.tap.chunks import Chunk
from meshtui.tap.framing import Body, Events, Piece
from meshtui.tap.session import SUBSCRIPTION, Request, Session
from meshtui.text import clip

SESSION_HEADER = "mcp-session-id"
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_ANY_HEADER = 32 + zlib.MAX_WBITS
"""Makes zlib take both gzip and deflate."""


class Head(NamedTuple):
    first: str
    """A request's verb, or a response's status."""
    target: str
    headers: dict[str, str]

    @classmethod
    def of(cls, chunk: Chunk) -> "Head":
        first, target, pairs = json.loads(chunk.data)
        headers: dict[str, str] = {}
        for name, value in pairs:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return cls(first, target, headers)


class Exchange:
    def __init__(
        self, head: Head, session: Session, origin: str, register: Callable[[str], None], *, is_protocol: bool
    ) -> None:
        """`register` is given each id or address by which later requests will name this session."""
        self._head = head
        self._session = session
        self._origin = origin
        self._register = register
        self._is_protocol = is_protocol
        """If not, it may be a sign-in, and so neither its bodies nor its query are kept."""
        self._sent = Body()
        self._request: Request | None = None
        self._status = 0
        self._received: Body | Events = Body()
        self._content_type = ""
        self._inflater: zlib._Decompress | None = None
        self._unreadable = ""
        """Why the response's body holds no messages."""
        self._was_declined = False

    def read(self, chunk: Chunk) -> Iterator[Frame]:
        if chunk.kind == "client":
            for piece in self._sent.feed(chunk.data):
                yield from self._read_request(chunk, piece)
        elif chunk.kind == "response":
            yield self._read_status(chunk.at, Head.of(chunk))
        elif chunk.kind == "server" and chunk.data:
            yield from self._read_response(chunk, self._inflated(chunk.data))
        elif chunk.kind == "end":
            yield from self._end(chunk)

    def _read_request(self, chunk: Chunk, piece: Piece) -> Iterator[Frame]:
        self._is_protocol |= b'"jsonrpc"' in piece.data
        if self._is_protocol:
            self._session.last_request = None
            yield from self._session.read(chunk.at, "client", piece, private=chunk.private)
            self._request = self._session.last_request

    def _read_status(self, at: float, response: Head) -> Frame:
        head, request, status = self._head, self._request, int(response.first)
        self._status, self._content_type = status, response.headers.get("content-type", "").lower()
        if self._content_type.startswith("text/event-stream"):
            self._received, self._is_protocol = Events(), True
        encoding = response.headers.get("content-encoding", "identity").lower()
        if encoding in ("gzip", "deflate"):
            self._inflater = zlib.decompressobj(_ANY_HEADER)
        elif encoding != "identity":
            self._unreadable = f"is compressed with {encoding}, which the tap relays but cannot read"
        if session_id := response.headers.get(SESSION_HEADER):
            self._register(session_id)
        target, headers = head.target, response.headers
        if not self._is_protocol:
            target = target.partition("?")[0]
            headers = {
                name: value.partition("?")[0] if name == "location" else value for name, value in headers.items()
            }
        method = request.method if request else None
        self._was_declined = status >= 400 and is_declined(head.first, head.target, status, method)
        data = http_summary(f"{head.first} {self._origin}{target}", status, head.headers.items(), headers.items())
        frame = self._session.frame(at, "http", data, is_error=status >= 400 and not self._was_declined)
        return frame._replace(
            method=method, request_id=request.id if request else None, is_negotiation=self._was_declined
        )

    def _inflated(self, data: bytes) -> bytes:
        if self._inflater and not self._unreadable:
            try:
                data = self._inflater.decompress(data, MAX_FRAME_BYTES)
            except zlib.error as error:
                self._unreadable = f"cannot be decompressed ({error})"
            if self._inflater.unconsumed_tail:
                self._unreadable = "is too large to read once it is decompressed"
        return data

    def _read_response(self, chunk: Chunk, data: bytes) -> Iterator[Frame]:
        if data and self._is_protocol and not self._unreadable:
            for piece in self._received.feed(data):
                yield from self._read_piece(chunk, piece)

    def _read_piece(self, chunk: Chunk, piece: Piece) -> Iterator[Frame]:
        if piece.event == "endpoint":
            with suppress(ValueError):
                address = urlsplit(piece.data.decode(errors="replace"))
                self._register(f"{address.path}?{address.query}".removesuffix("?"))
        elif piece.event in ("message", "unfinished"):
            yield from self._session.read(chunk.at, "server", piece, private=chunk.private)

    def _end(self, chunk: Chunk) -> Iterator[Frame]:
        """A transfer that broke off leaves part of a message, which is no breach by its sender."""
        broke_off, status, request = chunk.data.decode(errors="replace"), self._status, self._request
        reason = f"HTTP {status} {_PHRASES.get(status, '')}".strip()
        holds_messages = status < 300 and status != 202 and bool(request or isinstance(self._received, Events))
        for piece in () if broke_off or self._unreadable else self._received.feed(b""):
            if holds_messages or (request and _answers(piece, request)):
                yield from self._read_piece(chunk, piece)
            elif not chunk.private:
                reason += f": {clip(piece.data.decode(errors='replace'), 2000)}"
        if self._unreadable and self._is_protocol:
            yield self._session.frame(chunk.at, "note", f"The response {self._unreadable}.".encode())
        elif request is None:
            if broke_off and not status:
                yield self._session.frame(chunk.at, "note", chunk.data, is_error=True)
        elif status == 202:
            # The answer comes on another stream, and clients drop this body unread.
            return
        elif broke_off or status >= 300:
            is_normal = not broke_off and (self._was_declined or 300 <= status < 400)
            is_normal |= request.method == SUBSCRIPTION and status == 200
            yield from self._session.abandon(chunk.at, broke_off or reason, request, is_declined=is_normal)
        elif isinstance(self._received, Body):
            # An event stream that ends early is left out, since the client may resume it.
            yield from self._session.abandon(chunk.at, f"{reason} held no answer to this request.", request)


def _answers(piece: Piece, request: Request) -> bool:
    try:
        message = json.loads(piece.data)
    except (ValueError, RecursionError):
        return False
    return isinstance(message, dict) and "error" in message and message.get("id") == request.id
