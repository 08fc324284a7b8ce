"""Completions that the catalogue alone can give: servers, tools, keywords, keys of arguments, and their values."""

import builtins
import keyword
import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.schema import Property, Schema, choices, kind_of
from meshtui.catalog.tool import Tool
from meshtui.catalog.type_hints import TypeHints, quote
from meshtui.editor.cursor import Bracket, Cursor, word_end
from meshtui.errors import UnknownNameError
from meshtui.runs.builtins import FUNCTIONS
from meshtui.text import count
from meshtui.values import Json

SHORTEST_TOOL_SEARCH = 3
_PYTHON_WORDS = (*keyword.kwlist, *(name for name in dir(builtins) if not name.startswith("_")), "ToolError")
_NAME = re.compile(r"""\#[^\n]*|"[^"\n]*"|'[^'\n]*'|\.\w+|\d\w*|(\w+)""")
_NEEDS_AWAIT = re.compile(r"\s*([\w, ]+=|return|for [\w, ]+ in|if|print\()?\s*")


class Completion(Struct, frozen=True):
    label: str
    detail: str
    start: int
    end: int
    text: str
    """Replaces the code from `start` to `end`."""
    after: str = ""
    """Goes after the cursor."""
    leads_on: bool = False
    """There is more to complete once it is taken."""
    tool: Tool | None = None


def tool_named(catalog: Catalog, dotted: str) -> Tool | None:
    server, _, function = dotted.partition(".")
    try:
        if server in catalog.server_names:
            tools = catalog.server(catalog.server_names.resolve(server))
            return tools.named(function) if function in tools.names else None
    except UnknownNameError:
        pass
    return None


def enclosing_call(catalog: Catalog, cursor: Cursor) -> tuple[Tool, list[Bracket]] | None:
    """The innermost tool call around the cursor, with the open brackets from its own inwards."""
    for index, bracket in reversed(list(enumerate(cursor.brackets))):
        if bracket.sign == "(" and (tool := tool_named(catalog, bracket.follows)):
            return tool, cursor.brackets[index:]
    return None


def type_of(schema: Schema, item: Property) -> str:
    return TypeHints().annotate(schema, item.schema, "Record")


