"""JSON for an editor, which unlike a view cannot spell out hidden characters without changing the text."""

import json
import re

from meshtui.errors import UsageError
from meshtui.text import visible
from meshtui.values import Json, pretty

MAX_EDITED_LINE = 50_000
MAX_EDITED_CHARACTERS = 1_000_000


def editable_json(value: Json) -> str:
    """Indented JSON of the same value, with an escape for each character that could steer a terminal."""
    return re.sub(r"[^\n -~]", lambda found: _escaped(found[0]), pretty(value))


def check_editable(text: str, way_out: str) -> None:
    """Raises UsageError for a text that would hang an editor."""
    if len(text) > MAX_EDITED_CHARACTERS or max(map(len, text.split("\n"))) > MAX_EDITED_LINE:
        limits = f"{MAX_EDITED_CHARACTERS:,} characters, and {MAX_EDITED_LINE:,} in a line"
        raise UsageError(f"This is too large to edit here: the limits are {limits}. {way_out}")


def _escaped(character: str) -> str:
    return character if visible(character) == character else json.dumps(character)[1:-1]
