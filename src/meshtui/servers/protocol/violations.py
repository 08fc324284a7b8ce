"""What the official SDKs would reject in one frame. `make interop` holds these rules to the TypeScript SDK's own."""

import re
import string
from typing import Literal

from meshtui.servers.protocol.json_rules import (
    BOOLEAN,
    MAX_FLAWS,
    NUMBER,
    OBJECT,
    TEXT,
    Flaws,
    Rule,
    array_of,
    by_field,
    fields,
    map_of,
    must_be,
    of_type,
    one_of,
    where,
    whole,
)
from meshtui.servers.protocol.schemas import pointer_target, subschemas
from meshtui.values import Json, JsonObject, as_object, as_text

JUNK = "A line of its output is not JSON-RPC. A server should log to stderr, not stdout."

_BASE64_DIGITS = (string.ascii_letters + string.digits + "+/").encode()
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)")
_TYPE = one_of("object", "array", "string", "number", "integer", "boolean", "null")
_REFUSALS_WITHOUT_ID = (-32700, -32600, -32000, -32001)
"""The SDKs' own servers give these a null id when they refuse a frame that they could not read."""


def _is_base64(text: str) -> bool:
    """As JavaScript's `atob` sees it: blanks are skipped, and padding is whole or absent."""
    data = text.encode(errors="replace").translate(None, b" \t\n\f\r")
    padding = data.translate(None, _BASE64_DIGITS)
    if not padding:
        return len(data) % 4 != 1
    return padding in (b"=", b"==") and data.endswith(padding) and len(data) % 4 == 0


def _id(value: Json) -> Flaws:
    return () if isinstance(value, str) or not _INTEGER(value) else must_be("a string or an integer", value)


def _resource_contents(value: Json) -> Flaws:
    if isinstance(value, dict) and "text" not in value and "blob" not in value:
        return [("", "must have text or blob")]
    is_blob = "blob" in as_object(value) and not isinstance(value.get("text"), str)
    return (_BLOB_CONTENTS if is_blob else _TEXT_CONTENTS)(value)


def _sampling_content(value: Json) -> Flaws:
    return (array_of(_SAMPLING_BLOCK) if isinstance(value, list) else _SAMPLING_BLOCK)(value)


def _elicitation(value: Json) -> Flaws:
    return (_URL_ELICITATION if as_object(value).get("mode") == "url" else _FORM_ELICITATION)(value)


def _elicited(value: Json) -> Flaws:
    return (
        ()
        if value is None
        else map_of(of_type("a string, number, boolean or array", str, int, float, bool, list))(value)
    )


def _compiler_flaws(root: Json) -> Flaws:
    """The TypeScript client compiles each `outputSchema` as it lists the tools, and one failure loses the list."""
    parts = list(subschemas(root))
    has_anchors = any("$id" in part or "$anchor" in part for place, part in parts if place)
    found: list[tuple[str, str]] = []
    for place, part in parts:
        kinds, reference = part.get("type", []), part.get("$ref")
        for kind in kinds if isinstance(kinds, list) else [kinds]:
            found += [(f"{whole(place)}.type", text) for _, text in _TYPE(kind)]
        if not isinstance(part.get("required", []), list):
            found += [(f"{whole(place)}.required", text) for _, text in must_be("an array", part["required"])]
        if isinstance(reference, str) and not has_anchors and "json-schema.org/draft-07" not in reference:
            local = reference.removeprefix(as_text(root.get("$id"))) or "#"
            if pointer_target(root, local) is None:
                found.append((f"{whole(place)}.$ref", "must point at a part of this schema"))
    return found


def _tool(output_schema: Rule) -> Rule:
    return fields(
        {"name": TEXT, "inputSchema": _OBJECT_SCHEMA},
        **_DESCRIBED,
        outputSchema=lambda schema: output_schema(schema) or _compiler_flaws(schema),
        annotations=fields(
            title=TEXT, readOnlyHint=BOOLEAN, destructiveHint=BOOLEAN, idempotentHint=BOOLEAN, openWorldHint=BOOLEAN
        ),
        execution=fields(taskSupport=one_of("required", "optional", "forbidden")),
    )


