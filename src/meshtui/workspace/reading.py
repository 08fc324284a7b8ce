"""Long reads of the state database, on a connection and a thread of their own."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from meshtui.offload import in_thread
from meshtui.workspace.store import Store

T = TypeVar("T")


async def read_aside(store: Store, read: Callable[[Store], T], otherwise: T) -> T:
    """Gives `otherwise` if the database has been deleted, since a reader must not make it again.

    Reads take turns on one thread, so what only they touch needs no lock. Raises StorageError.
    """

    def work() -> T:
        if not store.path.exists():
            return otherwise
        with closing(Store(store.path)) as own:
            return read(own)

    return await in_thread("state", work)
