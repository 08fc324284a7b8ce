"""The five tools, apart from any transport. The MCP server and the assistant both offer these."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from meshtui.catalog.tool import Tool
from meshtui.catalog.validation import verify_arguments
from meshtui.errors import MeshError, ServerError, UnknownNameError
from meshtui.gateway.answers import MAX_ERROR_CHARACTERS, Answer
from meshtui.gateway.arguments import as_meant
from meshtui.gateway.definitions import ADVISED_WAIT_SECONDS, MAX_WAIT_SECONDS, TOOLS, instructions
from meshtui.gateway.discovery import describe, discover
from meshtui.gateway.waiting import Waiter
from meshtui.mesh import View
from meshtui.text import clip, did_you_mean
from meshtui.values import JsonObject

T = TypeVar("T")

ANSWER_SECONDS = 25
"""A run that takes longer is answered as `running`, before the client's own timeout strikes."""

_BY_NAME = {item["name"]: Tool("meshtui", item["name"], "meshtui", item["name"], item) for item in TOOLS}


def instructions_for(mesh: View) -> str:
    limits = mesh.runs.limits
    return instructions(limits.timeout, limits.memory_mb)


class AgentTools(Struct, frozen=True):
    mesh: View
    """An agent's view, from `as_agent`."""
    read_only: bool = False
    """Refuses writes and notes, whatever the policy allows."""
    waiter: Waiter | None = None

    async def call(self, name: str, arguments: JsonObject) -> Answer:
        """Cancelling stops a new run."""
        return await self.answered(self._call(name, arguments))

    async def answered(self, work: Awaitable[Answer]) -> Answer:
        """An expected failure is an answer too, so that the agent can read it."""
        try:
            answer = await work
        except MeshError as error:
            answer = Answer(self.mesh.mask.clip(str(error), MAX_ERROR_CHARACTERS), is_error=True)
        # A report was masked value by value; masking its JSON again could break it.
        text = answer.text if answer.report else self.mesh.mask(answer.text)
        return replace(answer, text=text.encode(errors="replace").decode())

    async def _call(self, name: str, arguments: JsonObject) -> Answer:
        if name not in _BY_NAME:
            raise UnknownNameError(
                f"The gateway has no tool named {clip(name, 200)}.{did_you_mean(name[:200], _BY_NAME)} "
                "The user's tools are called from a snippet, with execute-code."
            )
        given = as_meant(arguments, _BY_NAME[name].definition["inputSchema"])
        await verify_arguments(_BY_NAME[name], given)
        server_id = self.mesh.tools.server_id(given["serverId"]) if given.get("serverId") else None
        match name:
            case "discover-tools":
                limit = int(given.get("limit", 0)) or None
                query, request = given.get("query", "").strip(), given.get("userRequest", "")
                return await _in_time(discover(self.mesh, query, server_id, limit, request))
            case "get-tool-apis":
                return await _in_time(describe(self.mesh, given["toolNames"], server_id))
            case "execute-code":
                return await self._execute(given, server_id)
            case "get-run":
                seconds = min(given.get("waitSeconds", 0), MAX_WAIT_SECONDS)
                return await (self.waiter or Waiter(self.mesh)).for_any(given["runId"].strip(), seconds)
        return await _in_time(self._note(given["toolName"].strip(), given["markdown"]))

    async def _execute(self, given: JsonObject, server_id: str | None) -> Answer:
        deadline = asyncio.get_running_loop().time() + ANSWER_SECONDS
        names = given.get("toolNames", ())
        only_tools = await _in_time(self._look_up(names, server_id)) if names else None
        run = self.mesh.runs.start(
            given["code"],
            reason=given.get("reason", ""),
            only_server=server_id,
            only_tools=only_tools,
            read_only=self.read_only,
        )
        return await (self.waiter or Waiter(self.mesh)).for_new(run, deadline - asyncio.get_running_loop().time())

    async def _look_up(self, names: list[str], server_id: str | None) -> list[Tool]:
        return [tool for name in names for tool in await self.mesh.tools.look_up(name.strip(), server_id)]

    async def _note(self, name: str, markdown: str) -> Answer:
        outcome = await self.mesh.add_note(name, markdown, read_only=self.read_only)
        if outcome.proposal is None:
            return Answer(f"Saved the note on {outcome.target}.")
        return Answer(
            f"The note on {outcome.target} is pending: it waits for the user's review as {outcome.proposal.id}. "
            "You need not wait for it."
        )


async def _in_time(work: Awaitable[T]) -> T:
    """For work that waits for a server to start, which can take longer than a client waits."""
    try:
        async with asyncio.timeout(ADVISED_WAIT_SECONDS):
            return await work
    except TimeoutError:
        raise ServerError("A server is still starting, so nothing was done. Make the same call again.") from None