_INTEGER = where(NUMBER, lambda number: number % 1 == 0, "an integer")
_BASE64 = where(TEXT, _is_base64, "plain base64, with no data: prefix")
_ROLE = one_of("user", "assistant")
_LEVEL = one_of("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
_ICONS = array_of(fields({"src": TEXT}, mimeType=TEXT, sizes=array_of(TEXT), theme=one_of("light", "dark")))
_DESCRIBED = {"title": TEXT, "description": TEXT, "icons": _ICONS, "_meta": OBJECT}
_ANNOTATIONS = fields(
    audience=array_of(_ROLE),
    priority=where(NUMBER, lambda number: 0 <= number <= 1, "between 0 and 1"),
    lastModified=where(TEXT, _TIME.fullmatch, "an ISO 8601 time with a zone"),
)
_IMPLEMENTATION = fields({"name": TEXT, "version": TEXT}, title=TEXT, description=TEXT, icons=_ICONS, websiteUrl=TEXT)

_TEXT_CONTENTS = fields({"uri": TEXT, "text": TEXT}, mimeType=TEXT, _meta=OBJECT)
_BLOB_CONTENTS = fields({"uri": TEXT, "blob": _BASE64}, mimeType=TEXT, _meta=OBJECT)
_RESOURCE = fields({"name": TEXT, "uri": TEXT}, **_DESCRIBED, mimeType=TEXT, size=NUMBER, annotations=_ANNOTATIONS)
_TEMPLATE = fields({"name": TEXT, "uriTemplate": TEXT}, **_DESCRIBED, mimeType=TEXT, annotations=_ANNOTATIONS)
_PROMPT = fields(
    {"name": TEXT}, **_DESCRIBED, arguments=array_of(fields({"name": TEXT}, description=TEXT, required=BOOLEAN))
)
_MEDIA = fields({"data": _BASE64, "mimeType": TEXT}, annotations=_ANNOTATIONS, _meta=OBJECT)
_PLAIN_BLOCKS = {
    "text": fields({"text": TEXT}, annotations=_ANNOTATIONS, _meta=OBJECT),
    "image": _MEDIA,
    "audio": _MEDIA,
}
_EMBEDDED = fields({"resource": _resource_contents}, annotations=_ANNOTATIONS, _meta=OBJECT)
_BLOCK = by_field("type", {**_PLAIN_BLOCKS, "resource_link": _RESOURCE, "resource": _EMBEDDED})
_SAMPLING_BLOCK = by_field(
    "type",
    {
        **_PLAIN_BLOCKS,
        "tool_use": fields({"name": TEXT, "id": TEXT, "input": OBJECT}),
        "tool_result": fields({"toolUseId": TEXT}, content=array_of(_BLOCK)),
    },
)
_OBJECT_SCHEMA = fields(
    {"type": one_of("object")}, properties=map_of(of_type("an object", dict, list)), required=array_of(TEXT)
)
_FORM_FIELD = fields({"type": one_of("string", "number", "integer", "boolean", "array")}, title=TEXT, description=TEXT)
_FORM = fields({"type": one_of("object"), "properties": map_of(_FORM_FIELD)}, required=array_of(TEXT))
_FORM_ELICITATION = fields({"message": TEXT, "requestedSchema": _FORM}, mode=one_of("form"))
_URL_ELICITATION = fields({"message": TEXT, "url": TEXT}, elicitationId=TEXT)
_SERVER_CAPABILITIES = fields(
    experimental=map_of(OBJECT),
    extensions=map_of(OBJECT),
    logging=OBJECT,
    completions=OBJECT,
    tasks=OBJECT,
    prompts=fields(listChanged=BOOLEAN),
    resources=fields(listChanged=BOOLEAN, subscribe=BOOLEAN),
    tools=fields(listChanged=BOOLEAN),
)
_CLIENT_CAPABILITIES = fields(
    experimental=map_of(OBJECT), sampling=OBJECT, elicitation=OBJECT, roots=fields(listChanged=BOOLEAN)
)

_ROOT = fields({"uri": where(TEXT, lambda uri: uri.startswith("file://"), "a file:// URI")}, name=TEXT)
_PAGE = fields(cursor=TEXT)
_URI = fields({"uri": TEXT})
_PARAMS_OF_BOTH = {
    "notifications/progress": fields({"progressToken": _id, "progress": NUMBER}, total=NUMBER, message=TEXT),
    "notifications/cancelled": fields(requestId=_id, reason=TEXT),
}
_PARAMS = {
    "client": {
        **_PARAMS_OF_BOTH,
        "initialize": fields(
            {"protocolVersion": TEXT, "capabilities": _CLIENT_CAPABILITIES, "clientInfo": _IMPLEMENTATION}
        ),
        "tools/list": _PAGE,
        "prompts/list": _PAGE,
        "resources/list": _PAGE,
        "resources/templates/list": _PAGE,
        "tools/call": fields({"name": TEXT}, arguments=OBJECT),
        "prompts/get": fields({"name": TEXT}, arguments=map_of(TEXT)),
        "resources/read": _URI,
        "resources/subscribe": _URI,
        "resources/unsubscribe": _URI,
        "logging/setLevel": fields({"level": _LEVEL}),
        "completion/complete": fields(
            {
                "ref": by_field("type", {"ref/prompt": fields({"name": TEXT}), "ref/resource": _URI}),
                "argument": fields({"name": TEXT, "value": TEXT}),
            },
            context=fields(arguments=map_of(TEXT)),
        ),
    },
    "server": {
        **_PARAMS_OF_BOTH,
        "notifications/message": fields({"level": _LEVEL, "data": lambda value: ()}, logger=TEXT),
        "notifications/resources/updated": _URI,
        "elicitation/create": _elicitation,
        "sampling/createMessage": fields(
            {"messages": array_of(fields({"role": _ROLE, "content": _sampling_content})), "maxTokens": _INTEGER},
            systemPrompt=TEXT,
            temperature=NUMBER,
            stopSequences=array_of(TEXT),
            includeContext=one_of("none", "thisServer", "allServers"),
        ),
    },
}

_RESULTS = {
    "initialize": fields(
        {"protocolVersion": TEXT, "capabilities": _SERVER_CAPABILITIES, "serverInfo": _IMPLEMENTATION},
        instructions=TEXT,
    ),
    "server/discover": fields({"supportedVersions": array_of(TEXT), "capabilities": _SERVER_CAPABILITIES}),
    "tools/list": fields({"tools": array_of(_tool(_OBJECT_SCHEMA))}, nextCursor=TEXT),
    "prompts/list": fields({"prompts": array_of(_PROMPT)}, nextCursor=TEXT),
    "resources/list": fields({"resources": array_of(_RESOURCE)}, nextCursor=TEXT),
    "resources/templates/list": fields({"resourceTemplates": array_of(_TEMPLATE)}, nextCursor=TEXT),
    "tools/call": fields({"content": array_of(_BLOCK)}, structuredContent=OBJECT, isError=BOOLEAN),
    "prompts/get": fields({"messages": array_of(fields({"role": _ROLE, "content": _BLOCK}))}, description=TEXT),
    "resources/read": fields({"contents": array_of(_resource_contents)}),
    "completion/complete": fields(
        {
            "completion": fields(
                {"values": where(array_of(TEXT), lambda values: len(values) <= 100, "at most 100 values")},
                total=_INTEGER,
                hasMore=BOOLEAN,
            )
        }
    ),
    "roots/list": fields({"roots": array_of(_ROOT)}),
    "elicitation/create": fields({"action": one_of("accept", "decline", "cancel")}, content=_elicited),
    "sampling/createMessage": fields({"model": TEXT, "role": _ROLE, "content": _sampling_content}, stopReason=TEXT),
}
# Revision 2026-07-28, whose results have a `resultType`, lets a structured result be any JSON value.
_MODERN_RESULTS = _RESULTS | {
    "tools/list": fields({"tools": array_of(_tool(OBJECT))}, nextCursor=TEXT),
    "tools/call": fields({"content": array_of(_BLOCK)}, isError=BOOLEAN),
}

_VERSION = one_of("2.0")
_WITH_META = fields(_meta=fields(progressToken=_id))
_ERROR = fields({"code": _INTEGER, "message": TEXT})
_ENVELOPES = {
    "request": (fields({"jsonrpc": _VERSION, "method": TEXT}, id=_id, params=_WITH_META), {"method", "params"}),
    "result": (fields({"jsonrpc": _VERSION, "id": _id, "result": _WITH_META}), {"result"}),
    "error": (fields({"jsonrpc": _VERSION, "error": _ERROR}, id=_id), {"error"}),
}


def violations(message: Json, *, sender: Literal["client", "server"], method: str | None = None) -> list[str]:
    """One sentence for each place where a frame breaks a rule, up to ten. `method` is that of a response's request.

    What takes more than the frame to judge, such as a result against its tool's `outputSchema`, is not looked at.
    """
    if not isinstance(message, dict):
        return [f"The frame {text}." for _, text in must_be("one JSON object", message)]
    kind = "request" if "method" in message else "error" if _is_error(message) else "result"
    if kind == "error" and message.get("id", 0) is None and _is_refusal_without_id(message):
        message = message | {"id": 0}
    envelope, own_keys = _ENVELOPES[kind]
    flaws = [*envelope(message), *_body_flaws(message, sender, method)]
    for key in message:
        if key not in own_keys and key not in ("jsonrpc", "id") and len(flaws) < MAX_FLAWS:
            flaws.append((f".{whole(key)}", f"is not allowed beside {'method' if kind == 'request' else kind}"))
    return [f"{place[1:]} {text}." for place, text in dict.fromkeys(flaws[:MAX_FLAWS])] if flaws else []


def result_violations(result: JsonObject, method: str) -> list[str]:
    """The same for a server's result that has no frame around it."""
    return violations({"jsonrpc": "2.0", "id": 0, "result": result}, sender="server", method=method)


def _is_error(message: JsonObject) -> bool:
    return "error" in message and (message["error"] is not None or "result" not in message)


def _is_refusal_without_id(message: JsonObject) -> bool:
    return as_object(message["error"]).get("code") in _REFUSALS_WITHOUT_ID


def _body_flaws(message: JsonObject, sender: str, method: str | None) -> Flaws:
    if isinstance(message.get("method"), str):
        key, body, rule = "params", message.get("params", {}), _PARAMS[sender].get(message["method"])
    else:
        key, body = "result", message.get("result")
        if not isinstance(body, dict) or body.get("resultType", "complete") != "complete" or "task" in body:
            # A request for input, or a task, stands in for the result, which comes later.
            return ()
        if method == "tasks/result" and sender == "server":
            # Tool calls are all that a server runs as tasks.
            method = "tools/call"
        rule = (_MODERN_RESULTS if "resultType" in body else _RESULTS).get(method or "")
    return [(f".{key}{place}", text) for place, text in rule(body)] if rule else ()
