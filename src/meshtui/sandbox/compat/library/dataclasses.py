# mypy: ignore-errors
import copy
import dataclasses as _native


def dataclass(kind=None, /, order=False, slots=False, **options):
    def decorate(kind):
        kind = _native.dataclass(**options)(kind)
        if order:
            kind.__lt__ = lambda self, other: _compared(self) < _compared(other)
        return kind

    return decorate if kind is None else decorate(kind)


def _compared(value):
    return tuple(getattr(value, field.name) for field in fields(value) if field.compare)


def fields(value):
    return tuple(value.__dataclass_fields__.values())


def _plain(value, build):
    if _native.is_dataclass(value):
        return build([(field.name, _plain(getattr(value, field.name), build)) for field in fields(value)])
    if type(value) in (list, tuple):
        return type(value)([_plain(item, build) for item in value])
    if isinstance(value, dict):
        return {key: _plain(item, build) for key, item in value.items()}
    return copy.deepcopy(value)


def asdict(value):
    fields(value)
    return _plain(value, dict)


def astuple(value):
    fields(value)
    return _plain(value, lambda pairs: tuple(item for _, item in pairs))


def replace(value, /, **changes):
    return type(value)(**{field.name: getattr(value, field.name) for field in fields(value) if field.init} | changes)
