"""Guessing whether a tool only reads. A guess is put to a person, and never decides anything by itself.

A write that is taken for a read costs far more than a read that is missed, so any sign of an effect rules a tool out.
"""

import re

from meshtui.catalog.names import snake_case
from meshtui.catalog.tool import Tool
from meshtui.values import as_object


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READING = _words(
    "browse compare count describe diff fetch find get inspect list lookup read retrieve return search show view"
)
_CHANGING = _words(
    """ack acknowledge add append apply approve archive assign book build buy cancel clear click clone close commit copy
    create delete deploy destroy disable dismiss download drop edit enable erase evaluate exec execute export generate
    import insert install invoke kill launch lock login logout manage mark merge modify move navigate overwrite patch
    pay perform pop post publish purge push put refresh register remove rename replace reset restart restore revoke
    rotate run save schedule send set start stop store submit switch sync terminate toggle transfer trigger unlock
    update upload upsert write"""
)
_ALSO_NOUNS = _words("book build commit deploy download import merge patch post push run schedule set store transfer")
"""As in `get_commit`. They count as verbs only before the reading word, or after a word that joins two actions."""
_JOINING = _words("and or then to also will can it")
_SECRET = _words("credential credentials password passwords secret secrets token tokens env environment key keys")
"""Such a tool may need the `secret` rule, and a `read` rule would hand what it returns to any agent."""
_OPEN_ENDED = re.compile(
    r"(^|_)(sql|statement|command|cmd|script|code|confirm|force|overwrite|dry_run|delete|mark|urls?)$"
    r"|^(output|out|save|dest|destination|download)_?(path|dir|directory|file|folder|to|as)|^(save|mark)_"
)
"""An argument that carries a program, names a place to write or to send data to, or guards an effect."""
_DESCRIPTION_READ = 600


def declares_effect(tool: Tool) -> bool:
    """Whether its server says that it reads, or that it writes."""
    hints = as_object(tool.definition.get("annotations"))
    return isinstance(hints.get("readOnlyHint"), bool) or hints.get("destructiveHint") is True


def seems_to_read(tool: Tool) -> bool:
    """The name and the description must each say so, and neither they nor an argument may say otherwise."""
    name = snake_case(tool.wire_name[:200]).split("_")
    if not _tells_of_reading(name) or _SECRET.intersection(name):
        return False
    sentences = [_stems(text) for text in re.split(r"[.!;:|]\s|\n", tool.description[:_DESCRIPTION_READ])]
    sentences = [words for words in sentences if words]
    return (
        any(_tells_of_reading(words[:6]) for words in sentences[:2])
        and not any(_tells_of_changing(words) for words in sentences)
        and not any(_OPEN_ENDED.search(snake_case(item.key[:200])) for item in tool.parameters.values())
    )


def _tells_of_reading(words: list[str]) -> bool:
    first = next((place for place, word in enumerate(words) if word in _READING), None)
    if first is None or _CHANGING.intersection(words[:first]):
        return False
    return not (_CHANGING - _ALSO_NOUNS).intersection(words) and not _tells_of_changing(words)


def _tells_of_changing(words: list[str]) -> bool:
    """Whether a changing word stands where a verb would."""
    return any(word in _CHANGING and (place == 0 or words[place - 1] in _JOINING) for place, word in enumerate(words))


def _stems(text: str) -> list[str]:
    """The words of a sentence, with `deletes` and `searches` in the form that a name has."""
    verbs = _READING | _CHANGING
    return [
        next((stem for stem in (word.removesuffix("s"), word.removesuffix("es")) if stem in verbs), word)
        for word in re.findall(r"[a-z]+", text.lower())
    ]
