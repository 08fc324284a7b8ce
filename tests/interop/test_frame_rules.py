"""Sound frames are changed in one place at a time, and meshtui must judge each as the TypeScript SDK's schemas do."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from meshtui.servers.protocol.violations import violations

pytestmark = pytest.mark.interop

JUDGE = Path(__file__).with_name("typescript_judge.cjs")
PACKAGES = Path(__file__).parents[2] / ".tools" / "node_modules"
OTHERS = (None, True, 7, 0.5, "odd!", [], {})

NAMED = {"name": "a", "title": "A", "description": "d", "icons": [{"src": "a://b", "sizes": ["any"], "theme": "dark"}]}
MARKED = {"annotations": {"audience": ["user"], "priority": 1, "lastModified": "2026-01-02T03:04:05Z"}, "_meta": {}}
TEXT = {"type": "text", "text": "t"}
CONTENTS = [{"uri": "a://b", "mimeType": "m", "text": "t"}, {"uri": "a://b", "blob": "AA=="}]
BLOCKS = [
    TEXT | MARKED,
    {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    {"type": "resource_link", "uri": "a://b", "size": 1, **NAMED},
    *({"type": "resource", "resource": item} for item in CONTENTS),
]
SCHEMA = {"type": "object", "properties": {"a": {}}, "required": ["a"]}
TOOL = {**NAMED, "inputSchema": SCHEMA, "outputSchema": SCHEMA, "annotations": {"title": "t", "readOnlyHint": True}}
INFO = {**NAMED, "version": "1"}
OFFERS = {"tools": {"listChanged": True}, "resources": {"subscribe": True}, "logging": {}, "experimental": {"a": {}}}
FORM = {"type": "object", "properties": {"a": {"type": "string", "title": "t"}}, "required": ["a"]}

RESULTS = {
    "Initialize": ("initialize", {"protocolVersion": "v", "capabilities": OFFERS, "serverInfo": INFO}),
    "ListTools": ("tools/list", {"tools": [TOOL | {"execution": {"taskSupport": "optional"}}], "nextCursor": "c"}),
    "CallTool": ("tools/call", {"content": BLOCKS, "structuredContent": {}, "isError": False, "_meta": {}}),
    "ListResources": ("resources/list", {"resources": [{**NAMED, **MARKED, "uri": "a://b"}]}),
    "ListResourceTemplates": ("resources/templates/list", {"resourceTemplates": [{**NAMED, "uriTemplate": "t"}]}),
    "ReadResource": ("resources/read", {"contents": CONTENTS}),
    "ListPrompts": ("prompts/list", {"prompts": [{**NAMED, "arguments": [{"name": "a", "required": True}]}]}),
    "GetPrompt": ("prompts/get", {"description": "d", "messages": [{"role": "user", "content": TEXT}]}),
    "Complete": ("completion/complete", {"completion": {"values": ["a"], "total": 1, "hasMore": False}}),
    "ListRoots": ("roots/list", {"roots": [{"uri": "file:///a", "name": "a"}]}),
    "Elicit": ("elicitation/create", {"action": "accept", "content": {"a": "b"}}),
    "CreateMessage": ("sampling/createMessage", {"model": "m", "role": "assistant", "content": TEXT}),
}
MESSAGES = {
    "InitializeRequest": ("client", "initialize", {"protocolVersion": "v", "capabilities": {}, "clientInfo": INFO}),
    "CallToolRequest": ("client", "tools/call", {"name": "a", "arguments": {}, "_meta": {"progressToken": 1}}),
    "GetPromptRequest": ("client", "prompts/get", {"name": "a", "arguments": {"a": "b"}}),
    "SetLevelRequest": ("client", "logging/setLevel", {"level": "info"}),
    "CancelledNotification": ("client", "notifications/cancelled", {"requestId": 1, "reason": "r"}),
    "ProgressNotification": ("server", "notifications/progress", {"progressToken": 1, "progress": 1, "total": 2}),
    "ElicitRequest": ("server", "elicitation/create", {"message": "m", "requestedSchema": FORM}),
}


def variants(value):
    yield from OTHERS
    if isinstance(value, dict):
        for key, item in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: changed} for changed in variants(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from ([*value[:index], changed, *value[index + 1 :]] for changed in variants(item))


def only_python_rejects(method, result):
    """A result with no content, and an array where a capability is due."""
    if method == "initialize":
        return any(text in json.dumps(result) for text in ('"logging": []', '"a": []'))
    return method == "tools/call" and isinstance(result, dict) and "content" not in result


def cases():
    for name, (method, result) in RESULTS.items():
        for changed in (result, *variants(result)):
            if not only_python_rejects(method, changed):
                yield (
                    f"{name}Result" + "WithTools" * (name == "CreateMessage"),
                    {"jsonrpc": "2.0", "id": 1, "result": changed},
                    "server",
                    method,
                )
    for name, (sender, method, params) in MESSAGES.items():
        for changed in (params, *variants(params)):
            yield name, {"jsonrpc": "2.0", "method": method, "params": changed}, sender, None


def test_every_variant_is_judged_alike():
    judged = list(cases())
    given = json.dumps([case[:2] for case in judged])
    environment = {**os.environ, "NODE_PATH": str(PACKAGES)}
    taken = json.loads(subprocess.check_output(["node", JUDGE], input=given, text=True, env=environment))
    differing = [
        (name, found, frame)
        for (name, frame, sender, method), is_taken in zip(judged, taken, strict=True)
        if is_taken == bool(found := violations(frame, sender=sender, method=method))
    ]
    assert (differing, set(taken)) == ([], {True, False})
