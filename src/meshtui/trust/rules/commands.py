"""The words of one simple shell command, for the `command` matcher.

The server's shell is not known, so this accepts only the small grammar that POSIX shells read alike: words of plain
characters, and quotes in which nothing is expanded. All else is refused, and so needs no parser to be recognised.
"""

import os
import re

_WORD = r"""(?:[^\s\x00-\x1f'"\\$`;&|<>()#!]++|'[^'\x00]*+'(?<!\\')|"[^"\\$`\x00]*+")++"""
_WORDS = re.compile(_WORD)
_SIMPLE = re.compile(rf"[ \t\n]*+{_WORD}(?:[ \t]++{_WORD})*+[ \t\n]*+")
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_EXPANDS = re.compile(r"[*?\[\]{}]|^[~=]")
_ASSIGNS = re.compile(r"[^='\"]+=")
# cmd.exe does not take single quotes for quotes, and expands variables inside double ones.
_SPECIAL_ON_WINDOWS = re.compile(r"[&|<>^%!\r\n]")

Words = tuple[str | None, ...]
"""None stands for a word that the shell expands, such as `*.py`."""


def words_of(command: str) -> Words:
    """Raises ValueError for all but one simple command."""
    if not _SIMPLE.fullmatch(command) or (os.name == "nt" and _SPECIAL_ON_WINDOWS.search(command)):
        raise ValueError("it is not one simple command")
    words = _WORDS.findall(command)
    if _ASSIGNS.match(words[0]):
        raise ValueError("it sets a variable")
    return tuple(
        None if _EXPANDS.search(_QUOTED.sub("_", word)) else _QUOTED.sub(lambda part: part[0][1:-1], word)
        for word in words
    )


def starts_with(wanted: list[str], words: Words) -> bool | str:
    """Text says why that cannot be judged."""
    for expected, word in zip(wanted, words, strict=False):
        if word != expected:
            return False if word is not None else "the shell expands one of its first words"
    return len(words) >= len(wanted)
