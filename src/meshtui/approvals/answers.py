"""Making up the answer of a write that a rehearsal does not send."""

import re
import secrets
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from meshtui.catalog.names import snake_case
from meshtui.catalog.schema import Schema, kind_of
from meshtui.catalog.tool import Tool
from meshtui.trust.stand_ins import MARKER_DIGITS, PREFIX_DIGITS, StandIn, marker_pattern
from meshtui.values import Json, JsonObject, as_object, compact

MAX_PARTS = 400
"""Of one made-up answer."""
_MAX_DEPTH = 5
_MAX_KEYS = 60

_KEY = r"""(?:\[\s*+["']([^"'\n]{1,80})["']\s*+\]|\.get\(\s*+["']([^"'\n]{1,80})["'][^()\n]{0,80}\)|\[(0|-1)\])"""
_OPENS = r"""(?:\[\s*+["']|\.get\()"""
_FAILURE_KEYS = ("error", "errors", "isError")
_CODE_WORDS = {"command", "commands", "cmd", "argv", "args", "script", "code", "stdin", "sql", "query", "statement"}

Path = tuple[str | int, ...]


class Usage:
    """The keys that a snippet looks up, which give a shape to an answer that has no known type.

    It goes by the text alone. A wrong guess only ends a plan early, or makes a step that no real write matches.
    """

    def __init__(self, code: str) -> None:
        self.keys = list(dict.fromkeys(map(_key_of, re.finditer(_KEY, code))))[:_MAX_KEYS]
        opened = set(re.findall(rf"\b(\w++){_OPENS}", code))
        self.containers = {_key_of(found) for found in re.finditer(rf"{_KEY}(?={_OPENS}|\[(?:0|-1)\]{_OPENS})", code)}
        """The keys whose values are looked into in their turn."""
        self.tools: set[str] = set()
        """The functions whose answers the snippet looks into."""
        for name, value in re.findall(r"(?m)^[ \t]*+(\w++) *+= *+(.{1,500})", code):
            if name in opened and (last := re.search(rf"{_KEY}\s*+(?:#.*)?$", value)):
                self.containers.add(_key_of(last))
            if name in opened and (call := re.match(r"await \w+\.(\w+)\(", value)):
                self.tools.add(call[1])


class Answers:
    def __init__(self, usage: Usage, opened: Collection[str]) -> None:
        """`opened` names further tools whose answers are to be objects."""
        self.stand_ins: dict[str, StandIn] = {}
        self.unopened: list[str] = []
        """The tools that were answered with one marker for want of a type, in their order."""
        self._usage = usage
        self._opened = opened
        # Under 2**63, so that the sandbox holds a marker as a plain integer.
        self._prefix = str(10 ** (PREFIX_DIGITS - 1) + secrets.randbelow(8 * 10 ** (PREFIX_DIGITS - 1)))
        self._pattern = marker_pattern(self._prefix)
        self._room = 0

    def make(self, step: int, tool: Tool, learned: Schema | None, *, is_raw: bool) -> Json:
        self._room = MAX_PARTS
        schema = tool.output or learned
        node = tool.wrapped_result if tool.wrapped_result is not None else schema and schema.root
        if is_raw:
            block = {"type": "text", "text": self._marker(step, ("content", 0, "text"))}
            structured = (
                self._typed(step, ("structuredContent",), tool.output, tool.output.root, 0) if tool.output else None
            )
            return {"content": [block], "structuredContent": structured, "isError": False}
        is_opened = tool.name in self._opened or not self._usage.tools.isdisjoint((tool.function_name, tool.wire_name))
        if schema and any(kind_of(flat) in ("object", "array", "integer") for flat in schema.alternatives(node)):
            return self._typed(step, (), schema, node, 0)
        if is_opened:
            return self._guessed(step, ())
        self.unopened.append(tool.name)
        return self._marker(step, ())

    def is_in(self, value: Json) -> bool:
        return self._prefix in compact(value)

    def used_in(self, arguments: JsonObject) -> dict[str, StandIn]:
        """The stand-ins that a write's arguments hold. Raises ValueError, with the reason, where one may not be."""
        if not self.is_in(arguments):
            return {}
        used = {}
        for keys, leaf in _leaves(arguments, ()):
            if self.is_in(keys):
                raise ValueError("an earlier write's answer is one of its keys")
            for marker in self._pattern.findall(str(leaf)):
                if marker not in self.stand_ins:
                    raise ValueError("it has a value that is computed from an earlier write's answer")
                if any(_CODE_WORDS.intersection(snake_case(key).split("_")) for key in keys):
                    raise ValueError(f"{self.stand_ins[marker].label} would be part of a command or a query")
                used[marker] = self.stand_ins[marker]
        return used

    def _typed(self, step: int, path: Path, schema: Schema, node: Json, depth: int) -> Json:
        flat = next((item for item in schema.alternatives(node) if kind_of(item) != "null"), {})
        kind = kind_of(flat)
        if self._room <= 0 or depth > _MAX_DEPTH or (path and path[-1] in _FAILURE_KEYS):
            return None
        if kind == "array":
            # An item that nothing asks for by its place would only add steps to a loop over the list.
            places = [key for key in self._usage.keys if isinstance(key, int)]
            return [self._typed(step, (*path, place), schema, flat.get("items", True), depth + 1) for place in places]
        if kind == "object" and (properties := schema.properties(flat)):
            properties.sort(key=lambda item: item.key not in self._usage.keys)
            return {
                item.key: self._typed(step, (*path, item.key), schema, item.schema, depth + 1) for item in properties
            }
        if kind == "object" or (kind is None and path and path[-1] in self._usage.containers):
            return self._guessed(step, path)
        marker = self._marker(step, path)
        return int(marker) if kind in ("integer", "number") else marker

    def _guessed(self, step: int, path: Path) -> Json:
        keys = [key for key in self._usage.keys if key not in _FAILURE_KEYS]
        answer: dict[str | int, Json] = {key: self._marker(step, (*path, key)) for key in keys}
        for key in keys:
            if key in self._usage.containers and key not in path and len(path) < _MAX_DEPTH and self._room > 0:
                answer[key] = self._guessed(step, (*path, key))
        return answer

    def _marker(self, step: int, path: Path) -> str:
        digits = MARKER_DIGITS - PREFIX_DIGITS
        self._room -= 1
        # Not in sequence, so that adding one to a marker seldom gives another.
        marker = f"{self._prefix}{len(self.stand_ins) * 7_368_787 % 10**digits:0{digits}}"
        self.stand_ins[marker] = StandIn(step, path)
        return marker


def accepting_anything(tool: Tool, keys: Collection[str]) -> Tool:
    """The tool with no check of these arguments' values, for those that hold stand-ins."""
    flat = tool.input.flatten(tool.input.root)
    schema = flat | {"properties": as_object(flat.get("properties")) | dict.fromkeys(keys, True)}
    return replace(tool, definition=tool.definition | {"inputSchema": schema}) if keys else tool


def _key_of(found: re.Match[str]) -> str | int:
    return found[1] or found[2] or int(found[3])


def _leaves(value: Json, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Json]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from _leaves(item, (*keys, key))
    elif isinstance(value, list) and value:
        for item in value:
            yield from _leaves(item, keys)
    else:
        yield keys, value
