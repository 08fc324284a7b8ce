"""What became of one test."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from meshtui.testing.files import Expected
from meshtui.values import JsonObject

CONTRACT = "contract:"
"""Starts the name of a test that is a server's contract. No portable file name has a colon."""


class Verdict(Struct, frozen=True):
    """All its text is masked."""

    name: str
    status: Literal["passed", "failed"]
    summary: str = ""
    """Why it failed, or what was accepted."""
    path: Path | None = None
    line: int | None = None
    source: str = ""
    """The text of that line."""
    diff: str = ""
    output: str = ""
    """What it printed."""
    stderr: str = ""
    """What its servers said meanwhile, where it failed."""
    servers: frozenset[str] = frozenset()
    """The ids of those that it used."""
    written: frozenset[str] = frozenset()
    """The ids of those that it wrote to."""
    seconds: float = 0
    can_accept: bool = False
    """It ran to its end, and the stored result or contract is not what it found."""
    result: Expected | None = None
    """What accepting it would store."""

    @property
    def has_failed(self) -> bool:
        return self.status == "failed"

    @property
    def message(self) -> str:
        """Everything that a reader needs, as one text."""
        sections = [
            f"line {self.line}: {self.summary}" if self.line else self.summary,
            self.source and f"{self.line} | {self.source}",
            self.diff,
            self.output and self.has_failed and _section("output", self.output),
            self.stderr and _section("stderr", self.stderr),
        ]
        return "\n".join(section for section in sections if section)

    def to_json(self) -> JsonObject:
        return {"name": self.name, "status": self.status, "message": self.message}


def _section(title: str, text: str) -> str:
    return "\n".join([f"{title}:", *(f"  {line}" for line in text.rstrip("\n").split("\n"))])
