# mypy: ignore-errors
"""A snippet's own exception classes. The sandbox raises only builtin ones, so each travels inside one of those."""

_carried = {}
_bases = {}
_raised = {}


class Error:
    def __new__(cls, *args, **named):
        error = object.__new__(cls)
        error.args, error.__cause__ = args, None
        return error

    def __init__(self, *args):
        self.args = args

    def __str__(self):
        return "" if not self.args else str(self.args[0] if len(self.args) == 1 else self.args)

    def __repr__(self):
        return f"{type(self).__name__}({', '.join(repr(item) for item in self.args)})"


def base(builtin):
    if builtin.__name__ not in _bases:
        members = {"_builtin": builtin}
        if builtin is KeyError:
            members["__str__"] = lambda self: repr(self.args[0]) if len(self.args) == 1 else Error.__str__(self)
        _bases[builtin.__name__] = type(builtin.__name__, (Error,), members)
    return _bases[builtin.__name__]


def make(builtin, *args):
    """A builtin exception, which in the sandbox holds at most one string."""
    return builtin(*args) if len(args) < 2 and all(isinstance(item, str) for item in args) else base(builtin)(*args)


def wrap(error, *cause):
    if isinstance(error, type) and issubclass(error, Error):
        error = error()
    if not isinstance(error, Error):
        return error
    if cause:
        error.__cause__ = cause[0]
    carrier = error._builtin(f"<{type(error).__name__}> {error}")
    _carried[id(carrier)] = (carrier, error)
    _raised[id(type(error))] = type(error)
    return carrier


def unwrap(carrier):
    return _carried.get(id(carrier), (None, carrier))[1]


def is_instance(value, kinds):
    value = unwrap(value)
    return isinstance(value, kinds) or (isinstance(value, Error) and isinstance(value._builtin(), kinds))


def carriers(*clauses):
    """The builtin classes that these `except` clauses need caught. The rest pass by, and so keep their line."""
    kinds = [kind for clause in clauses for kind in (clause if isinstance(clause, tuple) else (clause,))]
    own = [raised._builtin for raised in _raised.values() if issubclass(raised, tuple(kinds))]
    return tuple(own + [kind for kind in kinds if not issubclass(kind, Error)])


def is_subclass(kind, kinds):
    return issubclass(kind, kinds) or (issubclass(kind, Error) and issubclass(kind._builtin, kinds))
