"""What search tells its hosts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from meshtui.catalog.tool import Tool

Confidence = Literal["high", "medium", "low"]


@dataclass(frozen=True)
class Found:
    tools: Sequence[Tool]
    """Best first."""
    confidence: Confidence | None = None
    advice: str = ""
    """What to try next, or why the search is weaker than was asked for."""
