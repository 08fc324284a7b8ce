"""Edits that work on whole lines: indenting, commenting, and placing a selection for a run."""

import re
import textwrap

from meshtui.editor.cursor import locate

INDENT = "    "
_LEAVES_BLOCK = re.compile(r"\s*(return|raise|break|continue|pass)\b")


def margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def next_margin(before: str) -> str:
    """The indentation for a new line, after the code `before` it."""
    line = before.rpartition("\n")[2]
    cursor = locate(before, len(before))
    if cursor.quote or line.lstrip()[:1] in ("", "#"):
        return margin(line)
    if cursor.brackets:
        return margin(line) + INDENT * (cursor.previous == cursor.brackets[-1].sign and not cursor.word)
    first = before[before.rfind("\n", 0, cursor.statement) + 1 :]
    if cursor.previous == ":" and not cursor.word:
        return margin(first) + INDENT
    return outdent([margin(first)])[0] if _LEAVES_BLOCK.match(first) else margin(first)


def indent(lines: list[str]) -> list[str]:
    return [INDENT + line if line.strip() else line for line in lines]


def outdent(lines: list[str]) -> list[str]:
    return [re.sub(r"^(\t| {1,4})", "", line) for line in lines]


def toggle_comment(lines: list[str]) -> list[str]:
    filled = [line for line in lines if line.strip()]
    if filled and all(line.lstrip().startswith("#") for line in filled):
        return [re.sub(r"^(\s*)# ?", r"\1", line) for line in lines]
    column = min((len(margin(line)) for line in filled), default=0)
    return [f"{line[:column]}# {line[column:]}" if line.strip() or not filled else line for line in lines]


def placed(code: str, start: int, end: int) -> str:
    """A selection as a snippet of its own, on the lines that it has in `code`, so that errors name those lines."""
    lead = code[code.rfind("\n", 0, start) + 1 : start]
    selection = (lead if lead.isspace() else margin(lead)) + code[start:end]
    return "\n" * code.count("\n", 0, start) + textwrap.dedent(selection)
