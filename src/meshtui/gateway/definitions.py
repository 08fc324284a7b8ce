"""What an agent is told. Every word is paid for in each of its conversations."""

from meshtui.values import JsonObject

DEFAULT_LIMIT = 10
MAX_LIMIT = 100
MAX_WAIT_SECONDS = 300
ADVISED_WAIT_SECONDS = 45
"""Several clients give up on a call after 60 s, whatever progress it reports."""
MAX_TOOL_NAMES = 100
BATCHING_VERSION = "2025-03-26"
MAX_BATCH_MESSAGES = 1_000

_INSTRUCTIONS = """\
meshtui lets you call the user's MCP tools from Python. Work in three steps:
1. discover-tools finds tools for a task.
2. get-tool-apis gives their typed signatures and notes. Read them before you call.
3. execute-code runs a snippet, such as:
   alerts = await weather.get_alerts(state="NC")
   [alert["title"] for alert in alerts]

Servers are already in scope. Await every call; asyncio.gather runs calls side by side. A failed call raises \
ToolError. The last expression is the result. Filter in the snippet, since long results and output are cut.

The sandbox runs a subset of Python: no files, network or packages, and only common modules such as json, \
re, datetime, zoneinfo, difflib, yaml, xml.etree and ast.literal_eval. \
A run has {timeout:g} s and {memory_mb} MB, and keeps no variables from earlier runs.

A write may be held for the user's review. The run then answers "pending", and goes on by itself once they decide. \
Do not run it again: tell the user, and follow it with get-run. A rejection raises PermissionError with their reason. \
A write that they skip gives None. They can approve all of a snippet's writes at once, so put a whole job in one.

When you call a tool to learn what it returns, put # EXPLORING in the snippet, and record what you found with \
add-augmentation."""

_TEXT = {"type": "string"}
_NAMES = {"type": "array", "items": _TEXT, "maxItems": MAX_TOOL_NAMES}


def instructions(timeout: float, memory_mb: int) -> str:
    return _INSTRUCTIONS.format(timeout=timeout, memory_mb=memory_mb)


def _tool(name: str, description: str, required: list[str], *, read: bool, **properties: JsonObject) -> JsonObject:
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    return {
        "name": name,
        "description": description,
        "inputSchema": schema | ({"required": required} if required else {}),
        "annotations": {"readOnlyHint": read},
    }


TOOLS = [
    _tool(
        "discover-tools",
        "Step 1. Search the user's MCP tools by what you want to do. With no query, get an overview of the servers.",
        [],
        read=True,
        query=_TEXT,
        serverId=_TEXT,
        limit={"type": "integer", "minimum": 1},
        userRequest=_TEXT | {"description": "The user's own words, for their search log"},
    ),
    _tool(
        "get-tool-apis",
        "Step 2. Get the Python signatures, result types and notes of tools, named as server.tool.",
        ["toolNames"],
        read=True,
        toolNames=_NAMES,
        serverId=_TEXT,
    ),
    _tool(
        "execute-code",
        "Step 3. Run sandboxed Python that calls tools: `await server.tool(key=value)`. The last expression is the "
        "result; filter it to what you need. toolNames and serverId narrow what it may call. "
        "If the status is pending (a write awaits the user's review) or running, use get-run; do not run it again.",
        ["code"],
        read=False,
        code=_TEXT,
        reason=_TEXT | {"description": "Why, for the person who reviews its writes"},
        toolNames=_NAMES,
        serverId=_TEXT,
    ),
    _tool(
        "get-run",
        "Get a run's report. With waitSeconds, first wait until it ends or another write needs the user. "
        f"Use {ADVISED_WAIT_SECONDS} and call again, since many clients give up at 60 s.",
        ["runId"],
        read=True,
        runId=_TEXT,
        waitSeconds={"type": "number", "minimum": 0},
    ),
    _tool(
        "add-augmentation",
        "Save a Markdown note on what a tool returns, with an example, for later agents. It replaces the old note.",
        ["toolName", "markdown"],
        read=False,
        toolName=_TEXT,
        markdown=_TEXT,
    ),
]
