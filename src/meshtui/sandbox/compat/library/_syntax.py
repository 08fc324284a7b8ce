"""What rewritten statements and expressions call."""

from functools import partial
from itertools import count
from typing import Any, Callable, Iterable, Iterator, Self

_constants: dict[str, list[str]]
_METHODS = _constants

END: list[None] = []
DELETED: list[None] = []


class Generator:
    """`step(thrown)` runs to the next yield and gives `(value,)`, or None at the end."""

    def __init__(self, step: Callable[[BaseException | None], Any]) -> None:
        self._step: Callable[[BaseException | None], Any] | None = step

    def advance(self, thrown: BaseException | None = None) -> tuple[Any] | None:
        step, self._step = self._step, None
        box = step(thrown) if step else None
        self._step = step if box else None
        return box

    def close(self) -> None:
        try:
            self.advance(SystemExit())
        except SystemExit:
            return

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if box := self.advance():
            return box[0]
        raise StopIteration

    def __repr__(self) -> str:
        return "<generator object>"


class AsyncGenerator:
    def __init__(self, step: Callable[[BaseException | None], Any]) -> None:
        self._step: Callable[[BaseException | None], Any] | None = step

    async def advance(self, thrown: BaseException | None = None) -> tuple[Any] | None:
        step, self._step = self._step, None
        box = await step(thrown) if step else None
        self._step = step if box else None
        return box

    def __aiter__(self) -> Self:
        return self


def pull(iterator: Any, default: Any = END) -> Any:
    """Like `next`, but from Python code, which may recurse deeply and may reach a server."""
    if not isinstance(iterator, Generator):
        return next(iterator, default)
    box = iterator.advance()
    return box[0] if box else default


def drain(iterable: Iterable[Any]) -> Iterable[Any]:
    if not isinstance(iterable, Generator):
        return iterable
    items = []
    while box := iterable.advance():
        items.append(box[0])
    return items


async def pull_async(iterator: Any) -> Any:
    box = await iterator.advance()
    return box[0] if box else END


async def collect(iterable: Any) -> list[Any]:
    iterator, items = iterable.__aiter__(), []
    while box := await iterator.advance():
        items.append(box[0])
    return items


def lazy(iterable: Iterable[Any], expand: Callable[[Any], list[Any]], nested: bool) -> Generator:
    """A generator expression. `expand(item)` lists its value, or its inner loop, if the item passes."""
    loops = [iter(iterable)]

    def step(thrown: BaseException | None) -> tuple[Any] | None:
        if thrown is not None:
            raise thrown
        while (item := pull(loops[-1])) is not END or len(loops) > 1:
            if item is END:
                loops.pop()
            elif len(loops) > 1:
                return (item,)
            elif found := expand(item):
                if not nested:
                    return (found[0],)
                loops.append(found[0])
        return None

    return Generator(step)


def lazy_any(generator: Generator) -> bool:
    while box := generator.advance():
        if box[0]:
            return True
    return False


def lazy_all(generator: Generator) -> bool:
    return not lazy_any(lazy(generator, lambda item: [not item], False))


def lazy_next(generator: Generator, default: Any = END) -> Any:
    if (item := pull(generator, default)) is END:
        raise StopIteration
    return item


def lazy_enumerate(iterable: Iterable[Any], start: int = 0) -> Generator:
    numbers = count(start)
    return lazy(iterable, lambda item: [(next(numbers), item)], False)


def lazy_zip(*iterables: Iterable[Any]) -> Iterator[Any]:
    return map(lambda *items: items, *iterables) if iterables else iter(())


def delete_item(container: Any, key: Any) -> None:
    if isinstance(container, list) and isinstance(key, slice):
        for index in sorted(list(range(len(container)))[key], reverse=True):
            container.pop(index)
    elif isinstance(container, (list, dict)):
        container.pop(*(key, None) if type(container).__name__ == "Counter" else (key,))
    else:
        container.__delitem__(key)


def undeleted(value: Any, name: str) -> Any:
    if value is DELETED:
        raise NameError(f"name '{name}' is not defined")
    return value


def _methods_of(kind: type) -> list[str]:
    """What the sandbox's `hasattr` does not see. A snippet's class may have the name of a builtin one."""
    try:
        object.__new__(kind)
    except TypeError:
        return _METHODS.get(kind.__name__, [])
    return [] if kind is object else ["__dict__"]


def bound_method(owner: Any, name: str, call: Callable[..., Any], is_called: bool = False) -> Any:
    """`owner.name` as a value, which the sandbox has only for the snippet's own classes."""
    if hasattr(owner, "_describes_" + name):
        return getattr(owner, "_describes_" + name).read(owner)
    if hasattr(owner, name):
        return getattr(owner, name)
    if isinstance(owner, type) and name in _methods_of(owner):
        return call
    if is_called or name in _methods_of(type(owner)):
        return partial(call, owner)
    return getattr(owner, name)


def has_attribute(owner: Any, name: str) -> bool:
    kind = owner if isinstance(owner, type) else type(owner)
    return hasattr(owner, name) or hasattr(owner, "_describes_" + name) or name in _methods_of(kind)


def get_attribute(owner: Any, name: str, *default: Any) -> Any:
    if name == "__dict__" and has_attribute(owner, name):
        raise NotImplementedError("The sandbox has no __dict__. Use a dataclass, and dataclasses.asdict.")
    if hasattr(owner, name) or not has_attribute(owner, name):
        return getattr(owner, name, *default)
    return bound_method(owner, name, eval(f"lambda owner, /, *given, **named: owner.{name}(*given, **named)"))


class Descriptor:
    """A property, static method or class method. It is kept under another name, so it is never read raw."""

    def __init__(self, kind: str, function: Callable[..., Any]) -> None:
        self.kind, self.function, self.write = kind, function, None

    def read(self, owner: Any) -> Any:
        if self.kind == "staticmethod":
            return self.function
        if self.kind == "classmethod":
            return partial(self.function, owner if isinstance(owner, type) else type(owner))
        return self.function(owner)


class Attributes:
    """`owner.name` as the target of an assignment, where it may be a property."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __getitem__(self, name: str) -> Any:
        return get_attribute(self._owner, name)

    def __setitem__(self, name: str, value: Any) -> None:
        descriptor = getattr(self._owner, "_describes_" + name, None)
        if descriptor is None:
            setattr(self._owner, name, value)
        elif descriptor.write is None:
            raise AttributeError(f"property '{name}' of '{type(self._owner).__name__}' object has no setter")
        else:
            descriptor.write(self._owner, value)


def inherited(own_class: type, owner: Any, name: str) -> Any:
    """`super().name`."""
    order = list((owner if isinstance(owner, type) else type(owner)).__mro__)
    if any(len(kind.__bases__) > 1 for kind in order[:-1]):
        raise NotImplementedError("The sandbox has no super() with multiple inheritance. Name the base class.")
    parent = order[order.index(own_class) + 1]
    if hasattr(parent, "_describes_" + name):
        return getattr(parent, "_describes_" + name).read(owner)
    if parent is object and name == "__init__":
        return lambda: None
    return getattr(parent, name) if name == "__new__" else partial(getattr(parent, name), owner)
