import copy
import dataclasses as _native
from typing import Any, Callable


def dataclass(kind: Any = None, /, order: bool = False, slots: bool = False, **options: bool) -> Any:
    def decorate(kind: Any) -> Any:
        kind = _native.dataclass(**options)(kind)
        if order:
            kind.__lt__, kind.__le__ = _ordering(lambda a, b: a < b), _ordering(lambda a, b: a <= b)
        return kind

    return decorate if kind is None else decorate(kind)


def _ordering(test: Callable[[Any, Any], bool]) -> Callable[[Any, Any], Any]:
    return lambda self, other: test(_compared(self), _compared(other)) if type(other) is type(self) else NotImplemented


def _compared(value: Any) -> tuple[Any, ...]:
    return tuple(getattr(value, field.name) for field in fields(value) if field.compare)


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
