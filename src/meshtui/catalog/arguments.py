"""From what a snippet, a form or a command line gives to the arguments on the wire."""

import json
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal, InvalidOperation

from meshtui.catalog.names import snake_case
from meshtui.catalog.schema import Schema, choices, kind_of
from meshtui.catalog.tool import Tool
from meshtui.errors import ArgumentError
from meshtui.text import did_you_mean, one_line
from meshtui.values import Json, JsonObject, as_object, compact, without_surrogates

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def wire_key(tool: Tool, keyword: str) -> str:
    """The key on the wire for a keyword argument.

    Raises:
        ArgumentError: The tool has no such parameter.
    """
    if keyword in tool.parameters:
        return tool.parameters[keyword].key
    if tool.takes_other_keys or any(item.key == keyword for item in tool.parameters.values()):
        return keyword
    alike = [item.key for item in tool.parameters.values() if snake_case(item.key) == snake_case(keyword)]
    if len(alike) == 1:
        return alike[0]
    known = f" It takes: {one_line(', '.join(tool.parameters), 300)}." if tool.parameters else " It takes none."
    raise ArgumentError(f"{tool.name}() has no parameter {keyword}.{did_you_mean(keyword, tool.parameters) or known}")


def bind(tool: Tool, positional: Sequence[Json], keywords: JsonObject) -> JsonObject:
    """What is sent for a call: the arguments that were given, and the defaults that the server requires."""
    return tool.defaults.fill(given_arguments(tool, positional, keywords))


def given_arguments(tool: Tool, positional: Sequence[Json], keywords: JsonObject) -> JsonObject:
    """The arguments of a call with keywords, or with one dict, whose keys may be the wire's own."""
    if len(positional) > 1 or (positional and not isinstance(positional[0], dict)):
        example = ", ".join(f"{name}=..." for name in list(tool.parameters)[:3])
        raise ArgumentError(f"{tool.name}() takes keyword arguments or one dict, as in {tool.name}({example}).")
    pairs = [(wire_key(tool, keyword), value) for keyword, value in keywords.items()]
    if positional:
        declared = {item.key for item in tool.parameters.values()}
        aliases = {name: item.key for name, item in tool.parameters.items() if name not in declared}
        pairs = [(aliases.get(key, key), value) for key, value in positional[0].items()] + pairs
    return _once_each(tool, pairs)


def parse_pairs(tool: Tool, pairs: Iterable[str], *, unchecked: bool = False) -> JsonObject:
    """Arguments from `KEY=VALUE` words. The schema decides each value's type.

    With `unchecked`, a key or a value that the schema refuses is taken as it stands, and read as JSON if it is JSON.
    """
    schemas = {item.key: item.schema for item in tool.parameters.values()}
    other = tool.input.flatten(tool.input.root).get("additionalProperties", True)
    parsed = []
    for pair in pairs:
        keyword, equals, text = pair.partition("=")
        if not equals:
            raise ArgumentError(f"{one_line(pair, 60)} is not KEY=VALUE.")
        try:
            key = wire_key(tool, keyword)
        except ArgumentError:
            if not unchecked:
                raise
            key = keyword
        try:
            parsed.append((key, parse_text(tool.input, schemas.get(key, other), text)))
        except ArgumentError as error:
            if not unchecked:
                raise ArgumentError(f"{tool.name}: {keyword}: {error}") from error
            parsed.append((key, _parse_untyped(text)))
    return _once_each(tool, parsed)


def parse_text(schema: Schema, node: Json, text: str) -> Json:
    """The value that typed text stands for. Text that may be a string stays one, so nothing is lost by a guess."""
    alternatives = schema.alternatives(node)
    listed = [value for flat in alternatives for value in choices(flat)]
    kinds = {kind_of(flat) for flat in alternatives if not choices(flat)}
    if text in listed or "string" in kinds:
        return text
    for value in listed:
        if compact(value) == text:
            return value
    if None in kinds or not alternatives:
        return _parse_untyped(text)
    word = text.strip()
    if "null" in kinds and word == "null":
        return None
    if "boolean" in kinds and word.lower() in _BOOLEANS:
        return _BOOLEANS[word.lower()]
    if kinds & {"integer", "number"} and (number := _parse_number(word, whole="number" not in kinds)) is not None:
        return number
    if ("array" in kinds and word.startswith("[")) or ("object" in kinds and word.startswith("{")):
        return parse_json(word)
    expected = [*map(compact, listed), *(f"a JSON {kind}" for kind in sorted(filter(None, kinds)))]
    raise ArgumentError(f"{one_line(text, 60)!r} is not {one_line(' or '.join(expected), 300)}.")


def finite_number(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"{word} is not a finite number")
    return number


def parse_json(text: str) -> Json:
    """Strict JSON: no NaN, and no number too large to be finite."""
    try:
        return without_surrogates(json.loads(text, parse_float=finite_number, parse_constant=finite_number), text)
    except RecursionError as error:
        raise ArgumentError("the JSON is nested too deeply.") from error
    except ValueError as error:
        raise ArgumentError(f"not valid JSON: {error}.") from error


def parse_object(text: str) -> JsonObject:
    """A whole set of arguments, typed as JSON."""
    value = parse_json(text)
    if not isinstance(value, dict):
        raise ArgumentError('arguments must be a JSON object, such as {"path": "a.txt"}.')
    return as_object(value)


def _parse_number(word: str, *, whole: bool) -> int | float | None:
    try:
        return int(word)
    except ValueError:
        pass
    try:
        exact = Decimal(word)
    except InvalidOperation:
        return None
    if not exact.is_finite() or not math.isfinite(float(exact)):
        return None
    if exact != exact.to_integral_value():
        return None if whole else float(exact)
    return int(exact) if whole or Decimal(repr(float(exact))) != exact else float(exact)


def _parse_untyped(text: str) -> Json:
    try:
        value = parse_json(text)
    except ArgumentError:
        return text
    # `1.10` would come back as `1.1`.
    return text if isinstance(value, float) and compact(value) != text else value


def _once_each(tool: Tool, pairs: list[tuple[str, Json]]) -> JsonObject:
    arguments = dict(pairs)
    if len(arguments) < len(pairs):
        keys = [key for key, _ in pairs]
        raise ArgumentError(f"{tool.name}() got {next(key for key in keys if keys.count(key) > 1)} twice.")
    return arguments
