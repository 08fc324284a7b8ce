import copy
import dataclasses as _native
from typing import Any, Callable

_unlisted: dict[int, tuple[object, bool, bool]] = {}
"""By the id of a field that is not yet in a dataclass: itself, and whether it is compared and shown."""


def field(*, compare: bool = True, repr: bool = True, **options: Any) -> Any:
    made = _native.field(**options)
    _unlisted[id(made)] = (made, compare, repr)
    return made


def dataclass(kind: Any = None, /, order: bool = False, slots: bool = False, **options: bool) -> Any:
    def decorate(kind: Any) -> Any:
        given = {name: id(getattr(kind, name, None)) for name in getattr(kind, "__annotations__", ())}
        own = {name: _unlisted[key][1:] for name, key in given.items() if key in _unlisted}
        kind._field_options = getattr(kind, "_field_options", {}) | own
        methods: dict[str, Any] = {"__repr__": _shown} if options.get("repr", True) else {}
        if options.get("eq", True):
            methods["__eq__"] = _ordering(lambda a, b: a == b)
            methods |= {"__hash__": lambda self: hash(_compared(self))} if options.get("frozen") else {}
        # Those that the class has written for itself stay.
        methods = {name: method for name, method in methods.items() if not _is_written(kind, name)}
        kind = _native.dataclass(**options)(kind)
        for name, method in methods.items() if kind._field_options else ():
            setattr(kind, name, method)
        if order:
            kind.__lt__, kind.__le__ = _ordering(lambda a, b: a < b), _ordering(lambda a, b: a <= b)
        return kind

    return decorate if kind is None else decorate(kind)


def _is_written(kind: type, name: str) -> bool:
    method = getattr(kind, name, None)
    return type(method).__name__ == "function" and all(method is not getattr(base, name, 0) for base in kind.__bases__)


def _names(value: Any, option: int) -> list[str]:
    return [name for name in value.__dataclass_fields__ if value._field_options.get(name, (True, True))[option]]


def _shown(value: Any) -> str:
    return f"{type(value).__name__}({', '.join(f'{name}={getattr(value, name)!r}' for name in _names(value, 1))})"


def _ordering(test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    return lambda self, other: test(_compared(self), _compared(other)) if type(other) is type(self) else NotImplemented


def _compared(value: Any) -> tuple[Any, ...]:
    return tuple(getattr(value, name) for name in _names(value, 0))


def fields(value: Any) -> tuple[Any, ...]:
    return tuple(value.__dataclass_fields__.values())


def _plain(value: Any, build: Callable[[list[tuple[str, Any]]], Any]) -> Any:
    if _native.is_dataclass(value):
        return build([(field.name, _plain(getattr(value, field.name), build)) for field in fields(value)])
    if type(value) in (list, tuple):
        return type(value)([_plain(item, build) for item in value])
    if isinstance(value, dict):
        return {key: _plain(item, build) for key, item in value.items()}
    return copy.deepcopy(value)


def asdict(value: Any) -> Any:
    fields(value)
    return _plain(value, dict)


def astuple(value: Any) -> Any:
    fields(value)
    return _plain(value, lambda pairs: tuple(item for _, item in pairs))


def replace(value: Any, /, **changes: Any) -> Any:
    return type(value)(**{field.name: getattr(value, field.name) for field in fields(value) if field.init} | changes)
