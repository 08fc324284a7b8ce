"""The catalogue as text for an agent: an overview, search results and APIs."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from meshtui.catalog.tool import Tool
from meshtui.errors import MeshError, UsageError
from meshtui.gateway.answers import Answer
from meshtui.gateway.definitions import DEFAULT_LIMIT, MAX_LIMIT
from meshtui.mesh import View
from meshtui.mesh.browsing import ServerStatus
from meshtui.text import clip, count, one_line, visible

MAX_OVERVIEW_CHARACTERS = 6_000
MAX_LISTING_CHARACTERS = 16_000
MAX_TROUBLE_CHARACTERS = 6_000
MAX_API_CHARACTERS = 40_000
GRACE_SECONDS = 10
"""How long after its start a server with no tool list may keep the tools of the others waiting."""

_NEXT = "Next, call get-tool-apis with the names that you need."


async def discover(mesh: View, query: str, server_id: str | None, limit: int | None, request: str) -> Answer:
    await _settle(mesh, None if server_id is None else [server_id])
    if query:
        lines = await _search(mesh, query, server_id, min(limit or DEFAULT_LIMIT, MAX_LIMIT), request)
    elif server_id or limit:
        lines = _listing(mesh, mesh.tools.all(server_id), min(limit or MAX_LIMIT, MAX_LIMIT))
    else:
        lines = _overview(mesh)
    troubles = [
        text for server in mesh.tools.statuses() if server_id in (None, server.id) and (text := _trouble(server))
    ]
    lines += _fit(troubles, MAX_TROUBLE_CHARACTERS, "servers that are not ready")
    return Answer("\n".join(lines))


async def describe(mesh: View, names: Sequence[str], server_id: str | None) -> Answer:
    if not names and server_id is None:
        raise UsageError("toolNames is empty. Name some tools as server.tool; discover-tools finds them.")
    found: dict[str, Tool] = {}
    problems = []
    for name in dict.fromkeys(names or [server_id or ""]):
        try:
            found |= {tool.name: tool for tool in await mesh.tools.look_up(name.strip(), server_id)}
        except MeshError as error:
            problems.append("# " + visible(clip(str(error), 1_000)).replace("\n", "\n# "))
    tools = list(found.values())[:MAX_LIMIT]
    while len(text := mesh.tools.api(tools)) > MAX_API_CHARACTERS and len(tools) > 1:
        tools = tools[: max(1, min(len(tools) - 1, len(tools) * MAX_API_CHARACTERS // len(text)))]
    if left_out := list(found)[len(tools) :]:
        problems.append(f"# {count(len(left_out), 'tool')} did not fit. Ask again for: {_names(left_out, 1_000)}")
    parts = [clip(text, MAX_API_CHARACTERS), *_fit(problems, MAX_TROUBLE_CHARACTERS, "problems")]
    return Answer("\n".join(filter(None, parts)) or "That server offers no tools.", is_error=not found)


async def _settle(mesh: View, chosen: list[str] | None) -> None:
    if chosen is None:
        starts = [server.starting_since for server in mesh.tools.statuses() if server.state == "starting"]
        grace = max(starts, default=time.monotonic()) + GRACE_SECONDS - time.monotonic()
        with suppress(TimeoutError):
            await asyncio.wait_for(mesh.tools.settle(patience=1), grace)
        if any(server.tool_count for server in mesh.tools.statuses()):
            return
    await mesh.tools.settle(chosen, patience=1)


async def _search(mesh: View, query: str, server_id: str | None, limit: int, request: str) -> list[str]:
    found = await mesh.tools.search(query, server_id=server_id, limit=limit, request=request)
    advice = [one_line(found.advice, 600)] if found.advice else []
    if not found.tools:
        return ["No tool matches.", *(advice or ["Try other words, or leave out the query for an overview."])]
    confidence = f" Confidence: {found.confidence}." if found.confidence else ""
    matches = _fit([_line(mesh, tool) for tool in found.tools], MAX_LISTING_CHARACTERS, "matches")
    return [f"Best first.{confidence}", *matches, *advice, _NEXT]


def _listing(mesh: View, tools: list[Tool], limit: int) -> list[str]:
    lines = _fit([_line(mesh, tool) for tool in tools[:limit]], MAX_LISTING_CHARACTERS, "tools")
    more = f" These are the first {limit}; search with a query for the others." if len(tools) > limit else ""
    return [f"{count(len(tools), 'tool')}.{more}", *lines, *([_NEXT] if tools else [])]


def _overview(mesh: View) -> list[str]:
    if not mesh.tools.server_names():
        return ["No servers are configured. The user can add one with `meshtui add` or `meshtui import`."]
    servers = [tools for server in mesh.tools.statuses() if (tools := mesh.tools.all(server.id))]
    total = sum(map(len, servers))
    heading = f"{count(total, 'tool')} on {count(len(servers), 'server')}."
    if total <= MAX_LIMIT:
        lines = [_line(mesh, tool) for tools in servers for tool in tools]
        if sum(len(line) + 1 for line in lines) <= MAX_OVERVIEW_CHARACTERS:
            return [heading, *lines, *([_NEXT] if lines else [])]
    lines = []
    for tools in servers:
        label = f"{one_line(tools[0].server_name, 130)} ({count(len(tools), 'tool')})"
        room = MAX_OVERVIEW_CHARACTERS // len(servers) - len(label) - 6
        names = _names([tool.function_name for tool in tools], room)
        lines.append(label if names == "…" else f"{label}: {names}")
    ending = "Give a query to search them, or a serverId to list one server."
    return [heading, *_fit(lines, MAX_OVERVIEW_CHARACTERS, "servers"), ending]


def _line(mesh: View, tool: Tool) -> str:
    return f"{one_line(tool.name, 300)} ({mesh.tools.access(tool).replace('allow', 'write')}): {tool.summary}"


def _trouble(server: ServerStatus) -> str | None:
    if server.state == "failed":
        cause = clip(server.error or server.id, 1_200)
        stderr = "".join(f"\n  stderr: {line}" for line in server.stderr if line not in cause)
        return visible(f"Failed to start or stay up: {cause}{stderr}")
    if server.state == "unaccepted":
        return f"{server.id}: its launch settings are new or changed. The user must accept them in meshtui."
    if server.state == "starting" and server.tool_count is None:
        return f"{server.id}: still starting, so its tools are not listed. Give its serverId to wait for it."
    return None


def _names(names: list[str], room: int) -> str:
    text = ", ".join(names)
    return text if len(text) <= room else f"{text[: max(0, room)].rpartition(', ')[0]} …".lstrip()


def _fit(lines: list[str], room: int, what: str) -> list[str]:
    for index, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            return [*lines[:index], f"… and {len(lines) - index:,} more {what}."]
    return lines
