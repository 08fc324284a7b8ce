"""How the core tells hosts what happened."""

import logging
from collections.abc import Callable
from typing import Literal, TypeVar

from msgspec import Struct

logger = logging.getLogger(__name__)


class Event(Struct, frozen=True):
    """Base of all events. They say what changed; listeners read the new state from the core."""


class ConfigChanged(Event, frozen=True):
    """The config was read again with a different result, or has become unreadable."""


class ServerChanged(Event, frozen=True):
    """A server was added or removed, or its state changed."""

    server: str


class ServerReloaded(Event, frozen=True):
    """A server is starting again, because a file that it watches was saved."""

    server: str


class ToolsChanged(Event, frozen=True):
    """A server's tools, or what is known about them, changed."""

    server: str


class ShapesChanged(Event, frozen=True):
    """A learned result type of this server has changed, or has been forgotten. More samples alone are no change."""

    server: str


class IndexProgress(Event, frozen=True):
    """The model has read `done` of `total` new texts. The last event, even after a failure, has the two equal."""

    done: int
    total: int


class NotesChanged(Event, frozen=True):
    """A note was saved or deleted, here or from outside."""


class ProposalsChanged(Event, frozen=True):
    """This process added a proposal, or moved one to another state."""


class ProposalAdded(Event, frozen=True):
    """This process is storing a proposal that is to wait for a person. Its transaction may still fail."""

    proposal_id: str


class RunChanged(Event, frozen=True):
    """A run of this process started, printed, made calls, was held or ended."""

    run_id: str


class StoreChanged(Event, frozen=True):
    """Another process wrote to the state database: runs, proposals or the audit log may differ."""


class StateLost(Event, frozen=True):
    """The state database was deleted or replaced. Listeners can still read the old one; writes go to the new one."""


class Notice(Event, frozen=True):
    """Something that the person should be told once."""

    text: str
    severity: Literal["information", "warning", "error"] = "information"


E = TypeVar("E", bound=Event)


class Events:
    """Calls listeners at once, on the event loop's thread."""

    def __init__(self) -> None:
        self._listeners: dict[type[Event], list[Callable[..., object]]] = {}

    def subscribe(self, kind: type[E], listener: Callable[[E], object]) -> Callable[[], None]:
        """Call `listener` with each event of exactly this kind, and return what undoes that."""
        listeners = self._listeners.setdefault(kind, [])
        listeners.append(listener)
        return lambda: listeners.remove(listener)

    def emit(self, event: Event) -> None:
        for listener in tuple(self._listeners.get(type(event), ())):
            try:
                listener(event)
            except Exception:
                # A fault in a screen must not abandon a write halfway.
                logger.exception("A listener failed on %r", event)
