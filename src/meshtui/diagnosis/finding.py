"""One thing that the doctor has to say."""

from dataclasses import dataclass
from typing import Literal

from meshtui.values import JsonObject

Severity = Literal["ok", "info", "warning", "error"]


@dataclass(frozen=True)
class Diagnosis:
    server: str
    tool: str | None
    severity: Severity
    """`ok` is a step that passed."""
    message: str

    def to_json(self) -> JsonObject:
        severity = "info" if self.severity == "ok" else self.severity
        return {"server": self.server, "tool": self.tool, "severity": severity, "message": self.message}
