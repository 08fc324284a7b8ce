"""What search tells its hosts."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from meshtui.catalog.tool import Tool

Confidence = Literal["high", "medium", "low"]


class Found(Struct, frozen=True):
    tools: Sequence[Tool]
    """Best first."""
    confidence: Confidence | None = None
    advice: str = ""
    """What to try next, or why the search is weaker than was asked for."""
