"""Telling JavaScript and TypeScript from Python that merely has a mistake in it."""

import re

_SIGNS = re.compile(
    r"^\s*(?:export\s+)?(?:const|let|var)\s+[\w$[{]"
    r"|^\s*(?:export\s+)?(?:async\s+)?function\b[\s\w$*]*\("
    r"|^\s*(?://|/\*|interface\s+\w+\s*\{|import\s.*\sfrom\s+['\"])"
    r"|\b(?:if|for|while|catch)\s*\(.*\)\s*\{\s*$|\btry\s*\{"
    r"|[\w)]\s*=>|\s[=!]==\s|\s&&\s|\bconsole\.log\(|\bnew\s+[A-Z]\w*\(",
)
_CALL = re.compile(r"\bawait\s+(?!Promise\b)(\w+)\.(\w+)\(\s*(?:\{\s*(\w+)\s*:\s*(\"[^\"\n]{0,40}\"|\d+\b)?)?")

GLOBALS = frozenset(("console", "JSON", "Promise", "Object", "Array", "Math", "require"))
CONSTANTS = {"true": "True", "false": "False", "null": "None", "undefined": "None"}


def is_javascript(code: str, line: int) -> bool:
    """Whether the line that Python could not parse, or one just before it, reads as JavaScript."""
    return any(_SIGNS.search(text[:300]) for text in code.split("\n")[max(0, line - 2) : line])


def python_form(code: str) -> str:
    """The message for such code, with one of its own calls as the example."""
    match = max(_CALL.finditer(code), key=lambda found: bool(found[3]), default=None)
    call = 'server.tool(name="value")'
    if match:
        keyword = f"{match[3]}={match[4] or '...'}" if match[3] else ""
        call = f"{match[1]}.{match[2]}({keyword})"
    return (
        "This looks like JavaScript or TypeScript, and snippets are Python. Write:\n"
        f"  result = await {call}\n"
        "  print(result)\n"
        "Use asyncio.gather for Promise.all, and True, False and None. The last expression is the result."
    )
