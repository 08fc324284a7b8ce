"""Other people's text, made safe and short enough to show."""

import difflib
import re
from collections.abc import Iterable

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]+")
# Anything but ASCII, Latin letters, and the punctuation, arrows and box-drawing signs that the screens use themselves.
_NEEDS_UNICODE_DATA = re.compile(r"[^\x00-\x7f\xa1-\xac\xae-\u02ff\u2010-\u2027\u2190-\u23ff\u2500-\u27ff]")
_ASCII_BLANKS = re.compile(r"[ \t\r\n]+")


def visible(text: str, *, keep_spaces: bool = False) -> str:
    """Spell out every character that could steer a terminal or hide from a reader.

    `keep_spaces` leaves unusual spaces and private-use characters, such as a font's icons, as they are. It is for text
    that is passed on or saved, where no decision rests on it.
    """
    if text.isascii() or not _NEEDS_UNICODE_DATA.search(text):
        return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    # Imported here because loading Unicode's tables would slow every start.
    from meshtui.invisible import spell_out

    return spell_out(text, keep_spaces=keep_spaces)


def one_line(text: str, limit: int = 200) -> str:
    """The start of `text` as one visible line."""
    # `str.split` would also turn separator controls and unusual spaces into plain spaces, and so hide them.
    line = visible(_ASCII_BLANKS.sub(" ", text[: limit * 4]).strip(" "))
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 1] + "…"


def clip(text: str, limit: int) -> str:
    """`text`, or its start followed by its true size."""
    return text if len(text) <= limit else f"{text[:limit]}… [{len(text):,} characters in all]"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a space before it, that names the closest choice; empty if none is close."""
    close = difflib.get_close_matches(word, list(choices), n=1, cutoff=0.6)
    return f" Did you mean {close[0]}?" if close else ""
