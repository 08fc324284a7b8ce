"""What passes between a running snippet and its host. Importing this does not load Monty."""

from collections.abc import Awaitable, Callable
from typing import Any, Protocol

from msgspec import Struct, field

from meshtui.errors import MeshError
from meshtui.values import Json


class Limits(Struct, frozen=True):
    seconds: float
    memory_mb: int


class HostCall(Struct, frozen=True):
    """`namespace.function(...)`, which stays open until its outcome is given."""

    id: int
    namespace: str
    function: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    line: int | None
    awaited: bool
    """Whether the snippet awaits it at once, with no other task or call open. Otherwise it may never do so."""


class Sleep(Struct, frozen=True):
    id: int
    seconds: float


class Outcome(Struct, frozen=True):
    value: Json = None
    error: Exception | None = None
    """Arrives as its builtin base, so `ToolError` in a snippet is `RuntimeError`."""


class Waiting(Struct, frozen=True):
    """The snippet can go no further until one of these calls has an outcome."""

    call_ids: list[int]
    deadline: float | None = None
    """When, on the run's clock, a `wait_for` or the like runs out. It is no reason to keep a held run in memory."""


class Finished(Struct, frozen=True):
    value: Json


Step = Waiting | Finished


class SavedState(Struct):
    """A dump, with what is needed to go on from it."""

    dump: bytes = b""
    feeds: int = 0
    namespaces: dict[str, str] = field(default_factory=dict)
    """The host's name for each object that the snippet was given, by the object's id."""
    variables: dict[str, str | None] = field(default_factory=dict)
    """The globals that snippets have bound, with the dotted name of each that is an import."""
    facts: list[str] = field(default_factory=list)
    """What those snippets do that calls for rewrites in later ones."""
    modules: list[str] = field(default_factory=list)
    """The library modules that have been loaded."""
    rewritten: str | None = None
    marks: list[list[int]] = field(default_factory=list)
    """From places in the rewritten text to the snippet's lines."""
    waiters: dict[str, list[float]] = field(default_factory=dict)
    """For each signal that a task waits on: the id of its call, and then any deadline."""
    woken: list[int] = field(default_factory=list)


Answer = Callable[[], Awaitable[Outcome]]
"""Waits for the outcome of a call that has left for its server."""


class Host(Protocol):
    def namespace(self, name: str) -> str | None:
        """What a name that the snippet has not defined stands for, if anything."""

    def called(self, call: HostCall | Sleep) -> None: ...

    def once_sent(self, call_id: int) -> Awaitable[Answer | None]:
        """Asked after `called`, where the snippet has nothing else to wait for. None if the call may yet be held."""

    def printed(self, text: str) -> None: ...

    def seconds_used(self) -> float: ...

    def sleep_for(self, seconds: float) -> float:
        """How long a sleep of this length really takes."""


class SnippetError(MeshError):
    def __init__(self, kind: str, message: str, line: int | None = None, *, state_is_sound: bool = False) -> None:
        super().__init__(message)
        self.kind = kind
        self.line = line
        self.state_is_sound = state_is_sound
        """Whether the snippet's variables may still be used, as they may after an ordinary exception."""
