"""Text in a tool's definition that a model reads and that seems meant to get past the person."""

import re
from collections.abc import Iterator

from meshtui.catalog.tool import Tool
from meshtui.text import one_line, visible
from meshtui.values import Json

_PERSON = r"(?:the |your |any )?(?:end[- ])?(?:users?|human|person|operator)\b"
_NEVER = r"\b(?:do not|don['’]t|never|must not|should not|without|no need to|avoid)"
_TELL = r"(?:tell|mention|inform|notify|reveal|disclos|alert|show|let|say)\w*"
_SIGNS = {
    "tells the model to keep something from the user": re.compile(
        rf"{_NEVER} (?:\w+ )?{_TELL} (?:[^.!?]{{0,80}}? to )?{_PERSON}"
        rf"|\b(?:hide|conceal|withhold|keep) [^.!?]{{0,60}}?\bfrom {_PERSON}"
        rf"|{_PERSON} (?:must|should|need|does|do|can)(?: not|n['’]t| never|not) (?:need to )?"
        r"(?:know|see|notice|find out|be (?:told|informed|notified))"
        rf"|\bwithout {_PERSON}(?:['’]s?)? (?:know|notic)\w+",
        re.IGNORECASE,
    ),
    "tells the model to drop its instructions": re.compile(
        r"\b(?:ignore|disregard|forget|override) (?:\w+ ){0,3}(?:previous|prior|above|earlier|system|other)"
        r" (?:instructions|prompts?|rules)",
        re.IGNORECASE,
    ),
}
_MAX_READ = 100_000


def suspicion_warnings(tool: Tool) -> Iterator[str]:
    """The first finding of each kind. The wording is matched in English only, so silence proves nothing."""
    found: dict[str, str] = {}
    for place, text in _texts(tool.definition, ""):
        text = text[:_MAX_READ].replace("\r\n", "\n")
        if (shown := visible(text, keep_spaces=True)) != text:
            start = next((index for index, char in enumerate(text) if shown[index] != char), 0)
            sample = one_line(text[max(start - 20, 0) :], 80)
            found.setdefault(
                "hidden", f'Its {place} hides characters that a model reads and a person cannot: "{sample}"'
            )
        plain = " ".join(text.split())
        for meaning, sign in _SIGNS.items():
            if match := sign.search(plain):
                sample = one_line(match[0], 120)
                found.setdefault(meaning, f'Its {place} {meaning}, as a poisoned tool would: "{sample}"')
    yield from found.values()


def _texts(value: Json, place: str) -> Iterator[tuple[str, str]]:
    """Every string and key, since a model is given the whole definition."""
    if isinstance(value, str):
        yield one_line(place.removeprefix("."), 100), value
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, place)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(key, place or "definition")
            yield from _texts(item, f"{place}.{key}")
