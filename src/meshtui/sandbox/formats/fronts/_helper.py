"""Calls to the helper process, and stand-ins for the builtins inside which the sandbox cannot wait for one."""

import collections
import datetime
from typing import Any, Callable, Iterable

_host: Any
_mesh__errors: Any
_mesh__syntax: Any

_BUILTIN_ERRORS = (
    *(Exception, AttributeError, IndexError, KeyError, LookupError, OverflowError, RecursionError, RuntimeError),
    *(SyntaxError, TypeError, ValueError),
)
_SCALARS = (str, int, float, bool, bytes, complex, type(None), datetime.date, datetime.datetime)
_VIEWS = ("dict_keys", "dict_values", "dict_items", "range", "map", "filter", "zip", "Generator")
_ENDLESS = ("Generator", "count", "cycle", "repeat", "itertools.count", "itertools.cycle", "itertools.repeat", "map")
_classes: dict[str, Any] = {"builtins." + kind.__name__: kind for kind in _BUILTIN_ERRORS}
Mark = collections.namedtuple("Mark", "line column")


def compute(name: str, /, *given: Any, **named: Any) -> Any:
    arguments = [_listed(item) for item in given], {key: _listed(item) for key, item in named.items()}
    try:
        is_value, value = _host("compute", name, *arguments)
    except NotImplementedError:
        raise NotImplementedError(
            "The sandbox cannot call this library from a special method, or from a function that a builtin calls. "
            "Work the value out first, in a loop or a comprehension."
        ) from None
    if not is_value:
        fail(*value)
    return value


def _listed(value: Any) -> Any:
    """These would leave the sandbox as their repr."""
    name = type(value).__name__
    return list(_mesh__syntax.drain(value)) if name in _VIEWS or name.endswith("iterator") else value


def function(name: str) -> Callable[..., Any]:
    return lambda *given, **named: compute(name, *given, **named)


def iterator(name: str) -> Callable[..., Any]:
    return lambda *given, **named: iter(compute(name, *given, **named))


def error_class(module: str, name: str, base: Any) -> Any:
    dotted = f"{module}.{name}"
    if dotted not in _classes:
        parent = _mesh__errors.base(base) if base in _BUILTIN_ERRORS else base
        _classes[dotted] = type(name, (parent,), {"_dotted": dotted.removeprefix("builtins.")})
    return _classes[dotted]


def fail(kinds: list[tuple[str, str]], text: str, details: dict[str, Any]) -> None:
    kind: Any = Exception
    for module, name in kinds:
        kind = error_class(module, name, kind)
    if kind in _BUILTIN_ERRORS and not details:
        raise kind(text)
    error = (_mesh__errors.base(kind) if kind in _BUILTIN_ERRORS else kind)(text)
    for name, value in details.items():
        setattr(error, name, Mark(*value) if name == "problem_mark" else value)
    raise _mesh__errors.wrap(error)


class Shown:
    def __init__(self, text: str) -> None:
        self.text = text


def plain(value: Any, seen: dict[int, Any]) -> Any:
    """A copy in which all that is not plain data is its repr."""
    kind = type(value)
    if kind in _SCALARS or (kind in (set, frozenset) and all(type(item) in _SCALARS for item in value)):
        return value
    if id(value) not in seen:
        if kind is dict:
            seen[id(value)] = {plain(key, seen): plain(item, seen) for key, item in value.items()}
        elif kind in (list, tuple):
            seen[id(value)] = kind([plain(item, seen) for item in value])
        else:
            seen[id(value)] = Shown(repr(as_repr(value)))
    return seen[id(value)]


class _Text(Shown):
    def __repr__(self) -> str:
        return self.text


def as_repr(value: Any) -> Any:
    return _Text(value.__repr__()) if _has_own(value, "__repr__") else value


def as_str(value: Any) -> Any:
    return value.__str__() if _has_own(value, "__str__") else as_repr(value)


def _has_own(value: Any, name: str) -> bool:
    return not isinstance(value, type) and type(getattr(type(value), name, None)).__name__ == "function"


def keyed(call: Callable[..., Any], place: int, /, *given: Any, key: Any, **named: Any) -> Any:
    """A call such as `sorted`, with its keys worked out first."""
    items = list(_mesh__syntax.drain(given[place]) if len(given) == place + 1 else given[place:])
    return call(*given[:place], items, key=_known_keys(items, key), **named)


def sort(owner: Any, /, *given: Any, key: Any, **named: Any) -> Any:
    return owner.sort(*given, key=_known_keys(owner, key) if isinstance(owner, list) else key, **named)


def _known_keys(items: list[Any], key: Any) -> Any:
    """Each of the callers asks once for each item's key, in the order of the items."""
    if key is None:
        return None
    keys = iter([key(item) for item in items])
    return lambda item: next(keys)


def lazy_map(call: Callable[..., Any], first: Iterable[Any], *others: Iterable[Any]) -> Any:
    if others:
        return _mesh__syntax.lazy(zip_of(first, *others), lambda items: [call(*items)], False)
    return _mesh__syntax.lazy(first, lambda item: [call(item)], False)


def lazy_filter(test: Callable[..., Any] | None, items: Iterable[Any]) -> Any:
    return _mesh__syntax.lazy(items, lambda item: [item] if (test(item) if test else item) else [], False)


def _eager(lazy: Callable[..., Any]) -> Callable[..., Any]:
    def eager(call: Any, first: Any, *others: Any) -> Any:
        """A source that may have no end stays lazy."""
        items = lazy(call, first, *others)
        return items if type(first).__name__ in _ENDLESS else iter(_mesh__syntax.drain(items))

    return eager


eager_map, eager_filter = _eager(lazy_map), _eager(lazy_filter)


def zip_of(*iterables: Iterable[Any]) -> Any:
    """`zip`, where one of the sources may be a generator."""
    if not any(isinstance(iterable, _mesh__syntax.Generator) for iterable in iterables):
        return _mesh__syntax.lazy_zip(*iterables)
    sources = [iter(iterable) for iterable in iterables]

    def step(thrown: object) -> Any:
        row = []
        for source in sources:
            if (item := _mesh__syntax.pull(source)) is _mesh__syntax.END:
                return None
            row.append(item)
        return (tuple(row),)

    return _mesh__syntax.Generator(step)


def contains(value: Any, items: Any) -> bool:
    if not isinstance(items, _mesh__syntax.Generator):
        return value in items
    return bool(_mesh__syntax.lazy_any(lazy_map(lambda item: item == value, items)))


def with_late_post_init(kind: Any) -> Any:
    """A dataclass whose `__post_init__` is called after the sandbox's own `__init__`, and not from inside it."""
    begin, finish = kind.__init__, kind.__post_init__
    beginning: set[int] = set()

    def init(self: Any, /, *given: Any, **named: Any) -> None:
        if type(self).__post_init__ is not kind.__post_init__:
            begin(self, *given, **named)
            return
        beginning.add(id(self))
        try:
            begin(self, *given, **named)
        finally:
            beginning.discard(id(self))
        finish(self)

    kind.__init__, kind.__post_init__ = init, lambda self: None if id(self) in beginning else finish(self)
    return kind