class Candidates:
    """All that could stand at one cursor, before the typed word narrows it."""

    def __init__(self, catalog: Catalog, code: str, cursor: Cursor) -> None:
        self._catalog = catalog
        self._code = code
        self._cursor = cursor
        self._end = word_end(code, cursor.offset)

    def members(self) -> list[Completion] | None:
        """None unless the cursor is after the dot of a server, or of `mesh`."""
        receiver = self._cursor.receiver or ""
        start = self._cursor.start - len(receiver) - 1
        if receiver == "mesh":
            return [self._call(name, f"({', '.join(it)})", f"mesh.{name}", start) for name, it in FUNCTIONS.items()]
        try:
            server = self._catalog.server_names.resolve(receiver) if receiver in self._catalog.server_names else None
        except UnknownNameError:
            return []
        if server is None:
            return None
        return [
            self._call(tool.function_name, tool.summary, f"{receiver}.{tool.function_name}", start, tool)
            for tool in self._catalog.tools(server)
        ]

    def servers(self) -> Iterator[Completion]:
        for key, name in self._catalog.server_names.python.items():
            yield self.word(name, count(len(self._catalog.server(key).by_wire_name), "tool"), suffix=".")

    def names(self, variables: Iterable[str]) -> Iterator[Completion]:
        code, cursor = self._code, self._cursor
        written = _NAME.findall(f"{code[: cursor.start]} {code[self._end :]}")
        taken = {*self._catalog.server_names.python.values(), "mesh", "", *_PYTHON_WORDS}
        yield from (
            self.word(name, "")
            for name in dict.fromkeys([*written, *variables])
            if name.isidentifier() and name not in taken
        )
        yield self.word("mesh", "any tool, resource or prompt", suffix=".")
        if cursor.word:
            yield from (self.word(name, "Python") for name in _PYTHON_WORDS)

    def tools(self) -> Iterator[Completion]:
        """Those of any server whose own name holds the word."""
        word = self._cursor.word.lower()
        if len(word) >= SHORTEST_TOOL_SEARCH:
            for tool in self._catalog.tools():
                if word in tool.function_name:
                    yield self._call(tool.name, tool.summary, tool.name, self._cursor.start, tool)

    def arguments(self) -> list[Completion]:
        cursor = self._cursor
        if cursor.brackets and cursor.brackets[-1].follows.startswith("mesh."):
            return self._wire_names(cursor.brackets[-1])
        call = enclosing_call(self._catalog, cursor)
        if call is None or cursor.previous not in ("(", "[", "{", ",", "=", ":"):
            return []
        tool, (own, *inner) = call
        if own.key is None and not inner:
            return [] if cursor.quote else self._keywords(tool, own)
        schema, parameter = tool.input, tool.parameters.get(own.key or "")
        nodes = [schema.root] if own.key is None else [parameter.schema] if parameter else []
        for bracket in inner:
            flats = [] if bracket.follows else [flat for node in nodes for flat in schema.alternatives(node)]
            properties = [item for flat in flats for item in schema.properties(flat)]
            if bracket.sign == "[":
                nodes = [flat["items"] for flat in flats if "items" in flat]
            elif bracket.key is None and bracket is inner[-1] and bracket.sign == "{":
                keys = {item.key: item for item in properties if item.key not in bracket.used}
                return [self.value(key, _about(schema, item), suffix=": ") for key, item in keys.items()]
            else:
                nodes = [item.schema for item in properties if item.key == bracket.key]
        values = {quote(value): value for node in nodes for value in _values(schema, node)}
        return [self.value(value) for value in values.values() if isinstance(value, str) or not cursor.quote]

    def word(self, name: str, detail: str, *, suffix: str = "") -> Completion:
        end = self._end + len(suffix) * self._code.startswith(suffix, self._end)
        return Completion(name, detail, self._cursor.start, end, name + suffix, leads_on=bool(suffix))

    def value(self, value: Json, detail: str = "", *, suffix: str = "") -> Completion:
        """A literal, in the quotes that the cursor is in, if it is in any."""
        cursor, text, end = self._cursor, quote(value), self._end
        if isinstance(value, str) and (cursor.quote == "'" or (cursor.in_template and not cursor.quote)):
            text = repr(value)
        if cursor.quote and (rest := re.compile(rf"[\w.:/-]*{cursor.quote}").match(self._code, cursor.offset)):
            end = rest.end()
        suffix = "" if self._code.startswith(suffix.strip(), end) else suffix
        label = value if isinstance(value, str) else text
        start = cursor.start - len(cursor.quote)
        return Completion(label, detail, start, end, text + suffix, leads_on=suffix == ": ")

    def _call(self, label: str, detail: str, name: str, start: int, tool: Tool | None = None) -> Completion:
        code = self._code
        if code.startswith("(", self._end):
            return Completion(label, detail, start, self._end, name, tool=tool)
        lead = code[code.rfind("\n", 0, start) + 1 : start]
        # Inside brackets a call may be meant for gather, where an await would undo the concurrency.
        is_alone = len(self._cursor.brackets) == lead.count("(") and _NEEDS_AWAIT.fullmatch(lead[-200:])
        text = f"{'await ' if is_alone else ''}{name}("
        if tool and not tool.parameters:
            return Completion(label, detail, start, self._end, f"{text})", tool=tool)
        return Completion(label, detail, start, self._end, text, ")", leads_on=True, tool=tool)

    def _keywords(self, tool: Tool, bracket: Bracket) -> list[Completion]:
        free = [(name, item) for name, item in tool.parameters.items() if name not in bracket.used]
        free.sort(key=lambda pair: not pair[1].required)
        return [self.word(name, _about(tool.input, item), suffix="=") for name, item in free]

    def _wire_names(self, bracket: Bracket) -> list[Completion]:
        servers = self._catalog.server_names.python
        if self._cursor.previous == "(":
            return [self.value(server) for server in servers]
        server = next(iter(bracket.strings), "")
        if bracket.follows in ("mesh.call", "mesh.raw") and bracket.position == 1 and server in servers:
            return [self.value(tool.wire_name, tool.summary) for tool in self._catalog.tools(server)]
        return []


def _about(schema: Schema, item: Property) -> str:
    return f"{'required  ' * item.required}{type_of(schema, item)}"


def _values(schema: Schema, node: Json) -> Iterator[Json]:
    for flat in schema.alternatives(node):
        yield from choices(flat) or ([True, False] if kind_of(flat) == "boolean" else [])
