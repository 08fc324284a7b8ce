"""Waiting, time limits and cancellation, on the one thing that the host adds: a signal."""

import asyncio as _native
import itertools
from functools import partial
from typing import TYPE_CHECKING, Any, Callable, Iterable, Self

if TYPE_CHECKING:
    from typing import Awaitable

_host: Callable[[str, int, float | None], Any]
_mesh__errors: Any

TimeoutError = TimeoutError
CancelledError = KeyboardInterrupt

_keys = itertools.count()
_tasks: dict[int, tuple[_native.Task[Any], "_Scope"]] = {}


class _Signal:
    def __init__(self) -> None:
        self.is_set = False
        self._key: int | None = None

    def set(self) -> None:
        self.is_set, key, self._key = True, self._key, None
        if key is not None:
            _host("wake", key, None)

    async def wait(self, seconds: float | None = None) -> bool:
        if not self.is_set:
            self._key = next(_keys)
            await _host("wait", self._key, seconds)
        return self.is_set


class _Scope:
    """One task's state. The rewritten awaits of a snippet that cancels keep `_Scope.current` up to date."""

    current: "_Scope"

    def __init__(self) -> None:
        self.is_cancelled, self.signal = False, _Signal()

    def cancel(self) -> None:
        self.is_cancelled = True
        self.signal.set()

    def deliver(self) -> None:
        if self.is_cancelled:
            self.is_cancelled = False
            raise CancelledError


_Scope.current = _Scope()


async def _watch(task: _native.Task[Any], then: Callable[[], None]) -> None:
    await _native.wait([task])
    then()


async def _await(awaitable: Awaitable[Any]) -> Any:
    return await awaitable


async def _pause(signal: _Signal, seconds: float | None = None) -> bool:
    scope = _Scope.current
    scope.signal = signal
    if not scope.is_cancelled:
        await signal.wait(seconds)
    _Scope.current = scope
    scope.deliver()
    return signal.is_set


async def _step(awaitable: Awaitable[Any]) -> Any:
    """An await that a cancellation can interrupt."""
    scope = _Scope.current
    try:
        if repr(awaitable).startswith("<coroutine object"):
            return await awaitable
        task = awaitable if isinstance(awaitable, _native.Task) else _native.create_task(_await(awaitable))
        signal = _Signal()
        _native.create_task(_watch(task, signal.set))
        try:
            await _pause(signal)
        except CancelledError:
            await _cancel_all([task])
            raise
        return await task
    finally:
        _Scope.current = scope


async def _run(scope: _Scope, awaitable: Awaitable[Any]) -> Any:
    _Scope.current = scope
    scope.deliver()
    return await _step(awaitable)


async def _cancel_all(tasks: Iterable[_native.Task[Any]]) -> None:
    scope = _Scope.current
    if own := [task for task in tasks if id(task) in _tasks and _cancel(task)]:
        await _native.wait(own)
    _Scope.current = scope


def _cancel(task: Any, /, *given: Any, **named: Any) -> Any:
    if id(task) not in _tasks:
        return task.cancel(*given, **named)
    _tasks[id(task)][1].cancel()
    return not task.done()


def _cancelled(task: Any, /, *given: Any, **named: Any) -> Any:
    if id(task) not in _tasks:
        return task.cancelled(*given, **named)
    return task.done() and isinstance(task.exception(), CancelledError)


def create_task(awaitable: Awaitable[Any], name: str | None = None) -> _native.Task[Any]:
    scope = _Scope()
    task = _native.create_task(_run(scope, awaitable))
    _tasks[id(task)] = (task, scope)
    return task


def ensure_future(awaitable: Awaitable[Any]) -> _native.Task[Any]:
    return awaitable if isinstance(awaitable, _native.Task) else create_task(awaitable)


