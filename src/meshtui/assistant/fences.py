"""For a model with no tool calling: it writes a fenced block, which stands for a call of one of the gateway's tools."""

import re

from markdown_it import MarkdownIt

from meshtui.gateway.definitions import DEFAULT_LIMIT
from meshtui.mesh import View
from meshtui.mesh.code_tool import describe_sandbox
from meshtui.values import JsonObject

MAX_STUB_CHARACTERS = 12_000

_HOW = """\
To act, write one fenced block and end your message. Its result comes in the next message.
- A block marked `python` is run.
- A block marked `search` holds a few words, and finds more tools.
- A block marked `api` holds names such as server.tool, and gives their signatures.
Where a result tells you to use execute-code, discover-tools or get-tool-apis, it means these three blocks.
Once you can answer, do so with no such block."""


def calls_in(text: str) -> list[tuple[str, JsonObject]]:
    """The name and the arguments for each block that is closed. Half of a snippet could do half of a job."""
    calls: list[tuple[str, JsonObject]] = []
    quotes = 0
    for token in MarkdownIt().parse(f"{text}\n"):
        # What the model only quotes, as from a tool's result, is not its own request.
        quotes += token.nesting if token.tag == "blockquote" else 0
        if token.type != "fence" or not token.map or not token.content.strip() or quotes:
            continue
        is_closed = token.map[1] - token.map[0] == token.content.count("\n") + 2
        match token.info.lower().split()[:1] if is_closed else None:
            case ["python" | "py" | "python3" | "tool_code"]:
                calls.append(("execute-code", {"code": token.content}))
            case ["search"]:
                calls.append(("discover-tools", {"query": token.content.strip()}))
            case ["api"]:
                calls.append(("get-tool-apis", {"toolNames": re.findall(r"[^\s,]+", token.content)}))
    return calls


async def fence_instructions(agent: View, question: str, context_tokens: int | None) -> str:
    """They hold the stubs that best match the question, in about a quarter of the context."""
    await agent.tools.settle(patience=1)
    found = await agent.tools.search(question, limit=DEFAULT_LIMIT, request=question)
    ranked = {tool.name: tool for tool in (*found.tools, *agent.tools.all()[:DEFAULT_LIMIT])}
    room, chosen = min(context_tokens or MAX_STUB_CHARACTERS, MAX_STUB_CHARACTERS), []
    for tool in list(ranked.values())[:DEFAULT_LIMIT]:
        if (size := len(agent.tools.stubs([tool]))) <= room:
            room -= size
            chosen.append(tool)
    return f"{_HOW}\n\n{describe_sandbox(agent.tools, agent.runs, chosen)}"
