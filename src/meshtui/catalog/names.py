"""Python names for servers, tools and parameters. A table leads back to wire names; nothing is converted back."""

import hashlib
import keyword
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from meshtui.errors import UnknownNameError
from meshtui.text import did_you_mean

# Both lists are fixed, because a name that changed with the Python or the sandbox version would break snippets.
# So a module that is not listed, such as `calendar`, leaves its name to a server until a snippet imports it.
_BUILTINS = """
abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile complex delattr dict
dir divmod enumerate eval exec filter float format frozenset getattr globals hasattr hash help hex id input int
isinstance issubclass iter len list locals map max memoryview min next object oct open ord pow print property range
repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars zip
"""
_SANDBOX_MODULES = """
abc asyncio base64 binascii bisect builtins collections colorsys contextlib copy csv dataclasses datetime decimal
difflib enum fnmatch fractions functools hashlib heapq html io itertools json keyword math operator os pathlib posixpath
pprint random re stat statistics string sys textwrap time tomllib traceback typing unicodedata urllib uuid zoneinfo
"""
RESERVED_SERVER_NAMES = frozenset([*keyword.kwlist, *_BUILTINS.split(), *_SANDBOX_MODULES.split(), "mesh"])

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ASCII_WORD = re.compile(r"[a-z0-9]+")


def snake_case(text: str) -> str:
    """Lower-case words joined by underscores. May be empty, or start with a digit."""
    if text.isascii():
        return "_".join(_ASCII_WORD.findall(_WORD_START.sub(" ", text).lower()))
    # Python reads identifiers in NFKC, so two spellings that differ only before it are one name.
    spaced = unicodedata.normalize("NFKC", _WORD_START.sub(" ", unicodedata.normalize("NFKC", text)).lower())
    return "_".join("".join(char if char != "_" and f"a{char}".isidentifier() else " " for char in spaced).split())


def camel_case(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() or "_" for word in rest)


def pascal_case(text: str) -> str:
    return "".join(word.capitalize() for word in snake_case(text).split("_"))


def is_plain_identifier(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text) and unicodedata.normalize("NFKC", text) == text


def server_name(server_id: str) -> str:
    name = _identifier(server_id, "server")
    return f"{name}_server" if name in RESERVED_SERVER_NAMES else name


def tool_name(wire_name: str) -> str:
    name = _identifier(wire_name, "tool")
    return f"{name}_" if keyword.iskeyword(name) else name


def parameter_names(keys: Iterable[str]) -> dict[str, str]:
    """Wire key to keyword. A key that is already a valid keyword keeps its spelling."""
    keys = list(keys)
    # Type checkers read a leading double underscore as "positional only".
    names = {key: key for key in keys if is_plain_identifier(key) and not key.startswith("__")}
    taken = set(names)
    for key in sorted(set(keys) - taken):
        name = _identifier(key, "arg")
        while name in taken or keyword.iskeyword(name):
            name += "_"
        taken.add(name)
        names[key] = name
    return {key: names[key] for key in keys}


def _identifier(text: str, prefix: str) -> str:
    name = snake_case(text)
    return name if is_plain_identifier(f"{name}_") and name else f"{prefix}_{name}".rstrip("_")


class NameTable:
    """The names of one namespace: the servers, or one server's tools."""

    def __init__(self, wire_names: Iterable[str], to_python: Callable[[str], str], noun: str) -> None:
        self._noun = noun
        claims: dict[str, list[str]] = defaultdict(list)
        for wire in wire_names:
            claims[to_python(wire)].append(wire)
        self.python: dict[str, str] = {}
        """Wire name to the one name that search, stubs and snippets show."""
        self._meanings: dict[str, set[str]] = defaultdict(set)
        for plain, wires in claims.items():
            for wire in wires:
                # Every party to a clash gets a suffix, so that none wins by its place in the list.
                name = plain if len(wires) == 1 else _suffixed(plain, wire, claims)
                self.python[wire] = name
                for spelling in {wire, name, plain, *map(camel_case, {name, plain})}:
                    self._meanings[spelling].add(wire)
        self._exact = {name: wire for wire, name in self.python.items()}

    def __contains__(self, spelling: str) -> bool:
        return spelling in self._meanings

    def resolve(self, spelling: str, may_suggest: Callable[[str], bool] = lambda wire: True) -> str:
        """The wire name for a name in a snippet. An error names only the wire names that `may_suggest` allows.

        Raises:
            UnknownNameError: It means nothing, or could mean two things.
        """
        if spelling in self._exact:
            return self._exact[spelling]
        meanings = self._meanings.get(spelling, set())
        if len(meanings) == 1:
            return next(iter(meanings))
        if shown := sorted(filter(may_suggest, meanings)):
            choices = " or ".join(f"{self.python[wire]} (for {wire})" for wire in shown)
            raise UnknownNameError(f"{spelling} could mean more than one {self._noun}. Write {choices}.")
        known = [name for name, wire in self._exact.items() if may_suggest(wire)]
        raise UnknownNameError(f"No {self._noun} is named {spelling}.{did_you_mean(snake_case(spelling), known)}")

    def resolve_wire_first(self, spelling: str) -> str:
        """Like `resolve`, for places where an exact wire name is due and so cannot be ambiguous."""
        return spelling if spelling in self.python else self.resolve(spelling)


def _suffixed(plain: str, wire: str, taken: Iterable[str]) -> str:
    code = hashlib.sha256(wire.encode(errors="replace")).hexdigest()
    name = f"{plain.rstrip('_')}_{code[:6]}"
    return name if name not in taken else f"{name}{code[6:]}"
