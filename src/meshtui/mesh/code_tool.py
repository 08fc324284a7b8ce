"""What a program hands to an agent of its own."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from meshtui.catalog.tool import Tool
from meshtui.mesh.browsing import Browser
from meshtui.mesh.runs import Runs
from meshtui.runs.records import RunReport
from meshtui.values import JsonObject

_DESCRIPTION = """\
Run Python that calls the tools below: `await server.tool(key=value)`. The servers are already in scope. Await every \
call; asyncio.gather runs calls side by side. A failed call raises ToolError. The last expression is the result, so \
filter it to what you need.

The sandbox runs a subset of Python: no files, network or packages, and only common modules such as json, re, math and \
datetime. A run has {timeout:g} s, and keeps no variables from earlier runs.

If the status is "pending", a write waits for the user's review, and the run goes on by itself once they decide. Tell \
the user, and do not run it again."""


@dataclass(frozen=True)
class SearchResult:
    name: str
    """`server.tool`, as a snippet calls it."""
    summary: str


@dataclass(frozen=True, eq=False)
class CodeTool:
    """One tool for any model. Its description holds the stubs of the tools as they were when it was made."""

    name: str
    description: str = field(repr=False)
    input_schema: JsonObject
    _run: Callable[[str], Awaitable[RunReport]] = field(repr=False)

    async def __call__(self, code: str) -> RunReport:
        """Run a snippet as an agent, until it ends or a write is held. A mistake in it gives a failed report."""
        return await self._run(code)


async def make_code_tool(tools: Browser, runs: Runs, run: Callable[[str], Awaitable[RunReport]]) -> CodeTool:
    """All three belong to one agent's view."""
    await tools.settle(patience=None)
    schema = {
        "type": "object",
        "properties": {"code": {"type": "string", "description": "The Python to run"}},
        "required": ["code"],
        "additionalProperties": False,
    }
    return CodeTool("execute_code", describe_sandbox(tools, runs, tools.all()), schema, run)


def describe_sandbox(tools: Browser, runs: Runs, chosen: Sequence[Tool]) -> str:
    """How to write a snippet, with the stubs of the chosen tools, and which servers are down."""
    failed = [f"# {server.id} has failed to start." for server in tools.statuses() if server.state == "failed"]
    parts = [_DESCRIPTION.format(timeout=runs.limits.timeout), tools.stubs(chosen), "\n".join(failed)]
    return "\n\n".join(filter(None, parts))
