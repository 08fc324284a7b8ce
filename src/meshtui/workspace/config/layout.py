"""Edits to the lines of a TOML file, where tomlkit would move or lose comments.

It counts the comments above a header as part of the table before them. These functions only propose a text: the caller
checks that it means what it should.
"""

import itertools
import json
import re
import tomllib

from meshtui.values import Json, JsonObject

_KEY = r"""(?:[\w-]+|"(?:[^"\\]|\\.)*"|'[^']*')"""
_HEADER = re.compile(rf"\s*\[\[?\s*{_KEY}(?:\s*\.\s*{_KEY})*\s*\]\]?\s*(#.*)?$")
_SERVER_HEADER = re.compile(rf"\s*\[\[?\s*servers\s*\.\s*(?P<id>{_KEY})")


def without_server(text: str, server_id: str) -> str:
    kept: list[str] = []
    for block in _blocks(text):
        if _header_of(block[0], server_id):
            block = block[_end_of_settings(block) :]
            while block and not block[0].strip() and (not kept or not kept[-1].strip()):
                del block[0]
        kept += block
    return "\n".join(kept).rstrip("\n") + "\n"


def with_server_renamed(text: str, server_id: str, new_id: str) -> str:
    import tomlkit

    def rename(line: str) -> str:
        match = _header_of(line, server_id)
        return line[: match.start("id")] + tomlkit.key(new_id).as_string() + line[match.end("id") :] if match else line

    return "\n".join(map(rename, text.split("\n")))


def with_rule_added(text: str, server_id: str, rule: JsonObject) -> str:
    """After the last of that server's tables, and above any comment that introduces the next."""
    import tomlkit

    def inline(value: Json) -> str:
        if isinstance(value, dict):
            pairs = ", ".join(f"{tomlkit.key(key).as_string()} = {inline(item)}" for key, item in value.items())
            return f"{{ {pairs} }}"
        if isinstance(value, list):
            return f"[{', '.join(map(inline, value))}]"
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

    blocks = _blocks(text)
    if own := [block for block in blocks if _header_of(block[0], server_id)]:
        header, end = f"[[servers.{tomlkit.key(server_id).as_string()}.rules]]", _end_of_settings(own[-1])
        own[-1][end:end] = ["", header, *(f"{key} = {inline(value)}" for key, value in rule.items())]
    return "\n".join(itertools.chain(*blocks))


def with_headings_restored(before: str, after: str) -> str:
    """Move each comment that stood above a header back there, if an edit has parted the two or lost it."""
    blocks = _blocks(before)
    lines = after.split("\n")
    for block, following in itertools.pairwise(blocks):
        gap = block[_end_of_settings(block) :]
        if not any(line.strip() for line in gap) or lines.count(following[0]) != 1:
            continue
        header = lines.index(following[0])
        starts = [start for start in range(header - len(gap) + 1) if lines[start : start + len(gap)] == gap]
        if not starts and "\n".join(gap).strip() not in after:
            # It went with a table that was deleted.
            lines[header:header] = gap[1:] if header and not (lines[header - 1] or gap[0]) else gap
        elif starts and (added := "\n".join(lines[starts[-1] + len(gap) : header]).rstrip("\n")):
            lines[starts[-1] : header] = [*added.split("\n"), *gap]
    return "\n".join(lines)


def _blocks(text: str) -> list[list[str]]:
    """The lines before any header, and then each header with the lines under it."""
    blocks: list[list[str]] = []
    for line in text.split("\n"):
        if not blocks or _HEADER.match(line):
            blocks.append([])
        blocks[-1].append(line)
    return blocks


def _end_of_settings(block: list[str]) -> int:
    return max((index + 1 for index, line in enumerate(block) if line.strip()[:1] not in ("", "#")), default=len(block))


def _header_of(line: str, server_id: str) -> re.Match[str] | None:
    match = _SERVER_HEADER.match(line) if _HEADER.match(line) else None
    try:
        return match if match and server_id in tomllib.loads(f"{match['id']} = 0") else None
    except tomllib.TOMLDecodeError:
        # Only a line inside a multi-line string can look like a header and not be one.
        return None
