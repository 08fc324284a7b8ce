"""Where a cursor stands in code that is still being typed, and so need not parse."""

import re

from msgspec import Struct, field

_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    |(?P<prefix>[rRbBfF]{0,2})(?:
        (?P<long>\"\"\"|''')(?P<long_body>(?:\\.?|(?!(?P=long))[^\\])*+)(?P<long_end>(?P=long))?
        |(?P<short>["'])(?P<short_body>(?:\\.?|(?!(?P=short))[^\\\n])*+)(?P<short_end>(?P=short))?)
    |(?P<name>[^\W\d]\w*+(?:\.\w*+)*+)
    |(?P<other>\d[\w.]*+|[=!<>:]=|\S)""",
    re.VERBOSE | re.DOTALL,
)
_WORD = re.compile(r"\w*")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_BEFORE_A_LIST = frozenset(("in", "return", "await", "and", "or", "not", "if", "else", "is"))


class Bracket(Struct):
    """One that is still open at the cursor."""

    sign: str
    follows: str
    """The dotted name or the closing bracket just before it, if it calls or indexes something."""
    key: str | None = None
    """The keyword or dict key whose value is being written."""
    used: list[str] = field(default_factory=list)
    """The keywords or dict keys that came before."""
    strings: list[str] = field(default_factory=list)
    """The text of the string literals that came before, directly in it."""
    position: int = 0
    """How many commas have passed."""

    @property
    def closer(self) -> str:
        return _CLOSERS[self.sign]


class Cursor(Struct):
    offset: int
    brackets: list[Bracket] = field(default_factory=list)
    word: str = ""
    """The part of a name, or of a string's text, that ends at the cursor."""
    receiver: str | None = None
    """What stands before the word's dot: a dotted name, or empty for any other expression."""
    quote: str = ""
    """What opened the string that the cursor is in."""
    previous: str = ""
    """The token before the word with its receiver or quote."""
    statement: int = 0
    """Where the last statement starts."""
    in_comment: bool = False
    in_template: bool = False
    """It is in the braces of an f-string."""

    @property
    def start(self) -> int:
        return self.offset - len(self.word)


def locate(code: str, offset: int) -> Cursor:
    cursor, string, passed = Cursor(offset), None, 0
    for token in _TOKEN.finditer(code, 0, offset):
        text, at_cursor = token[0], token.end() == offset
        if token["comment"]:
            cursor.in_comment = at_cursor
            continue
        if not cursor.brackets and "\n" in code[passed : token.start()]:
            cursor.statement, cursor.previous = token.start(), ""
        if quote := token["long"] or token["short"]:
            string = token["long_body"] or token["short_body"] or ""
            if at_cursor and not (token["long_end"] or token["short_end"]):
                return _in_string(cursor, quote, string, is_template="f" in token["prefix"].lower())
            if cursor.brackets:
                cursor.brackets[-1].strings.append(string)
        elif token["name"] and at_cursor:
            receiver, dot, cursor.word = text.rpartition(".")
            cursor.receiver = "" if cursor.previous == "." else receiver if dot else None
            return cursor
        else:
            _pass(cursor, text, cursor.previous, string)
            string = None
        cursor.previous, passed = text, token.end()
    if cursor.previous == "." and code[offset - 1] == ".":
        cursor.receiver = ""
    return cursor


def word_end(code: str, offset: int) -> int:
    return offset + len(next(_WORD.finditer(code, offset))[0])


def _in_string(cursor: Cursor, quote: str, body: str, *, is_template: bool) -> Cursor:
    plain = body.replace("{{", "  ")
    if is_template and (opening := plain.rfind("{")) > plain.rfind("}"):
        inner = locate(body[opening + 1 :], len(body) - opening - 1)
        inner.offset, inner.in_template = cursor.offset, True
        return inner
    cursor.quote, cursor.word = quote, body
    return cursor


def _pass(cursor: Cursor, text: str, previous: str, string: str | None) -> None:
    """`string` is the text of the previous token, if that was a string."""
    if text in _CLOSERS:
        is_operand = previous in (")", "]") or (previous[-1:].isalnum() or previous[-1:] == "_")
        cursor.brackets.append(Bracket(text, previous if is_operand and previous not in _BEFORE_A_LIST else ""))
    elif cursor.brackets:
        bracket = cursor.brackets[-1]
        if text in _CLOSERS.values():
            cursor.brackets.pop()
        elif text == ",":
            bracket.key = None
            bracket.position += 1
        elif (bracket.sign, text) == ("(", "=") or ((bracket.sign, text) == ("{", ":") and string is not None):
            bracket.key = previous if string is None else string
            bracket.used.append(bracket.key)
