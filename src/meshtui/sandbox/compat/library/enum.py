"""Where the class mixes in str or int, a member does what its value would."""

from typing import Any

_mesh__errors: Any

_ORDERINGS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "and": "&", "or": "|"}
_TEXT_METHODS = """capitalize casefold center count encode endswith find format isalnum isalpha isdigit islower isupper
    ljust lower lstrip partition removeprefix removesuffix replace rjust rsplit rstrip split splitlines startswith strip
    title upper zfill"""


class auto:
    pass


class Enum:
    name: str
    value: Any
    _value_: Any
    __members__: dict[str, "Enum"]
    _mixed: type | None = None

    def __new__(cls, value: object) -> "Enum":
        for member in cls.__members__.values():
            if member is value or member.value == value:
                return member
        raise ValueError(f"{value!r} is not a valid {cls.__name__}")

    def __init__(self, value: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<{type(self).__name__}.{self.name}: {self.value!r}>"

    def __str__(self) -> str:
        return f"{type(self).__name__}.{self.name}"

    def __eq__(self, other: object) -> bool:
        return self is other or (self._mixed is not None and self.value == other)

    def __hash__(self) -> int:
        return hash(self.value)

    def __bool__(self) -> bool:
        return self._mixed is None or bool(self.value)


class StrEnum(Enum):
    _mixed: type | None = str

    def __str__(self) -> str:
        return str(self.value)


class IntEnum(StrEnum):
    _mixed = int


def _fill(kind: type[Enum], names: list[str], mixed: type | None) -> type[Enum]:
    kind.__members__, kind._mixed, last = {}, mixed or kind._mixed, 0
    for name in names:
        value = getattr(kind, name)
        if isinstance(value, auto):
            value = name.lower() if issubclass(kind, StrEnum) and kind._mixed is str else last + 1
        member = object.__new__(kind)
        member.name, member.value, member._value_, last = name, value, value, value
        kind.__members__[name] = ([other for other in kind.__members__.values() if other.value == value] or [member])[0]
        setattr(kind, name, kind.__members__[name])
    for name, body in _mixed_methods(kind._mixed).items():
        if not hasattr(kind, name):
            setattr(kind, name, eval("lambda self, *given: " + body, {"plain": _plain}))
    return kind


def _mixed_methods(mixed: type | None) -> dict[str, str]:
    methods = {f"__{name}__": f"self.value {sign} plain(*given)" for name, sign in (_ORDERINGS | _OPERATORS).items()}
    methods |= {f"__r{name}__": f"plain(*given) {sign} self.value" for name, sign in _OPERATORS.items()}
    if mixed is str:
        methods |= {"__len__": "len(self.value)", "__getitem__": "self.value[given[0]]"}
        return methods | {name: f"self.value.{name}(*given)" for name in _TEXT_METHODS.split()}
    numeric = {"__int__": "int(self.value)", "__index__": "self.value", "__float__": "float(self.value)"}
    return methods | numeric | {"__neg__": "-self.value"} if mixed else {}


def _plain(value: Any) -> Any:
    return value.value if isinstance(value, Enum) and value._mixed else value


def _plain_parts(parts: Any) -> Any:
    """For `join` and the writers of `csv`, which take a member that is a string as that string."""
    if isinstance(parts, dict):
        return {key: _plain_parts([part])[0] for key, part in parts.items()}
    if type(parts).__name__ not in ("list", "tuple", "set", "dict_keys", "dict_values"):
        return parts
    return [part.value if isinstance(part, Enum) and part._mixed is str else part for part in parts]


def _plain_rows(rows: Any) -> list[Any]:
    return [_plain_parts(row) for row in rows]


def _is_instance(value: object, kinds: Any) -> Any:
    return _mesh__errors.is_instance(value, kinds) or isinstance(_plain(value), kinds)


def _members(kind: type[Enum]) -> list[Enum]:
    return [member for name, member in kind.__members__.items() if member.name == name]
