"""Servers that each break one rule, with words that meshtui's complaint must hold, and odd ones that break none."""

import json
import sys

from tests.mocks.verbatim import FINE, INFO, TOOL, answer
from tests.support import MOCKS


def verbatim(script, **settings):
    return {"command": [sys.executable, "-S", str(MOCKS / "verbatim.py"), json.dumps(script)], **settings}


def calling(*lines):
    return {"tools/call": list(lines)}


def result(value):
    return calling(answer(value))


def block(**fields):
    return result({"content": [fields]})


def listing(**fields):
    """A second tool has these fields, so the one that is called is sound."""
    return {"tools/list": [answer({"tools": [TOOL, TOOL | {"name": "other"} | fields]})]}


def declaring(schema, structured):
    output = {"type": "object", "properties": {"a": schema}, "required": ["a"]}
    given = {} if structured is None else {"structuredContent": structured}
    return {"tools/list": [answer({"tools": [TOOL | {"outputSchema": output}]})]} | result(FINE | given)


def output_schema(part):
    return listing(outputSchema={"type": "object", "properties": {"a": part}})


def notification(method, **params):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params})


BROKEN = {
    "text is an object": (block(type="text", text={"a": 1}), "content[0].text must be a string"),
    "text is missing": (block(type="text"), "content[0].text is missing"),
    "unknown block": (block(type="json", json={}), 'not "json"'),
    "image without a type": (block(type="image", data="AAAA"), "mimeType is missing"),
    "image as a data URL": (block(type="image", mimeType="image/png", data="data:image/png;base64,AAAA"), "base64"),
    "link without a name": (block(type="resource_link", uri="file:///a"), "name is missing"),
    "empty resource": (block(type="resource", resource={"uri": "file:///a"}), "must have text or blob"),
    "priority out of range": (block(type="text", text="a", annotations={"priority": 2}), "between 0 and 1"),
    "null annotations": (block(type="text", text="a", annotations=None), "annotations must be an object"),
    "content is text": (result({"content": "fine"}), "content must be an array"),
    "bare string in content": (result({"content": ["fine"]}), "content[0] must be an object"),
    "isError is text": (result(FINE | {"isError": "false"}), "isError must be a boolean"),
    "structured list": (result(FINE | {"structuredContent": [1]}), "structuredContent must be an object"),
    "structured null": (result(FINE | {"structuredContent": None}), "structuredContent must be an object"),
    "wrong result type": (declaring({"type": "integer"}, {"a": "1"}), "outputSchema"),
    "no structured result": (declaring({}, None), "no structuredContent"),
    "time without a zone": (declaring({"format": "date-time"}, {"a": "2026-01-02T03:04:05"}), "date-time"),
    "relative uri": (declaring({"format": "uri"}, {"a": "/a/b"}), "format"),
    "no version": (calling(answer(FINE).replace('"jsonrpc": "2.0", ', "")), "jsonrpc is missing"),
    "old version": (calling(answer(FINE).replace("2.0", "1.0")), 'jsonrpc must be "2.0"'),
    "null error": (calling(answer(FINE)[:-1] + ', "error": null}'), "error is not allowed beside result"),
    "extra key": (calling(answer(FINE)[:-1] + ', "took": 3}'), "took is not allowed"),
    "batch": (calling(f"[{answer(FINE)}]"), "not a batch"),
    "NaN": (result(FINE | {"structuredContent": {"a": float("nan")}}), "NaN"),
    "byte order mark": (calling("\ufeff" + answer(FINE)), "byte order mark"),
    "glued junk": (calling("working..." + answer(FINE)), "stdout"),
    "no server version": ({"initialize": [answer(INFO | {"serverInfo": {"name": "it"}})]}, "version is missing"),
    "capability is true": ({"initialize": [answer(INFO | {"capabilities": {"tools": True}})]}, "tools must be"),
    "null cursor": ({"tools/list": [answer({"tools": [TOOL], "nextCursor": None})]}, "nextCursor must be a string"),
    "untyped input": (listing(inputSchema={}), "[1: other].inputSchema.type is missing"),
    "null description": (listing(description=None), "description must be a string"),
    "true as a property": (listing(inputSchema={"type": "object", "properties": {"a": True}}), "properties.a"),
    "hint is text": (listing(annotations={"readOnlyHint": "yes"}), "readOnlyHint must be a boolean"),
    "list as output": (listing(outputSchema={"type": "array"}), 'outputSchema.type must be "object"'),
    "dangling output": (output_schema({"$ref": "#/$defs/Gone"}), "must point at a part"),
    "misspelt output type": (output_schema({"type": "int"}), 'not "int"'),
}
"""The TypeScript client fails on each of these."""

NOISY = {
    "banner": ({"start": ["Starting up"]}, "stdout"),
    "print in a call": (calling("got here", answer(FINE)), "stdout"),
    "unknown log level": (calling(notification("notifications/message", level="warn", data=1), answer(FINE)), "warn"),
}
"""It reports an error for each of these, and goes on."""

SOUND = {
    "plain": {},
    "id as text": calling(answer(FINE).replace("$ID", '"$ID"')),
    "unknown fields": result({"content": [{"type": "text", "text": "a", "extra": 1}], "extra": None}),
    "wrapped base64": block(type="image", mimeType="image/png", data="AAAA\nAAA"),
    "time with a zone": declaring({"format": "date-time"}, {"a": "2026-01-02 03:04:05.6+01:00"}),
    "unknown format": declaring({"format": "colour"}, {"a": "red"}),
    "property named type": output_schema({"properties": {"type": {"default": {"type": "odd", "$ref": "#/x"}}}}),
    "recursive output": output_schema({"$ref": "#"}),
    "odd refusal of the probe": {"server/discover": ['{"id": $ID, "error": "what?"}']},
}
