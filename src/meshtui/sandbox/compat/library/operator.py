from typing import Any, Callable

_mesh__syntax: Any
add: Any
iadd: Any
concat, iconcat = add, iadd  # noqa: F821


def itemgetter(key: Any, *others: Any) -> Callable[[Any], Any]:
    return lambda value: tuple(value[item] for item in (key, *others)) if others else value[key]


def _follow(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = _mesh__syntax.get_attribute(value, name)
    return value


def attrgetter(path: str, *others: str) -> Callable[[Any], Any]:
    return lambda value: tuple(_follow(value, item) for item in (path, *others)) if others else _follow(value, path)


def methodcaller(name: str, /, *given: Any, **named: Any) -> Callable[[Any], Any]:
    return lambda value: _follow(value, name)(*given, **named)
