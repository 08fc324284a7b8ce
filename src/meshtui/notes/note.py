"""A note, what it is about, and its earlier versions."""

from fnmatch import fnmatchcase

from msgspec import Struct

from meshtui.catalog.tool import Tool


class Target(Struct, frozen=True):
    """What a note is about."""

    server: str
    pattern: str = ""
    """A tool's wire name, a glob, or empty for the whole server."""

    def __str__(self) -> str:
        return f"{self.server}.{self.pattern}" if self.pattern else self.server

    @classmethod
    def of(cls, tool: Tool) -> "Target":
        return cls(tool.server, tool.wire_name)

    @property
    def is_glob(self) -> bool:
        return any(sign in self.pattern for sign in "*?[")


class Note(Struct, frozen=True):
    target: Target
    markdown: str
    stamp: str | None = None
    from_codemesh: bool = False

    def is_outdated(self, tool: Tool) -> bool:
        return self.stamp is not None and not tool.digest.startswith(self.stamp)


class Version(Struct, frozen=True):
    number: int
    at: float
    target: Target
    author: str
    markdown: str
    """Empty where the note was deleted."""


def covers(target: Target, tool: Tool) -> bool:
    names = (tool.wire_name, tool.function_name)
    return target.pattern in ("", tool.wire_name) or (
        target.is_glob and any(fnmatchcase(name, target.pattern) for name in names)
    )
