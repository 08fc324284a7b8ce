"""A frame, and the source of those that pass between meshtui itself and a server."""

import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from meshtui.servers.traffic.negotiation import PROBE, Negotiation
from meshtui.values import compact
from meshtui.workspace.masking import CUT, Masker

if TYPE_CHECKING:
    import httpx2

FrameKind = Literal["sent", "received", "http", "stderr", "junk", "note"]
"""`junk` is a stdout line that is not protocol, and `note` is meshtui's own remark, such as a restart."""

STDERR_BYTES = 64 * 1024


class Frame(NamedTuple):
    at: float
    server: str
    kind: FrameKind
    data: bytes
    """Not masked. Empty where the frame belongs to a call with a secret."""
    size: int
    method: str | None = None
    """For an answer, the method of its request."""
    request_id: int | str | None = None
    seconds: float | None = None
    """For an answer, how long its request waited."""
    is_error: bool = False
    is_negotiation: bool = False
    """It only looks like an error: a step in finding out what the server speaks, or the end of what was given up."""
    client: str | None = None
    """The name that the client gave itself, where it is not meshtui."""
    session: int = 0
    """Sets apart the clients of one server, each of which numbers its requests by itself."""
    violations: tuple[str, ...] = ()
    """How it breaks the protocol, a sentence each. Not masked."""
    purpose: str = ""
    """Why meshtui made this call by itself, if it did. It is stored as the frame's source."""


def http_summary(
    request: str, status: int, sent: Iterable[tuple[str, str]], received: Iterable[tuple[str, str]]
) -> bytes:
    """The data of an `http` frame: one exchange's status and headers, without its credentials or bodies."""
    mask = Masker()
    headers = {"requestHeaders": mask.headers(sent), "responseHeaders": mask.headers(received)}
    return compact({"request": request, "status": status, **headers}).encode()


class Tap:
    """One server's tap. It lies on the path of every call, so `sink` must only queue."""

    def __init__(self, server: str, sink: Callable[[Frame], None]) -> None:
        self.server = server
        self.junk: deque[str] = deque(maxlen=20)
        self.on_first_junk: Callable[[str], None] | None = None
        self._sink = sink
        self._stderr = bytearray()
        self._negotiation = Negotiation()

    def record(
        self,
        kind: FrameKind,
        data: bytes,
        *,
        method: str | None = None,
        request_id: int | str | None = None,
        seconds: float | None = None,
        is_error: bool = False,
        private: bool = False,
        purpose: str = "",
    ) -> None:
        if kind == "stderr":
            self._stderr += data
            del self._stderr[:-STDERR_BYTES]
        elif kind == "junk":
            self.junk.append(data[:500].decode(errors="replace") + (CUT if len(data) > 500 else ""))
            if len(self.junk) == 1 and self.on_first_junk:
                self.on_first_junk(self.junk[0])
        elif kind == "sent" and method == PROBE:
            self._negotiation.probe_sent()
        shown = b"" if private else data
        frame = Frame(
            time.time(), self.server, kind, shown, len(data), method, request_id, seconds, is_error, purpose=purpose
        )
        self._sink(_excused(frame) if is_error and self._negotiation.excuses_answer(method) else frame)

    def note(self, text: str, *, is_error: bool = False) -> None:
        self.record("note", text.encode(errors="replace"), is_error=is_error)

    def http(
        self, response: "httpx2.Response", *, method: str | None = None, request_id: int | str | None = None
    ) -> None:
        request, status, failed = response.request, response.status_code, response.is_error
        line = f"{request.method} {request.url.copy_with(userinfo=b'')}"
        data = http_summary(line, status, request.headers.items(), response.headers.items())
        frame = Frame(time.time(), self.server, "http", data, len(data), method, request_id, is_error=failed)
        is_excused = failed and self._negotiation.excuses_status(request.method, request.url.path, status, method)
        self._sink(_excused(frame) if is_excused else frame)

    def stderr_lines(self, count: int) -> list[str]:
        """The last lines that the server wrote to stderr since it started. Not masked."""
        lines = self._stderr.decode(errors="replace").splitlines()
        if len(self._stderr) == STDERR_BYTES:
            # The buffer is full, so its first word may be the end of a secret whose start has been dropped.
            lines[0] = CUT + lines[0].partition(" ")[2]
        return [line for line in lines if line.strip()][-count:]

    def reset(self) -> None:
        self._stderr.clear()
        self.junk.clear()


def _excused(frame: Frame) -> Frame:
    return frame._replace(is_error=False, is_negotiation=True)
