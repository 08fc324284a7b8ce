"""From a tool's whole result to the value that a snippet gets."""

import json

from meshtui.catalog.arguments import finite_number
from meshtui.catalog.shapes import is_larger_than
from meshtui.catalog.tool import Tool
from meshtui.events import Event
from meshtui.servers.errors import RejectedAnswerError
from meshtui.servers.media import Media, media_in
from meshtui.servers.protocol.violations import result_violations
from meshtui.values import Json, JsonObject, as_list, as_object, as_text, compact, without_surrogates

_MAX_COMPARED_CHARACTERS = 20_000
_MAX_COMPARED_PARTS = 1_000


class ResultSeen(Event, frozen=True):
    """A call succeeded, and holds no secret. Emitted on the call's path, so a listener must only queue it."""

    tool: Tool
    result: JsonObject
    value: Json


def result_value(tool: Tool, result: JsonObject) -> Json:
    """For a result that reports no error. Raises RejectedAnswerError where its content cannot be read at all."""
    structured = result.get("structuredContent")
    if structured is not None:
        if tool.wrapped_result is None or not isinstance(structured, dict) or "result" not in structured:
            return structured
        inner = structured["result"]
        return _parse(inner) if isinstance(inner, str) else inner
    blocks = result.get("content")
    if blocks is None or blocks == []:
        return None
    if any(as_object(block).get("type") != "text" for block in as_list(blocks)):
        return blocks
    if not isinstance(blocks, list) or not all(isinstance(block.get("text"), str) for block in blocks):
        raise RejectedAnswerError(result_violations({"content": blocks}, "tools/call"), result, tool=tool.name)
    values = [_parse(block["text"]) for block in blocks]
    if len(values) == 1:
        return values[0]
    # The Python SDK sends a list without a schema as one text block for each item.
    return "\n".join(values) if all(isinstance(value, str) for value in values) else values


def media_beside(result: JsonObject) -> list[Media]:
    """The images, audio and blobs that the value lacks, because `structuredContent` took their place."""
    structured = result.get("structuredContent")
    media = [] if structured is None else media_in(result.get("content"))
    if media:
        held = {item.encoded for item in media_in(structured)}
        media = [item for item in media if item.encoded not in held]
    return media


def text_beside(result: JsonObject) -> str:
    """The text that the value lacks for the same reason. Most servers only repeat the value there, which gives none."""
    structured = result.get("structuredContent")
    if structured is None:
        return ""
    blocks = [as_object(block) for block in as_list(result.get("content"))]
    texts = [
        as_text(block.get("text") or block.get("uri") or as_object(block.get("resource")).get("text"))
        for block in blocks
    ]
    parts = [structured, *as_object(structured).values()]
    texts = [text for text in texts if text and text not in parts]
    # Comparing large values would hold up the call, and large text beside a large value is taken for its copy.
    if not texts or is_larger_than(structured, _MAX_COMPARED_PARTS):
        return ""
    parts += [item for part in parts for item in as_list(part)]
    written = compact(structured)
    if len(written) > _MAX_COMPARED_CHARACTERS:
        return ""
    if sum(map(len, texts)) <= 10 * _MAX_COMPARED_CHARACTERS:
        texts = [text for text in texts if _parse(text) not in parts and compact(text)[1:-1] not in written]
    return "\n".join(texts)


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
