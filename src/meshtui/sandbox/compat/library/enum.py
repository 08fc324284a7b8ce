"""Members equal their values where the class mixes in str or int, but are not instances of those."""

from typing import Any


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
    return kind


def _members(kind: type[Enum]) -> list[Enum]:
    return [member for name, member in kind.__members__.items() if member.name == name]
