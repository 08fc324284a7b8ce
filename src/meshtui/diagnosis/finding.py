"""One thing that the doctor has to say."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from meshtui.values import JsonObject

Severity = Literal["ok", "info", "warning", "error"]
WORKSPACE = "(workspace)"
"""In place of a server, for a finding that is about them all."""


class Diagnosis(Struct, frozen=True):
    server: str
    tool: str | None
    severity: Severity
    """`ok` is a step that passed."""
    message: str

    def to_json(self) -> JsonObject:
        severity = "info" if self.severity == "ok" else self.severity
        return {"server": self.server, "tool": self.tool, "severity": severity, "message": self.message}


def combined(reports: Iterable[list[Diagnosis]]) -> list[Diagnosis]:
    """The reports on several servers as one. What each says of the workspace comes once, at the end."""
    found = [item for report in reports for item in report]
    shared = dict.fromkeys(item for item in found if item.server == WORKSPACE)
    return [*(item for item in found if item.server != WORKSPACE), *shared]
