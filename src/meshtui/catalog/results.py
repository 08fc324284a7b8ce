"""From a tool's whole result to the value that a snippet gets."""

import json
from dataclasses import dataclass

from meshtui.catalog.arguments import finite_number
from meshtui.catalog.tool import Tool
from meshtui.events import Event
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, compact, without_surrogates


@dataclass(frozen=True)
class ResultSeen(Event):
    """A call succeeded, and holds no secret. Emitted on the call's path, so a listener must only queue it."""

    tool: Tool
    result: JsonObject
    value: Json


def result_value(tool: Tool, result: JsonObject) -> Json:
    """For a result that reports no error."""
    structured = result.get("structuredContent")
    if structured is not None:
        if tool.wrapped_result is None or not isinstance(structured, dict) or "result" not in structured:
            return structured
        inner = structured["result"]
        return _parse(inner) if isinstance(inner, str) else inner
    blocks = as_list(result.get("content"))
    if not blocks:
        return None
    if any(as_object(block).get("type") != "text" for block in blocks):
        return blocks
    values = [_parse(as_text(block.get("text"))) for block in blocks]
    if len(values) == 1:
        return values[0]
    # The Python SDK sends a list without a schema as one text block for each item.
    return "\n".join(values) if all(isinstance(value, str) for value in values) else values


def result_text(result: JsonObject) -> str:
    """The text blocks of a result."""
    return "\n".join(filter(None, (as_text(as_object(block).get("text")) for block in as_list(result.get("content")))))


def error_detail(result: JsonObject) -> str:
    text, structured = result_text(result), result.get("structuredContent")
    if structured is not None and _parse(text) != structured:
        text = f"{text} {compact(structured)}".strip()
    return text or "the tool reported an error, with no detail."


def _parse(text: str) -> Json:
    if text[:200].lstrip()[:1] not in ("{", "["):
        return text
    try:
        return without_surrogates(json.loads(text, parse_float=finite_number, parse_constant=finite_number), text)
    except (ValueError, RecursionError):
        return text
