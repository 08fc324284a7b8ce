"""Changing what a JSON text means, while its comments and layout stay."""

import json
import re
from collections.abc import Iterator

from msgspec import Struct, field

from meshtui.values import Json
from meshtui.workspace.config.parsing import parse_json
from meshtui.workspace.connecting.list_edits import list_edits

_COMMENT = r"//[^\n]*+|/\*.*?\*/"
_TOKEN = re.compile(
    rf"""(?:\s++|{_COMMENT})*+("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[{{}}\[\]:,]|[^\s{{}}\[\]:,/]++)""", re.DOTALL
)
_REST_OF_LINE = re.compile(rf"(?:[ \t]*+(?:{_COMMENT}))*+[ \t]*+", re.DOTALL)
_INDENT = re.compile(r"[ \t]*")


class _Node(Struct):
    start: int
    end: int
    key: str | None = None
    """As it is written, for a member of an object."""
    key_start: int = 0
    """For an item of a list, its own start."""
    comma_end: int | None = None
    children: "list[_Node]" = field(default_factory=list)


def is_blank(text: str) -> bool:
    """Whether it holds nothing but comments."""
    return bool(re.fullmatch(rf"(?:\s++|{_COMMENT})*+", text, re.DOTALL))


def updated(text: str, old: Json, new: Json) -> str:
    """`text` is valid, with plain newlines, and means `old`. The caller checks that the result means `new`."""
    if is_blank(text):
        text = (f"{text.rstrip()}\n" if text.strip() else "") + "{}\n"
    found = re.search(r"^([ \t]+)[\"']", text, re.MULTILINE)
    unit = found[1] if found else "  "
    # Each step moves what follows it, so the text is scanned again for the next.
    for path, action, value in _steps(old, new, ()):
        parent = node = _scan(text)
        for key in path:
            parent, node = node, _child(node, key)
        if action == "remove":
            text = _without(text, parent, node)
        elif action == "replace":
            indent = _indent_at(text, node.key_start) if "\n" in text[node.start : node.end] else None
            text = text[: node.start] + _dump(value, indent, unit) + text[node.end :]
        elif action == "insert" and value[0] < len(node.children):
            text = _inserted(text, node, value[0], value[1], unit)
        else:
            text = _with(text, node, value[0] if action == "add" else None, value[1], unit)
    return text


def _steps(old: Json, new: Json, path: tuple[str | int, ...]) -> Iterator[tuple[tuple[str | int, ...], str, Json]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            yield from _steps(old[key], value, (*path, key)) if key in old else [(path, "add", (key, value))]
        yield from (((*path, key), "remove", None) for key in old if key not in new)
    elif isinstance(old, list) and isinstance(new, list):
        for action, index, value in list_edits(old, new):
            if action == "change":
                yield from _steps(old[index], value, (*path, index))
            else:
                yield (path, action, (index, value)) if action == "insert" else ((*path, index), action, None)
    else:
        yield path, "replace", new


def _scan(text: str) -> _Node:
    stack = [_Node(0, 0)]
    key: _Node | None = None
    position = 0
    while token := _TOKEN.match(text, position):
        (start, position), siblings = token.span(1), stack[-1].children
        if token[1] == ":":
            key = siblings.pop()
        elif token[1] == ",":
            siblings[-1].comma_end = position
        elif token[1] in ("}", "]"):
            stack.pop().end = position
        else:
            node = _Node(start, position, text[key.start : key.end] if key else None, key.start if key else start)
            siblings.append(node)
            key = None
            if token[1] in ("{", "["):
                stack.append(node)
    return stack[0].children[0]


def _child(node: _Node, key: str | int) -> _Node:
    """Of two members with one name, the last counts."""
    if isinstance(key, int):
        return node.children[key]
    return next(child for child in reversed(node.children) if key in parse_json(f"{{{child.key}:0}}", "key"))


def _with(text: str, parent: _Node, key: str | None, value: Json, unit: str) -> str:
    """Add a last member or item, in the manner of the one before it."""
    label = "" if key is None else f"{json.dumps(key, ensure_ascii=False)}: "
    outer = _indent_at(text, parent.start)
    if not parent.children:
        if key is None and not text[parent.start + 1 : parent.end - 1].strip(" "):
            return f"{text[: parent.start]}[{_dump(value, None, unit)}]{text[parent.end :]}"
        head, indent = text[: parent.end - 1].rstrip(), outer + unit
        return f"{head}\n{indent}{label}{_dump(value, indent, unit)}\n{outer}{text[parent.end - 1 :]}"
    last = parent.children[-1]
    end, (before, after) = last.comma_end or last.end, ("", ",") if last.comma_end else (",", "")
    if "\n" not in text[parent.start : last.key_start]:
        return f"{text[:end]}{before} {label}{_dump(value, None, unit)}{after}{text[end:]}"
    # A comment on the last member's line stays with that member.
    line_end, indent = _end_of(_REST_OF_LINE, text, end), _indent_at(text, last.key_start)
    added = f"\n{indent}{label}{_dump(value, indent, unit)}{after}"
    return f"{text[:end]}{before}{text[end:line_end]}{added}{text[line_end:]}"


def _inserted(text: str, parent: _Node, index: int, value: Json, unit: str) -> str:
    """Add an item before another. The comments above that one, and beside the one before, stay with them."""
    start = parent.children[index].start
    previous_end = (parent.children[index - 1].comma_end or start) if index else parent.start + 1
    line_end, indent = _end_of(_REST_OF_LINE, text, previous_end), _indent_at(text, start)
    if text[line_end] != "\n":
        return f"{text[:start]}{_dump(value, None, unit)}, {text[start:]}"
    return f"{text[:line_end]}\n{indent}{_dump(value, indent, unit)},{text[line_end:]}"


def _without(text: str, parent: _Node, node: _Node) -> str:
    """Comments around the member stay."""
    head, tail = text[: node.key_start], text[node.end :]
    if node.comma_end:
        tail = text[node.end : node.comma_end - 1] + text[node.comma_end :]
    elif len(parent.children) > 1 and (comma := parent.children[-2].comma_end):
        head = head[: comma - 1] + head[comma:]
    if head.rstrip(" \t").endswith("\n") and tail.lstrip(" \t").startswith("\n"):
        return head.rstrip(" \t") + tail.lstrip(" \t")[1:]
    return head + tail.lstrip(" \t")


def _dump(value: Json, indent: str | None, unit: str) -> str:
    """With no `indent`, on one line."""
    return json.dumps(value, ensure_ascii=False, indent=None if indent is None else unit).replace("\n", f"\n{indent}")


def _indent_at(text: str, position: int) -> str:
    start = text.rfind("\n", 0, position) + 1
    return text[start : _end_of(_INDENT, text, start)]


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
