"""Pages in a JSON file, which its one argument names. A page is text, a record, or {"error": ...}. Saving trims it."""

import json
import sys
from pathlib import Path

FILE = Path(sys.argv[1])
TEXT = {"type": "string"}
TOOLS = [
    {"name": "fetch_page", "inputSchema": {"properties": {"name": TEXT}}, "annotations": {"readOnlyHint": True}},
    {"name": "save_page", "inputSchema": {"properties": {"name": TEXT, "text": TEXT, "summary": TEXT}}},
]


def call(tool, arguments):
    pages = json.loads(FILE.read_text())
    if tool == "save_page":
        FILE.write_text(json.dumps(pages | {arguments["name"]: arguments["text"].strip()}))
        return {"content": []}
    page = pages[arguments["name"]]
    error = isinstance(page, dict) and page.get("error")
    text = error or (page if isinstance(page, str) else json.dumps(page))
    text = f"# Title\n\n{text}" if arguments["name"] == "titled" else text
    return {"content": [{"type": "text", "text": text}], "isError": bool(error)}


def answer(method, params):
    if method == "initialize":
        info = {"name": "pages", "version": "1"}
        return {
            "result": {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
        }
    if method == "tools/list":
        return {
            "result": {"tools": [tool | {"inputSchema": {"type": "object", **tool["inputSchema"]}} for tool in TOOLS]}
        }
    if method == "tools/call":
        return {"result": call(params["name"], params["arguments"])}
    return {"error": {"code": -32601, "message": "Method not found"}}


for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        reply = answer(message["method"], message.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
