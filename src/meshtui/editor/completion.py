"""Completion for a snippet: at once from the catalogue, and from the type checker for keys and attributes."""

from collections.abc import Iterable
from itertools import islice

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.tool import Tool
from meshtui.editor.candidates import Candidates, Completion, enclosing_call, tool_named
from meshtui.editor.cursor import Cursor, locate, word_end
from meshtui.editor.imports import importable_names
from meshtui.editor.inference import Inference
from meshtui.editor.variables import Variables

MAX_COMPLETIONS = 60
MAX_ASSISTED_CHARACTERS = 50_000
"""Longer code gets no completion and no diagnostics as it is typed."""


class CallSite(Struct, frozen=True):
    tool: Tool
    keyword: str | None = None
    """The argument that the cursor is in."""


class Completer:
    def __init__(self, catalog: Catalog, variables: Variables) -> None:
        self.inference = Inference(catalog, variables)
        self._catalog = catalog
        self._variables = variables

    async def complete(self, code: str, offset: int, *, asked: bool = False) -> list[Completion]:
        """Best first. Unless it is `asked` for, nothing is offered where just anything could follow.

        Raises:
            LanguageServerError: The type checker was needed, and is not there.
        """
        if len(code) > MAX_ASSISTED_CHARACTERS:
            return []
        cursor = locate(code, offset)
        if cursor.in_comment or cursor.previous in ("def", "class", "as", "for", "lambda"):
            return []
        candidates = Candidates(self._catalog, code, cursor)
        if (imported := importable_names(code, cursor)) is not None:
            return _narrowed([candidates.word(name, "") for name in imported], cursor.word, loosely=True)
        if cursor.receiver is not None:
            members = candidates.members()
            if members is None:
                inferred = await self.inference.complete(_closed(code, cursor, ""), cursor.start)
                members = [candidates.word(name, _signature(kind)) for name, kind in inferred if name[0] != "_"]
            return _narrowed(members, cursor.word, loosely=True)
        if arguments := _narrowed(candidates.arguments(), cursor.word, loosely=bool(cursor.quote)):
            if cursor.quote or not cursor.word or cursor.previous in ("(", ",", "{"):
                return arguments
        elif _wants_key(cursor) and (keys := await self._keys(code, cursor, candidates)):
            return keys
        if cursor.quote or not (cursor.word or asked or cursor.previous == "await"):
            return []
        names = _narrowed([*candidates.servers(), *candidates.names(self._variables.names)], cursor.word)
        found = [*arguments, *names, *islice(candidates.tools(), MAX_COMPLETIONS)]
        return sorted(found, key=lambda item: item.text != cursor.word)[:MAX_COMPLETIONS]

    def call_at(self, code: str, offset: int) -> CallSite | None:
        """The tool whose name or arguments the cursor is in, or else the first that its line calls."""
        if len(code) > MAX_ASSISTED_CHARACTERS:
            return None
        end = word_end(code, offset)
        named = locate(code, word_end(code, end + 1) if code.startswith(".", end) else end)
        if tool := tool_named(self._catalog, f"{named.receiver or ''}.{named.word}"):
            return CallSite(tool)
        if call := enclosing_call(self._catalog, named):
            return CallSite(call[0], call[1][0].key or named.word or None)
        line = code[code.rfind("\n", 0, offset) + 1 :].partition("\n")[0][:500]
        callees = (locate(line, index + 1).brackets[-1:] for index, sign in enumerate(line) if sign == "(")
        tools = (tool_named(self._catalog, bracket.follows) for brackets in callees for bracket in brackets)
        return next((CallSite(tool) for tool in tools if tool), None)

    async def _keys(self, code: str, cursor: Cursor, candidates: Candidates) -> list[Completion]:
        start = cursor.start - len(cursor.quote)
        inferred = await self.inference.complete(_closed(code, cursor, "''" if cursor.in_template else '""'), start + 1)
        keys, detail = [name for name, kind in inferred if kind.startswith('Literal["')], "key"
        if not keys and cursor.quote:
            # As in a comprehension, whose variable is used before the `for` that gives it a type has been written.
            keys, detail = self.inference.result_keys(code), "in some result"
        suffix = "]" if cursor.brackets[-1].sign == "[" else ""
        return _narrowed((candidates.value(key, detail, suffix=suffix) for key in keys), cursor.word, loosely=True)


def _wants_key(cursor: Cursor) -> bool:
    if not cursor.brackets or (cursor.word and not cursor.quote) or cursor.previous != cursor.brackets[-1].sign:
        return False
    bracket = cursor.brackets[-1]
    return bool(bracket.follows) if bracket.sign == "[" else bracket.follows.rpartition(".")[2] in ("get", "pop")


def _closed(code: str, cursor: Cursor, filler: str) -> str:
    """The code with `filler` for the word or string at the cursor, and with its open brackets closed."""
    rest = code[word_end(code, cursor.offset) :].removeprefix(cursor.quote)
    whole = code[: cursor.start - len(cursor.quote)] + filler
    if cursor.in_template:
        line = whole.rpartition("\n")[2]
        if not rest.partition("\n")[0].strip(") "):
            outer = '"' if line.rfind('f"') > line.rfind("f'") else "'"
            whole += "".join(bracket.closer for bracket in reversed(cursor.brackets)) + "}" + outer
        return whole + rest
    missing = len(locate(whole + rest, len(whole + rest)).brackets)
    return whole + "".join(bracket.closer for bracket in cursor.brackets[::-1][:missing]) + rest


def _signature(kind: str) -> str:
    return kind[kind.find("(") :] if kind.startswith(("def ", "bound method ")) else kind.partition("[")[0]


def _narrowed(items: Iterable[Completion], word: str, *, loosely: bool = False) -> list[Completion]:
    """Those that start with the word, then those with a part that does; `loosely`, also those that hold it."""
    wanted = word.casefold()

    def rank(item: Completion) -> int:
        label = item.label.casefold()
        fits = (item.label == word, item.label.startswith(word), label.startswith(wanted), f"_{wanted}" in label)
        return (*fits, loosely and wanted.replace("_", "") in label.replace("_", ""), True).index(True)

    return sorted((item for item in items if rank(item) < 5), key=rank)[:MAX_COMPLETIONS]
