"""Text as the words that are indexed and looked up."""

import itertools
import re
import unicodedata

from msgspec import Struct

MAX_QUERY_CHARACTERS = 2000
MAX_TERMS = 48

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_CAMEL_CASE = re.compile(r"\b[A-Za-z][a-z0-9]*[a-z0-9][A-Z]\w*|\b[A-Z]{2,}[a-z]{2}\w*")
# Kana, Chinese characters and Hangul, in which spaces do not mark where a word ends.
# Compiling these ranges takes milliseconds, so that waits for their first use.
_UNSPACED = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+"
_WORD = re.compile(r"[^\W_]+")
_GRAMMAR = """
a about again all also am an and any anything are as at be been being between both but by can could did do does each
every everything for from had has have having he her here his how i if in into is it its just many may me might more
most much must my need no not now of on once one ones only or other our over own please s same shall she should so
some somebody someone something such t than that the their them then there these they this those through to too under
us very want was we were what when where which while who whom whose why will with within without would you your
"""
_STOP_WORDS = frozenset(_GRAMMAR.split())
_VERBS = (
    ("get", "show", "read", "fetch", "retrieve", "view", "display", "describe"),
    ("list", "show", "enumerate"),
    ("create", "add", "make", "new", "insert"),
    ("update", "edit", "modify", "change", "set"),
    ("delete", "remove", "drop", "erase"),
    ("search", "find", "query", "lookup"),
    ("run", "execute"),
)
"""The usual spellings of the basic operations in an API's names. No word of any subject belongs here."""


def other_verbs(word: str) -> list[str]:
    return [other for group in _VERBS if word in group for other in group if other != word]


def spaced(name: str) -> str:
    """An identifier as plain words."""
    return " ".join(_WORD.findall(_WORD_START.sub(" ", name).lower()))


def indexed(text: str) -> str:
    """`text` for the index. `GitHub` is there both whole and in parts, and Chinese as single characters and pairs."""
    text = unicodedata.normalize("NFKC", text).replace("_", " ").encode(errors="replace").decode()
    text = _CAMEL_CASE.sub(lambda match: f"{match[0]} {_WORD_START.sub(' ', match[0])}", text)
    return text if text.isascii() else re.sub(_UNSPACED, lambda run: f" {' '.join([*_pairs(run[0]), *run[0]])} ", text)


class Query(Struct, frozen=True):
    text: str
    terms: list[str]
    """Letters and digits only, so that nothing typed is read as FTS5 syntax."""
    compounds: list[str]
    """Neighbouring terms joined, so that `event grid` finds `eventgrid`."""
    prefix: str | None
    """The word that is still being typed."""

    @classmethod
    def parse(cls, text: str, *, typing: bool = False) -> "Query":
        text = unicodedata.normalize("NFKC", text[:MAX_QUERY_CHARACTERS]).encode(errors="replace").decode()
        words = spaced(re.sub(_UNSPACED, lambda run: f" {' '.join(_pairs(run[0]) or run[0])} ", text)).split()
        terms = [word for word in words if word not in _STOP_WORDS] or words
        pairs = [pair for pair in itertools.pairwise(words) if _STOP_WORDS.isdisjoint(pair)]
        compounds = [joined for pair in pairs if (joined := "".join(pair)).isascii()]
        prefix = words[-1] if typing and words and text[-1].isalnum() else None
        return cls(text.strip(), list(dict.fromkeys(terms))[:MAX_TERMS], compounds[:MAX_TERMS], prefix)


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
