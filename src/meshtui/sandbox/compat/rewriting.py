"""Ordinary Python that the sandbox lacks, rewritten as Python that it has. Other code is left exactly as it is."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace

from meshtui.offload import HelperError, in_process, in_thread
from meshtui.sandbox import source
from meshtui.sandbox.compat.rewrites.templates import OutOfRoomError, expression, room, unparse
from meshtui.sandbox.formats.rewrites import FormatRewrites
from meshtui.sandbox.scopes import Scopes
from meshtui.sandbox.steps import SavedState, SnippetError

MAX_TEMPLATE_CHARACTERS = 300_000
"""Rewriting is the host's work, which the snippet's memory limit does not cover. This is about 1,000 yields."""


async def rewritten(code: str, scopes: Scopes, state: SavedState, servers: frozenset[str]) -> SavedState:
    """`state` with the snippet's rewritten text, made on the loop, in a thread or in a process as its size demands.

    A short snippet can grow fiftyfold. So the loop and the thread each give up once the text outgrows their limit.
    """

    def attempt(tree: Scopes | None, characters: int) -> Callable[[], SavedState | None]:
        return partial(_attempt, code, tree, state, servers, min(characters, MAX_TEMPLATE_CHARACTERS))

    done, tree = None, None if scopes.is_outline else scopes
    if len(code) <= source.LOOP_CHARACTERS:
        done, tree = attempt(tree, source.LOOP_CHARACTERS)(), None
    if not done and len(code) <= source.THREAD_CHARACTERS:
        done = await in_thread("snippets", attempt(tree, source.THREAD_CHARACTERS))
    try:
        done = done or await in_process(attempt(None, MAX_TEMPLATE_CHARACTERS))
    except HelperError as error:
        raise SnippetError("SandboxError", f"The snippet could not be rewritten: {error}. Shorten it.") from error
    if not done:
        raise SnippetError(
            "NotImplementedError",
            "The snippet has too much syntax that must be rewritten for the sandbox, such as yield and del. "
            "Put what repeats in a loop or a function.",
        )
    return done


def _attempt(
    code: str, scopes: Scopes | None, state: SavedState, servers: frozenset[str], characters: int
) -> SavedState | None:
    state = replace(state, variables=dict(state.variables))
    try:
        state.rewritten = rewrite(scopes or Scopes(source.parse(code)), state, servers.__contains__, characters)
    except OutOfRoomError:
        return None
    return state


def rewrite(
    scopes: Scopes, state: SavedState, is_server: Callable[[str], bool], characters: int = MAX_TEMPLATE_CHARACTERS
) -> str | None:
    """The text to run, or None if the snippet needs no rewriting. Changes the tree, and brings `state` up to date.

    Raises:
        OutOfRoomError: The rewrites would add more than `characters`.
    """
    tree = scopes.module.node
    assert isinstance(tree, ast.Module)
    rewriter = FormatRewrites(scopes, state, is_server)
    text, state.marks = None, []
    room.set(characters)
    try:
        rewriter.visit(tree)
        if rewriter.has_changed:
            text, state.marks = unparse(_FormatLowerer().visit(tree))
    except RecursionError:
        # Too deep to rewrite. The sandbox runs it as it stands, or says what it lacks.
        pass
    state.facts = sorted(rewriter.facts)
    for name, (meaning, *others) in scopes.module.bound.items():
        state.variables[name] = None if others else meaning
    return text


class _FormatLowerer(ast.NodeTransformer):
    """Python 3.11 cannot write out every f-string that the sandbox takes, so those with strings inside use `format`."""

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        fields = [part.value for part in ast.walk(node) if isinstance(part, ast.FormattedValue)]
        if all(isinstance(field, ast.Name) for field in fields):
            return node
        values: list[ast.expr] = []
        call = expression("TEXT.format()", TEXT=ast.Constant(self._template(node, values)))
        assert isinstance(call, ast.Call)
        call.args = [self.visit(value) for value in values]
        return ast.copy_location(call, node)

    def _template(self, node: ast.expr | None, values: list[ast.expr]) -> str:
        if isinstance(node, ast.JoinedStr):
            return "".join(self._template(part, values) for part in node.values)
        if isinstance(node, ast.FormattedValue):
            values.append(node.value)
            conversion = f"!{chr(node.conversion)}" if node.conversion > 0 else ""
            return f"{{{conversion}:{self._template(node.format_spec, values)}}}"
        return str(node.value).replace("{", "{{").replace("}", "}}") if isinstance(node, ast.Constant) else ""
