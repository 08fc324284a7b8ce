"""A log reader whose answers are awkward plain text, as many real servers' are. Run with the path of a log."""

import sys
from collections import Counter
from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp_types import ToolAnnotations

server = MCPServer("logs", instructions="Today's log of a small web shop.", log_level=None)

READ = ToolAnnotations(read_only_hint=True)


def _lines() -> list[str]:
    return Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()


@server.tool(name="error-summary", annotations=READ, structured_output=False)
def error_summary() -> str:
    """Count today's errors for each service."""
    counts = Counter(line.split()[2] for line in _lines() if line.split()[1] == "ERROR")
    rows = [f"{service + ' ':.<16} {number} error(s)" for service, number in counts.most_common()]
    return "\n".join(["*** ERROR REPORT ***", *rows, f"-- {counts.total()} in all --"])


@server.tool(annotations=READ, structured_output=False)
def grep(text: str, limit: int = 20) -> str:
    """Find the log lines that hold some text."""
    found = [f"{number}: {line}" for number, line in enumerate(_lines(), 1) if text.lower() in line.lower()]
    return "\n".join([f"Found {len(found)} line(s):", *found[:limit]]) if found else "Sorry, nothing matched!"


@server.tool(annotations=READ, structured_output=False)
def tail(lines: int = 10) -> str:
    """Show the end of the log."""
    return "\n".join(_lines()[-lines:] if lines > 0 else [])


if __name__ == "__main__":
    server.run()
