"""What only a type checker knows: the keys and attributes of values, and arguments of the wrong type."""

import ast
import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.tool import Tool
from meshtui.editor.candidates import tool_named
from meshtui.editor.language_server import LanguageServer, LanguageServerError
from meshtui.editor.variables import Variables
from meshtui.values import Json, JsonObject, as_list, as_object

MAX_STARTS = 3
_DOTTED = re.compile(r"(?<![\w.])(\w+)\.(\w+)")
# The checker knows nothing of the sandbox, so only what it says about tools is worth showing.
_ABOUT_A_TOOL = re.compile(r"Argument to function `(\w+)` is incorrect|Unknown key ")


class Advice(Struct, frozen=True):
    line: int
    column: int
    message: str


class Inference:
    """The checker starts on first use. It reads stubs of just the tools that the code names, written for each
    question, so its work does not grow with the catalogue and a newly learned result type counts at once."""

    def __init__(self, catalog: Catalog, variables: Variables) -> None:
        self._catalog = catalog
        self._variables = variables
        self._server: LanguageServer | None = None
        self._starting: asyncio.Task[None] | None = None
        self._starts = 0

    async def complete(self, code: str, offset: int) -> list[tuple[str, str]]:
        """Labels with their types. Raises LanguageServerError."""
        server = await self._ready()
        document, lead = self._show(server, code)
        position = {"line": lead + code.count("\n", 0, offset), "character": offset - code.rfind("\n", 0, offset) - 1}
        answer = await server.request("textDocument/completion", {"textDocument": document, "position": position})
        items = as_list(as_object(answer).get("items", answer))
        return [(item["label"], item.get("detail") or "") for item in items]

    async def advise(self, code: str) -> list[Advice]:
        """Raises LanguageServerError."""
        functions = {tool.function_name for tools in self._tools_in(code).values() for tool in tools.values()}
        if not functions:
            return []
        server = await self._ready()
        document, lead = self._show(server, code)
        answer = await server.request("textDocument/diagnostic", {"textDocument": document})
        advice = []
        for item in as_list(as_object(answer).get("items")):
            start, match = item["range"]["start"], _ABOUT_A_TOOL.match(item["message"])
            if match and match[1] in (None, *functions) and start["line"] >= lead:
                message = item["message"].partition("\n")[0].rpartition(" is incorrect: ")[2].replace("`", "")
                advice.append(Advice(start["line"] - lead + 1, start["character"] + 1, message))
        return advice

    def result_keys(self, code: str) -> list[str]:
        """Every key in the results of the tools that the code names."""
        return list(dict.fromkeys(key for tools in self._tools_in(code).values() for key in _keys(self._stub(tools))))

    async def close(self) -> None:
        self._starts = MAX_STARTS
        if self._server and self._starting:
            self._starting.cancel()
            await asyncio.gather(self._starting, return_exceptions=True)
            await self._server.close()

    async def _ready(self) -> LanguageServer:
        if (self._server is None or self._server.has_ended) and self._starts < MAX_STARTS:
            ended, self._server = self._server, LanguageServer()
            self._starts += 1
            self._starting = asyncio.create_task(self._server.start())
            if ended:
                await ended.close()
        if self._server is None or self._starting is None:
            raise LanguageServerError("ty has ended.")
        # The next key cancels this question, but must not cancel the start.
        await asyncio.shield(self._starting)
        return self._server

    def _show(self, server: LanguageServer, code: str) -> tuple[JsonObject, int]:
        """The snippet's document, and how many lines come before the snippet in it."""
        earlier = self._variables.origins(set(re.findall(r"\w+", code)), code)
        imports = []
        for number, (name, tools) in enumerate(self._tools_in(earlier + code).items()):
            server.put(f"_server{number}.pyi", self._stub(tools))
            imports.append(f"import _server{number} as {name}\n")
        lead = "".join(imports) + earlier
        return server.put("snippet.py", lead + code), lead.count("\n")

    def _tools_in(self, code: str) -> dict[str, dict[str, Tool]]:
        """By the spellings of the server and of the tool."""
        found: dict[str, dict[str, Tool]] = {}
        for server, function in dict.fromkeys(_DOTTED.findall(code)):
            if tool := tool_named(self._catalog, f"{server}.{function}"):
                found.setdefault(server, {})[function] = tool
        return found

    def _stub(self, tools: dict[str, Tool]) -> str:
        stub = self._catalog.stubs(list(dict.fromkeys(tools.values())), lambda tool: (), preamble="")
        aliases = (f"{name} = {tool.function_name}\n" for name, tool in tools.items() if name != tool.function_name)
        return stub + "".join(aliases)


def _keys(stub: str) -> Iterator[Json]:
    body: list[ast.stmt] = []
    with suppress(SyntaxError, RecursionError):
        body = ast.parse(stub).body
    records = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
    waiting: list[ast.AST] = [node.returns for node in body if isinstance(node, ast.AsyncFunctionDef) and node.returns]
    while waiting:
        for node in ast.walk(waiting.pop(0)):
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                yield node.target.id
            elif isinstance(node, ast.Name) and node.id in records:
                waiting.append(records.pop(node.id))
