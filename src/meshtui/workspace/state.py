"""The state database as the event loop uses it: nothing here blocks on a lock, and a failure loses no write."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Hashable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from typing import TypeVar

from msgspec import Struct

from meshtui.errors import ConfigError, StorageError
from meshtui.events import Events, Notice, StateLost, StoreChanged
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store

logger = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE_SECONDS = 5.0
"""How long a write that somebody is waiting for is tried, before they are told why it failed."""
QUIET_SECONDS = 0.5
"""A shorter failure is ordinary contention between processes, and is not reported."""
MAX_DEFERRED = 1_000
_LONGEST_PAUSE_SECONDS = 0.1
_REMINDER_SECONDS = 60


class _Deferred(Struct, frozen=True):
    work: Callable[[], object]
    durable: bool
    essential: bool
    done: asyncio.Future[None]


class StateStore(Store):
    """A write is either awaited with `write`, which fails in the end, or left to `defer`, which never gives up.

    Deferred writes keep their order, and come before any later write of this process. One that is not essential and
    cannot be stored holds up only others of its kind.
    """

    def __init__(self, workspace: Workspace, events: Events) -> None:
        self.after_reopening: Callable[[], object] = lambda: None
        """Called when a deleted or replaced database has been opened anew. What it defers is written first."""
        self._workspace = workspace
        self._events = events
        self._deferred: dict[Hashable, _Deferred] = {}
        self._retrying: asyncio.Task[None] | None = None
        self._trouble: tuple[str, float] | None = None
        self._reported: dict[str, float] = {}
        self._is_lost = self._is_queueing = self._seemed_replaced = self._must_checkpoint = False
        super().__init__(workspace.state_folder / "state.db")

    @property
    def trouble(self) -> str | None:
        """Why writes are being kept waiting at this moment, if they are."""
        return self._trouble[0] if self._trouble and time.monotonic() - self._trouble[1] < QUIET_SECONDS else None

    @property
    def has_deferred(self) -> bool:
        return bool(self._deferred)

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """One attempt, which raises StorageError at once if another process is writing."""
        if not self._is_in_transaction:
            self._catch_up(may_pass_over=True)
        with super().transaction(durable=durable):
            yield

    async def retry(self, work: Callable[[], T], *, forever: bool = False) -> T:
        """Call `work` until it raises no StorageError, while the loop goes on.

        Unless `forever` is set, that error is raised after `PATIENCE_SECONDS`, or at once if the file is damaged.
        """
        started, pause = time.monotonic(), 0.001
        while True:
            try:
                return work()
            except StorageError as error:
                waited = time.monotonic() - started
                if not forever and (waited >= PATIENCE_SECONDS or not error.may_pass):
                    raise
                if waited >= QUIET_SECONDS:
                    self.report(error)
            await asyncio.sleep(pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)

    async def write(self, work: Callable[[], T], *, durable: bool = False, forever: bool = False) -> T:
        """Retry `work` in a transaction. It may run several times, so it must change nothing but the database."""

        def attempt() -> T:
            with self.transaction(durable=durable):
                return work()

        return await self.retry(attempt, forever=forever)

    def defer(
        self, work: Callable[[], object], *, durable: bool = False, key: Hashable = None, essential: bool = False
    ) -> asyncio.Future[None]:
        """Run `work` in a transaction of its own: now if possible, and otherwise as soon as storage allows.

        It replaces waiting work with the same `key`. While `MAX_DEFERRED` writes are waiting, one that is not
        `essential` is dropped. The future is done once the work is committed or dropped.
        """
        key = object() if key is None else key
        done = self._deferred[key].done if key in self._deferred else asyncio.get_running_loop().create_future()
        if not essential and key not in self._deferred and len(self._deferred) >= MAX_DEFERRED:
            done.set_result(None)
            return done
        self._deferred[key] = _Deferred(work, durable, essential, done)
        if self._retrying is None:
            if not (self._is_in_transaction or self._is_queueing):
                with suppress(StorageError):
                    self._catch_up()
            if self._deferred and self._retrying is None:
                self._retrying = asyncio.create_task(self._retry_deferred())
        return done

    async def settle(self) -> None:
        """Let deferred writes get past ordinary contention. Returns at once if storage is known to be failing."""
        if self._retrying and not self.trouble:
            await asyncio.wait([self._retrying], timeout=QUIET_SECONDS + 2 * _LONGEST_PAUSE_SECONDS)

    @asynccontextmanager
    async def locked(self, name: str) -> AsyncIterator[None]:
        """Hold one of the workspace's file locks, which is waited for as a write is."""
        with ExitStack() as stack:
            await self.retry(lambda: stack.enter_context(self._workspace.lock(name, seconds=0)))
            yield

    def scrub(self) -> None:
        """Empty the write-ahead log once the deferred writes are done, since it still holds what they erased."""
        self._must_checkpoint = True
        with suppress(StorageError):
            self._checkpoint()

    def report(self, error: StorageError) -> None:
        """Tell the person that storage is failing, but not over and over."""
        text, now = str(error), time.monotonic()
        self._trouble = (text, now)
        if text not in self._reported or now - self._reported[text] > _REMINDER_SECONDS:
            self._reported[text] = now
            self._events.emit(Notice(f"{text} meshtui keeps trying.", "error"))

    def poll(self) -> None:
        """Notice what other processes have done: a commit, or the deletion of the database."""
        if not self._is_lost:
            # Acted on only when it is seen twice, so that whatever is deleting the folder can finish first.
            seemed_replaced, self._seemed_replaced = self._seemed_replaced, self.is_replaced()
            if seemed_replaced and self._seemed_replaced:
                self._lose()
        if not self.is_absent:
            if self.changed_elsewhere():
                self._events.emit(StoreChanged())
            self._checkpoint()

    @property
    def is_absent(self) -> bool:
        """Whether it was deleted and has not been needed since. Housekeeping alone should not make it again."""
        return self._is_lost and not self.path.exists()

    async def flush(self) -> None:
        """Give the deferred writes their last chance, before the process ends."""
        try:
            if self._deferred:
                await self.retry(self._catch_up)
        except StorageError as error:
            self._events.emit(Notice(f"Some of the record of this process was not stored. {error}", "error"))

    def finish(self) -> None:
        if self._retrying:
            self._retrying.cancel()
        with suppress(StorageError):
            if self._deferred:
                self._catch_up()
            self._checkpoint()
        self.close()

    def _run(self, operation: Callable[[], T]) -> T:
        if self._is_lost:
            self._reopen()
        return super()._run(operation)

    def _open(self, busy_seconds: float) -> None:
        super()._open(busy_seconds)
        self.execute("PRAGMA busy_timeout = 0")
        # A secret is also in the snapshots and the earlier progress of its run, which are deleted before it is erased.
        self.execute("PRAGMA secure_delete = ON")

    def _catch_up(self, *, may_pass_over: bool = False) -> None:
        """Make sure that this is still the database that others see, and run the deferred writes."""
        if not self._is_lost and self.is_replaced():
            self._lose()
        if self._is_lost:
            self._reopen()
        failure: StorageError | None = None
        while due := next((item for item in self._deferred.items() if item[1].essential or not failure), None):
            key, deferred = due
            try:
                with super().transaction(durable=deferred.durable):
                    deferred.work()
            except StorageError as error:
                if deferred.essential:
                    raise
                if error.may_pass:
                    failure = error
                    continue
                self.report(error)
            except Exception:
                logger.exception("A deferred write failed, and was dropped")
            if self._deferred[key] is deferred:
                del self._deferred[key]
                deferred.done.set_result(None)
        if failure and not may_pass_over:
            raise failure

    async def _retry_deferred(self) -> None:
        try:
            await self.retry(self._catch_up, forever=True)
        finally:
            self._retrying = None

    def _checkpoint(self) -> None:
        if self._must_checkpoint and not (self._deferred or self._is_in_transaction):
            # Its first column says that a reader was in the way, and then the next poll tries again.
            self._must_checkpoint = bool(self.value("PRAGMA wal_checkpoint(TRUNCATE)"))

    def _lose(self) -> None:
        # Where only the write-ahead log has gone, the database is still the same one, and connecting again is enough.
        if self._file_ids()[0] != self._opened_files[0]:
            with self._only_queueing():
                self._events.emit(StateLost())
            self._events.emit(Notice(f"{self.path} was deleted or replaced, so what waited in it is lost.", "warning"))
        else:
            # The deleted log is still open here, and may hold commits that the database file does not.
            with suppress(StorageError):
                self.value("PRAGMA wal_checkpoint(TRUNCATE)")
        self.close()
        self._is_lost, self._seemed_replaced = True, False

    def _reopen(self) -> None:
        self._is_lost = False
        try:
            self._workspace.make_state_folder()
            self._open(busy_seconds=0)
        except (ConfigError, StorageError) as error:
            self._is_lost = True
            self.close()
            raise StorageError(str(error), may_pass=getattr(error, "may_pass", True)) from error
        # No real version is None, so the next poll tells hosts to read everything again.
        self._version = None
        waiting, self._deferred = self._deferred, {}
        with self._only_queueing():
            self.after_reopening()
        self._deferred |= waiting

    @contextmanager
    def _only_queueing(self) -> Iterator[None]:
        self._is_queueing = True
        try:
            yield
        finally:
            self._is_queueing = False
