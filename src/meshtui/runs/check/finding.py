"""One thing that is wrong with a snippet."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    line: int
    column: int
    """Both count from 1, in the text as it was given."""
    kind: str
    message: str
    severity: Literal["error", "warning"] = "error"
    """An error keeps the snippet from running."""


def in_order(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: (finding.line, finding.column))
