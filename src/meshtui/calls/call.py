"""A call that has passed the gate, and what came of it."""

import random
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

from msgspec import Struct, field

from meshtui.catalog.tool import Tool
from meshtui.errors import MeshError
from meshtui.servers.errors import may_have_acted
from meshtui.servers.protocol.peer import Progress
from meshtui.trust.identity import Scope
from meshtui.trust.policy import Verdict
from meshtui.values import Json, JsonObject, as_object

_ids = random.Random()
"""An id is no secret, and the system's randomness would cost each call a system call."""


class Call(Struct, frozen=True):
    scope: Scope
    server: str
    method: str
    params: JsonObject
    verdict: Verdict
    tool: Tool | None = None
    """For a `tools/call`: the live definition that it was checked against."""
    write_id: str = field(default_factory=lambda: f"w_{_ids.getrandbits(40):010x}")
    """If it is logged, this ties its entries in the audit log to each other, and to the content that it replaced."""

    @property
    def arguments(self) -> JsonObject:
        return as_object(self.params.get("arguments"))


class Outcome(Struct, frozen=True):
    """Every call that the pipeline tried to send has one, whatever became of it."""

    call: Call
    result: JsonObject | None = None
    """The whole answer, where there was one."""
    value: Json = None
    """What a snippet gets for a tool's answer."""
    error: MeshError | None = None
    """Masked. It is set beside `result` where the tool itself reports an error."""
    notices: tuple[str, ...] = ()
    """What the caller should know about the server, such as that it was restarted."""

    @property
    def state(self) -> Literal["applied", "failed", "unknown"]:
        if self.error is None:
            return "applied"
        return "unknown" if may_have_acted(self.error) else "failed"

    def checked_value(self) -> Json:
        if self.error:
            raise self.error
        return self.value

    def checked_result(self) -> JsonObject:
        """The whole answer, even one with `isError`. Raises the error only where there was no answer."""
        if self.result is None:
            assert self.error is not None
            raise self.error
        return self.result


class Caller(Struct, frozen=True):
    """How the pipeline keeps in touch with whoever is waiting for a call."""

    on_progress: Callable[[Progress], None] | None = None
    on_send: Callable[[Call], None] = lambda call: None
    """Told just before the call leaves. Until then, it has certainly had no effect."""
    waiting: Callable[[], AbstractContextManager[object]] = nullcontext
    """Entered while a server starts or storage is awaited, which is not the caller's time."""
    has_secret: Callable[[], bool] = lambda: False
    """Whether the caller has read a secret, so that nothing of this call may be kept."""
