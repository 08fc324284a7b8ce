"""CPython's own forms of these are written for speed, with much that the sandbox lacks."""

from typing import Any, Callable, Iterable, Iterator


def nlargest(n: int, iterable: Iterable[Any], key: Callable[..., Any] | None = None) -> list[Any]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def nsmallest(n: int, iterable: Iterable[Any], key: Callable[..., Any] | None = None) -> list[Any]:
    return sorted(iterable, key=key)[: max(n, 0)]


def merge(*iterables: Iterable[Any], key: Callable[..., Any] | None = None, reverse: bool = False) -> Iterator[Any]:
    return iter(sorted([item for iterable in iterables for item in iterable], key=key, reverse=reverse))