async def _settle(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except BaseException as error:
        return _mesh__errors.unwrap(error)


async def gather(*awaitables: Awaitable[Any], return_exceptions: bool = False) -> list[Any]:
    return await _native.gather(*[_settle(item) if return_exceptions else item for item in awaitables])


async def _cancellable_gather(*awaitables: Awaitable[Any], return_exceptions: bool = False) -> Any:
    tasks = [ensure_future(item) for item in awaitables]
    try:
        return await _step(_native.gather(*[_settle(task) if return_exceptions else task for task in tasks]))
    except CancelledError:
        await _cancel_all(tasks)
        raise


async def wait(
    tasks: Iterable[_native.Task[Any]], timeout: float | None = None, return_when: str = "ALL_COMPLETED"
) -> tuple[set[_native.Task[Any]], set[_native.Task[Any]]]:
    tasks, signal = list(tasks), _Signal()
    waiting = _native.create_task(_await(_native.wait(tasks, return_when=return_when)))
    _native.create_task(_watch(waiting, signal.set))
    await _pause(signal, timeout)
    return {task for task in tasks if task.done()}, {task for task in tasks if not task.done()}


async def wait_for(awaitable: Awaitable[Any], timeout: float | None) -> Any:
    task = ensure_future(awaitable)
    try:
        await wait([task], timeout)
    finally:
        is_late = not task.done()
        await _cancel_all([task])
    if is_late and (not task.done() or _cancelled(task)):
        raise TimeoutError
    return task.result()


def as_completed(awaitables: Iterable[Awaitable[Any]], timeout: float | None = None) -> list[Awaitable[Any]]:
    if timeout is not None:
        raise NotImplementedError("The sandbox's as_completed takes no timeout. Put asyncio.timeout around the loop.")
    finished, tasks = Queue(), [ensure_future(item) for item in awaitables]
    for task in tasks:
        _native.create_task(_watch(task, partial(finished.put_nowait, task)))

    async def next_result() -> Any:
        return (await finished.get()).result()

    return [next_result() for _ in tasks]


class timeout:
    def __init__(self, delay: float | None) -> None:
        self._delay, self._left, self._is_late = delay, _Signal(), False

    async def _expire(self, scope: _Scope) -> None:
        if not await self._left.wait(self._delay):
            self._is_late = True
            scope.cancel()

    async def __aenter__(self) -> Self:
        _native.create_task(self._expire(_Scope.current))
        return self

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        self._left.set()
        if self._is_late:
            _Scope.current.is_cancelled = False
            if kind is CancelledError:
                raise TimeoutError


class TaskGroup:
    """With no exception groups here, the first failure is raised as it is."""

    async def __aenter__(self) -> Self:
        self._tasks: list[_native.Task[Any]] = []
        return self

    def create_task(self, awaitable: Awaitable[Any], name: str | None = None) -> _native.Task[Any]:
        self._tasks.append(create_task(awaitable))
        return self._tasks[-1]

    async def __aexit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        try:
            while kind is None and self._tasks:
                done, _ = await wait(self._tasks, return_when="FIRST_EXCEPTION")
                self._tasks = [task for task in self._tasks if task not in done]
                for task in done:
                    if not _cancelled(task):
                        task.result()
        finally:
            await _cancel_all(self._tasks)


class _Waiters:
    def __init__(self) -> None:
        self._signals: list[list[_Signal]] = []

    async def until(self, condition: Callable[[], object]) -> None:
        """First come, first served."""
        if self._signals or not condition():
            place = [_Signal()]
            self._signals.append(place)
            try:
                while await _pause(place[0]) and not condition():
                    place[0] = _Signal()
            finally:
                self._signals = [other for other in self._signals if other is not place]
                self.notify()

    def notify(self) -> None:
        if self._signals:
            self._signals[0][0].set()


class Semaphore:
    def __init__(self, value: int = 1) -> None:
        self._value, self._waiters = value, _Waiters()

    def locked(self) -> bool:
        return self._value == 0

    async def acquire(self) -> bool:
        await self._waiters.until(lambda: self._value > 0)
        self._value -= 1
        return True

    def release(self) -> None:
        self._value += 1
        self._waiters.notify()

    async def __aenter__(self) -> None:
        await self.acquire()

    async def __aexit__(self, *failure: object) -> None:
        self.release()


Lock = BoundedSemaphore = Semaphore


class Event:
    def __init__(self) -> None:
        self._is_set = False
        self._signals: list[_Signal] = []

    def is_set(self) -> bool:
        return self._is_set

    def set(self) -> None:
        self._is_set = True
        while self._signals:
            self._signals.pop(0).set()

    def clear(self) -> None:
        self._is_set = False

    async def wait(self) -> bool:
        if not self._is_set:
            self._signals.append(_Signal())
            await _pause(self._signals[-1])
        return True


class Queue:
    def __init__(self, maxsize: int = 0) -> None:
        self.maxsize, self._unfinished = maxsize, 0
        self._items: list[Any] = []
        self._getters, self._putters, self._joiners = _Waiters(), _Waiters(), _Waiters()

    def qsize(self) -> int:
        return len(self._items)

    def empty(self) -> bool:
        return not self._items

    def full(self) -> bool:
        return 0 < self.maxsize <= len(self._items)

    def put_nowait(self, item: Any) -> None:
        if self.full():
            raise RuntimeError("The queue is full.")
        self._items.append(item)
        self._unfinished += 1
        self._getters.notify()

    def get_nowait(self) -> Any:
        self._putters.notify()
        return self._items.pop(0)

    async def put(self, item: Any) -> None:
        await self._putters.until(lambda: not self.full())
        self.put_nowait(item)

    async def get(self) -> Any:
        await self._getters.until(lambda: self._items)
        return self.get_nowait()

    def task_done(self) -> None:
        self._unfinished -= 1
        self._joiners.notify()

    async def join(self) -> None:
        await self._joiners.until(lambda: not self._unfinished)
