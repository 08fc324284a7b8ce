"""A stdio server without the SDK, so that it starts at once and can misbehave. Its one argument is JSON options.

Options: `tools` (a list to serve in place of the usual ones), `journal` (a file that gets a line for each write),
`banner` (stdout lines before the protocol), `delay` (seconds before it reads), `probe` ("silent" or "die"),
`tools_file` (JSON that is read again for each list).
"""

import json
import os
import sys
import threading
import time

OPTIONS = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {}
PRINTING = threading.Lock()


def tool(name, /, *, read, **properties):
    schema = {"type": "object", "properties": {key: {"type": kind} for key, kind in properties.items()}}
    return {
        "name": name,
        "description": f"The {name} tool.",
        "inputSchema": schema,
        "annotations": {"readOnlyHint": read},
    }


TOOLS = OPTIONS.get("tools") or [
    tool("echo", read=True),
    tool("reply", read=True, result="object"),
    tool("slow", read=True, seconds="number"),
    tool("env", read=True, name="string"),
    tool("fail", read=True, message="string"),
    tool("crash", read=False),
    tool("bump", read=False, n="integer", tag="string", seconds="number"),
]


def listed_tools():
    if "tools_file" not in OPTIONS:
        return TOOLS
    with open(OPTIONS["tools_file"]) as file:
        return json.load(file)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def call(name, arguments):
    if name in ("bump", "crash") and "journal" in OPTIONS:
        with open(OPTIONS["journal"], "a") as journal:
            journal.write(json.dumps(arguments) + "\n")
    time.sleep(arguments.get("seconds", 0) if name in ("slow", "bump") else 0)
    if name == "crash":
        print("it went wrong", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "reply":
        return arguments["result"]
    if name == "env":
        return text(os.environ.get(arguments["name"], ""))
    if name == "fail":
        return text(arguments.get("message", "failed")) | {"isError": True}
    return text(arguments)


def answer(request):
    method, params = request["method"], request.get("params", {})
    if method == "initialize":
        info = {"name": "scripted", "version": "1"}
        reply = {
            "result": {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
        }
    elif method == "tools/list":
        reply = {"result": {"tools": listed_tools()}}
    elif method == "tools/call":
        reply = {"result": call(params["name"], params.get("arguments", {}))}
    elif method == "server/discover" and "probe" in OPTIONS:
        return os._exit(1) if OPTIONS["probe"] == "die" else None
    else:
        reply = {"error": {"code": -32601, "message": "Method not found"}}
    with PRINTING:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
    return None


for line in OPTIONS.get("banner", ()):
    print(line, flush=True)
time.sleep(OPTIONS.get("delay", 0))
for line in sys.stdin:
    if "id" in (message := json.loads(line)) and "method" in message:
        threading.Thread(target=answer, args=(message,), daemon=True).start()
