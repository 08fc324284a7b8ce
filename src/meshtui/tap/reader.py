"""From a relay's chunks to frames, over either transport."""

import itertools
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar
from urllib.parse import urlsplit

from meshtui.servers.tap import Frame, FrameKind
from meshtui.tap.chunks import STDIO, Chunk
from meshtui.tap.exchange import SESSION_HEADER, Exchange, Head
from meshtui.tap.framing import Lines
from meshtui.tap.secrets import SecretTools
from meshtui.tap.session import Session, Side
from meshtui.workspace.masking import Masker, credentials_in_launch

T = TypeVar("T")

MAX_SESSIONS = 1_000
MAX_CREDENTIALS_LEARNED = 200
_GAP = b"Recording fell behind, so some frames are missing here. All of them were relayed."


class Reader:
    def __init__(self, server: str, mask: Masker, secret_tools: SecretTools, url: str | None = None) -> None:
        """`mask` is taught the credentials that requests carry. `url` is the server's, if it is reached over HTTP."""
        numbers = itertools.count()
        self._new_session: Callable[[], Session] = lambda: Session(server, next(numbers), secret_tools)
        self._mask = mask
        self._url = urlsplit(url or "")
        self._stdio = self._new_session()
        self._lines: dict[Side, Lines] = {"client": Lines(), "server": Lines()}
        self._exchanges: dict[int, Exchange] = {}
        self._sessions: dict[str, Session] = {}
        """By session id, or by the address that an SSE server gave for messages."""
        self._latest_by_program: dict[str, Session] = {}
        self._credentials: set[str] = set()
        self._is_in_line: set[Side] = set()
        """The sides whose next bytes are the rest of a line that was dropped."""

    def read(self, chunk: Chunk) -> Iterator[Frame]:
        if chunk.kind == "gap":
            yield self._skip(chunk)
        elif chunk.exchange == STDIO:
            yield from self._read_stdio(chunk)
        elif chunk.kind == "request":
            self._exchanges[chunk.exchange] = self._open(Head.of(chunk))
        elif exchange := self._exchanges.get(chunk.exchange):
            if chunk.kind == "end":
                del self._exchanges[chunk.exchange]
            yield from exchange.read(chunk)

    def _read_stdio(self, chunk: Chunk) -> Iterator[Frame]:
        session, kind = self._stdio, chunk.kind
        if kind in ("client", "server"):
            for line in self._lines[kind].feed(chunk.data):
                if kind in self._is_in_line:
                    self._is_in_line.discard(kind)
                else:
                    yield from session.read(chunk.at, kind, line, private=chunk.private)
        elif kind == "end":
            yield from session.abandon(chunk.at, f"The server {chunk.data.decode()} before answering.")
        elif chunk.data:
            shown: FrameKind = "stderr" if kind == "stderr" else "note"
            yield session.frame(chunk.at, shown, chunk.data, is_error=kind == "failure")

    def _skip(self, chunk: Chunk) -> Frame:
        self._lines, self._is_in_line = {"client": Lines(), "server": Lines()}, {"client", "server"}
        self._exchanges.clear()
        for session in (self._stdio, *self._sessions.values()):
            session.lose_track()
        return self._stdio.frame(chunk.at, "note", _GAP, is_error=True)

    def _open(self, head: Head) -> Exchange:
        bare = {name: re.sub(r"^\w+ +", "", value) for name, value in head.headers.items()}
        self._learn(set(credentials_in_launch([], bare, head.target)))
        key, program = head.headers.get(SESSION_HEADER) or head.target, head.headers.get("user-agent", "")
        if session := self._sessions.get(key):
            _keep(self._sessions, key, session)
        else:
            # Without a session id, only the handshake names the client, and only the user agent links requests to it.
            session, earlier = self._new_session(), self._latest_by_program.get(program)
            session.client = earlier.client if earlier else program or None
            session.knows_every_request = False
            if SESSION_HEADER in head.headers:
                _keep(self._sessions, key, session)
        _keep(self._latest_by_program, program, session)
        is_protocol = key in self._sessions or head.target.partition("?")[0].rstrip("/") == self._url.path.rstrip("/")
        register = partial(_keep, self._sessions, value=session)
        return Exchange(head, session, f"{self._url.scheme}://{self._url.netloc}", register, is_protocol=is_protocol)

    def _learn(self, credentials: set[str]) -> None:
        new = credentials - self._credentials
        if new and len(self._credentials) < MAX_CREDENTIALS_LEARNED:
            self._credentials |= new
            self._mask.add(new)


def _keep(table: dict[str, T], key: str, value: T) -> None:
    """As the newest entry. The oldest makes room."""
    table.pop(key, None)
    table[key] = value
    if len(table) > MAX_SESSIONS:
        del table[next(iter(table))]
