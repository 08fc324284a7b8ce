"""Finding what is wrong with a snippet before any of its calls is sent."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator
from functools import cached_property, partial
from typing import Literal

from meshtui.catalog.arguments import wire_key
from meshtui.catalog.catalog import Catalog
from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError, UnknownNameError
from meshtui.offload import HelperError, in_process, in_thread
from meshtui.runs.builtins import FUNCTIONS
from meshtui.runs.check.finding import Finding, in_order
from meshtui.runs.check.language import MAX_FINDINGS, Mistake, Place, Use, read, read_in_outline
from meshtui.sandbox import source
from meshtui.sandbox.scopes import Scopes

_TURN_SECONDS = 0.01


class Checker:
    """The check in two steps, so that a run can wait between them for the servers that the snippet names."""

    def __init__(
        self,
        code: str,
        known_names: Collection[str],
        catalog: Catalog,
        may_see: Callable[[Tool], bool],
        mask: Callable[[str], str],
    ) -> None:
        """`known_names` are the run's inputs and the notebook's variables."""
        self.code, self.indent = source.tidy(code)
        self.servers: dict[str, list[Use]] = {}
        """The uses of each server, once `check_language` has run."""
        self.never_awaited: set[tuple[int | None, str]] = set()
        """The line and the name of each call that plainly lacks its await."""
        self.scopes: Scopes | None = None
        """None where the code could not be read, and only an outline where the code is long."""
        self._catalog = catalog
        self._may_see = may_see
        self._mask = mask
        self._known = known_names

    async def check(self) -> list[Finding]:
        """Both steps at once, from the tool lists that are known now, live or cached."""
        return in_order([*await self.check_language(), *await self.check_calls(self.servers)])

    async def check_language(self) -> list[Finding]:
        # A name table is never changed once it is built, so another thread may read it.
        given = (self.code, frozenset(self._known), self._catalog.server_names, tuple(FUNCTIONS))
        if len(self.code) > source.THREAD_CHARACTERS:
            try:
                reading = await in_process(partial(read_in_outline, *given))
            except HelperError as error:
                message = f"The snippet could not be checked: {error}. Shorten it, and pass large data as an input."
                return [Finding(1, 1, "SandboxError", message)]
        elif len(self.code) + len(self._known) > source.LOOP_CHARACTERS:
            reading = await in_thread("snippets", partial(read, *given))
        else:
            reading = read(*given)
        self.servers, self.never_awaited, self.scopes = reading.uses, reading.never_awaited, reading.scopes
        return [self.finding(mistake) for mistake in reading.mistakes]

    async def check_calls(self, server_ids: Collection[str]) -> list[Finding]:
        """This needs the catalog, so it stays on the event loop and takes turns with other work."""
        findings: list[Finding] = []
        turn_ends = time.monotonic() + _TURN_SECONDS
        for server in server_ids:
            for use in self.servers[server]:
                for mistake in self._check_use(server, use):
                    if mistake:
                        findings.append(self.finding(mistake))
                    if len(findings) == MAX_FINDINGS:
                        return findings
                    if time.monotonic() > turn_ends:
                        await asyncio.sleep(0)
                        turn_ends = time.monotonic() + _TURN_SECONDS
        return findings

    def finding(self, mistake: Mistake) -> Finding:
        place, kind, message, is_advice = mistake
        text = "".join(self._lines[place.line - 1 : place.line])[: place.offset]
        before = text.encode(errors="replace").ljust(place.offset)[: place.offset]
        column = len(before.decode(errors="ignore")) + 1 + self.indent
        severity: Literal["error", "warning"] = "warning" if is_advice or place.expects(kind) else "error"
        return Finding(place.line, column, kind, self._mask(message), severity)

    @cached_property
    def _lines(self) -> list[str]:
        return self.code.split("\n")

    def _check_use(self, server: str, use: Use) -> Iterator[Mistake | None]:
        """Yields None after each piece of work that found nothing, so that the caller can pause there."""
        yield None
        if (
            server not in self._catalog.server_names.python
            or (tools := self._catalog.server(server)).definitions is None
        ):
            return
        try:
            tool = tools.named(use.tool, self._may_see)
        except UnknownNameError as error:
            yield Mistake(use.place, "AttributeError", str(error))
            return
        # A hidden tool is left to the gate, which refuses it, logs that, and tells nothing of its parameters.
        if use.keywords is not None and self._may_see(tool):
            yield from _check_arguments(tool, use, use.keywords)


def _check_arguments(tool: Tool, use: Use, keywords: Collection[tuple[str | None, Place]]) -> Iterator[Mistake | None]:
    given, is_complete = set(), not use.has_positional
    for keyword, place in keywords:
        try:
            given.add(keyword and wire_key(tool, keyword))
        except ArgumentError as error:
            is_complete = False
            yield Mistake(place, "TypeError", str(error))
        yield None
    if use.has_literal:
        example = ", ".join(f"{name}=..." for name in list(tool.parameters)[:3])
        message = f"{tool.name}() takes keyword arguments or one dict, as in {tool.name}({example})."
        yield Mistake(use.place, "TypeError", message)
    missing = [name for name, item in tool.parameters.items() if item.required and item.key not in given]
    if missing and is_complete and None not in given:
        yield Mistake(use.place, "TypeError", f"{tool.name}() lacks what is required: {', '.join(missing)}.")
