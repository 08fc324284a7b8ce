"""A snippet's own exception classes. The sandbox raises only builtin ones, so each travels inside one of those."""

from functools import cache
from typing import Any, Self

_carried: dict[int, tuple[BaseException, "Error"]] = {}
_latest: list[BaseException] = []
_raised: dict[int, type["Error"]] = {}


class Error:
    args: tuple[object, ...]
    __cause__: object
    _builtin: type[BaseException]

    def __new__(cls, *args: object, **named: Any) -> Self:
        error = object.__new__(cls)
        error.args, error.__cause__ = args, None
        return error

    def __init__(self, *args: object) -> None:
        self.args = args

    def __str__(self) -> str:
        return "" if not self.args else str(self.args[0] if len(self.args) == 1 else self.args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(repr(item) for item in self.args)})"


@cache
def base(builtin: type[BaseException]) -> type:
    members: dict[str, object] = {"_builtin": builtin}
    if builtin is KeyError:
        members["__str__"] = lambda self: repr(self.args[0]) if len(self.args) == 1 else Error.__str__(self)
    return type(builtin.__name__, (Error,), members)


def make(builtin: type, *args: object) -> object:
    """A builtin exception, which in the sandbox holds at most one string."""
    return builtin(*args) if len(args) < 2 and all(isinstance(item, str) for item in args) else base(builtin)(*args)


def wrap(error: Any, *cause: Any) -> object:
    if isinstance(error, type) and issubclass(error, Error):
        error = error()
    if not isinstance(error, Error):
        return error
    if cause:
        error.__cause__ = cause[0]
    carrier = error._builtin(f"<{type(error).__name__}> {error}")
    _carried[id(carrier)] = (carrier, error)
    _latest.clear()
    _latest.append(carrier)
    _raised[id(type(error))] = type(error)
    return carrier


def unwrap(carrier: object) -> object:
    if _latest and isinstance(carrier, BaseException) and str(carrier) == str(_latest[0]):
        # What comes out of a special method or a sort key is a copy of the carrier.
        return _carried.get(id(carrier), _carried[id(_latest[0])])[1]
    return _carried.get(id(carrier), (None, carrier))[1]


def is_instance(value: object, kinds: Any) -> bool:
    value = unwrap(value)
    return isinstance(value, kinds) or (isinstance(value, Error) and isinstance(value._builtin(), kinds))


def carriers(*clauses: Any) -> tuple[type, ...]:
    """The builtin classes that these `except` clauses need caught. The rest pass by, and so keep their line."""
    kinds = [kind for clause in clauses for kind in (clause if isinstance(clause, tuple) else (clause,))]
    own = [raised._builtin for raised in _raised.values() if issubclass(raised, tuple(kinds))]
    return tuple(own + [kind for kind in kinds if not issubclass(kind, Error)])


def is_subclass(kind: Any, kinds: Any) -> bool:
    return issubclass(kind, kinds) or (issubclass(kind, Error) and issubclass(kind._builtin, kinds))
