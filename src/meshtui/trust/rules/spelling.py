"""Conditions as a person types them, on the command line or in Review: `ARG.MATCHER=VALUE`."""

import re
import shlex
from collections.abc import Iterable

from pydantic import ValidationError

from meshtui.catalog.arguments import parse_json, parse_text, wire_key
from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError
from meshtui.text import did_you_mean, one_line
from meshtui.values import Json, JsonObject, compact
from meshtui.workspace.config.rules import Condition, When

_FORM = re.compile(r"(.+?)\.(\w+) *=(.*)", re.DOTALL)


def parse_when(tool: Tool, texts: Iterable[str]) -> When:
    """The tool's schema decides the type of a value, as it does for `KEY=VALUE`. Raises ArgumentError."""
    found: dict[str, JsonObject] = {}
    for text in texts:
        if not (parts := _FORM.fullmatch(text)):
            raise ArgumentError(f"{one_line(text, 60)} is not ARG.MATCHER=VALUE, as in path.under=docs.")
        key, matcher = wire_key(tool, parts[1].strip()), parts[2]
        if matcher not in Condition.model_fields:
            known = did_you_mean(matcher, Condition.model_fields) or f" Use {', '.join(Condition.model_fields)}."
            raise ArgumentError(f"{one_line(matcher, 40)} is not a matcher.{known}")
        if matcher in found.setdefault(key, {}):
            raise ArgumentError(f"{key}.{matcher} is given twice. Keep one.")
        try:
            found[key][matcher] = _value(tool, key, matcher, parts[3])
        except (ArgumentError, ValueError) as error:
            raise ArgumentError(f"{key}.{matcher}: {error}") from error
    return {key: _checked(key, matchers) for key, matchers in found.items()}


def spell_when(when: When) -> list[str]:
    def spelled(matcher: str, value: Json) -> str:
        return shlex.join(value) if matcher == "command" else value if isinstance(value, str) else compact(value)

    return [
        f"{key}.{matcher}={spelled(matcher, value)}"
        for key, condition in when.items()
        for matcher, value in condition.matchers.items()
    ]


def _value(tool: Tool, key: str, matcher: str, text: str) -> Json:
    schema = next((item.schema for item in tool.parameters.values() if item.key == key), True)
    is_list = text.lstrip().startswith("[")
    if matcher in ("equals", "one_of") and not is_list:
        # A value that is not a list is compared with each item of one.
        schema = tool.input.flatten(schema).get("items", schema)
    if matcher == "equals":
        return parse_text(tool.input, schema, text)
    if matcher in ("max", "absent") or (is_list and matcher in ("one_of", "command")):
        return parse_json(text)
    if matcher == "one_of":
        return [parse_text(tool.input, schema, part.strip()) for part in text.split(",")]
    return shlex.split(text) if matcher == "command" else text.strip()


def _checked(key: str, matchers: JsonObject) -> Condition:
    try:
        return Condition.model_validate(matchers)
    except ValidationError as error:
        details = error.errors()[0]
        reason = details["msg"].removeprefix("Value error, ").replace("Input should", "should")
        raise ArgumentError(f"{'.'.join([key, *map(str, details['loc'][:1])])}: {reason}.") from error
