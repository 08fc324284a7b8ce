"""What a relay sees, before anything has been read into it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

ChunkKind = Literal["client", "server", "stderr", "note", "failure", "request", "response", "end", "gap"]
"""`client` and `server` are bytes from that side, and are empty once it has sent all.

`request` and `response` are the heads of an HTTP exchange, as JSON. `end` closes an exchange or the stdio session, with
the reason why its open requests will get no answer, if there is one. `gap` says that chunks were dropped.
"""

STDIO = 0


class Chunk(NamedTuple):
    at: float
    kind: ChunkKind
    data: bytes
    exchange: int = STDIO
    """The number of its HTTP exchange."""
    private: bool = False
    """Its content must not be kept."""


ChunkListener = Callable[[Chunk], object]
