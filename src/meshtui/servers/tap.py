"""The wire tap: everything that passes between meshtui and a server."""

import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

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


class Tap:
    """One server's tap. It lies on the path of every call, so `sink` must only queue."""

    def __init__(self, server: str, sink: Callable[[Frame], None]) -> None:
        self.server = server
        self.junk: deque[str] = deque(maxlen=20)
        self.on_first_junk: Callable[[str], None] | None = None
        self._sink = sink
        self._stderr = bytearray()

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
    ) -> None:
        if kind == "stderr":
            self._stderr += data
            del self._stderr[:-STDERR_BYTES]
        elif kind == "junk":
            self.junk.append(data[:500].decode(errors="replace") + (CUT if len(data) > 500 else ""))
            if len(self.junk) == 1 and self.on_first_junk:
                self.on_first_junk(self.junk[0])
        shown = b"" if private else data
        self._sink(Frame(time.time(), self.server, kind, shown, len(data), method, request_id, seconds, is_error))

    def note(self, text: str, *, is_error: bool = False) -> None:
        self.record("note", text.encode(errors="replace"), is_error=is_error)

    def http(
        self, response: "httpx2.Response", *, method: str | None = None, request_id: int | str | None = None
    ) -> None:
        """The status and headers of one exchange, without its credentials or bodies."""
        request = response.request
        exchange = {
            "request": f"{request.method} {request.url.copy_with(userinfo=b'')}",
            "status": response.status_code,
            "requestHeaders": Masker().headers(request.headers.items()),
            "responseHeaders": Masker().headers(response.headers.items()),
        }
        self.record(
            "http", compact(exchange).encode(), method=method, request_id=request_id, is_error=response.is_error
        )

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
