"""A stdio server with one fault or oddity, which its first argument names. The second is a file to note starts in."""

import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import time

FAULT, STARTS = sys.argv[1:3]
WRITING = threading.Lock()
STUBBORN = "import signal, time; signal.signal(15, signal.SIG_IGN); print(flush=True); time.sleep(600)"


def write(data):
    with WRITING:
        for start in range(0, len(data), 65_521):
            sys.stdout.buffer.write(data[start : start + 65_521])
            sys.stdout.buffer.flush()


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode() + b"\n")


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def tool(name):
    return {"name": name, "inputSchema": {"type": "object"}}


def page(cursor):
    number = int(cursor or 0)
    item = {"name": f"item{number}", "uri": f"item://{number}", "inputSchema": {"type": "object"}}
    match FAULT:
        case "pages":
            return [item], str(number + 1) if number < 2 else None
        case "circular pages":
            return [item, item], str((number + 1) % 2)
        case "empty cursor":
            return [item], ""
        case "endless pages":
            return [], str(number + 1)
        case "too many":
            return [tool(f"t{index}") for index in range(50_001)], None
    return [tool("go")], None


def call(request_id, arguments, token):
    match arguments.get("do"):
        case "progress":
            for step in itertools.islice(itertools.count(), arguments.get("steps")):
                send(method="notifications/progress", params={"progressToken": token, "progress": step})
                time.sleep(0.05)
        case "silence":
            return None
        case "large":
            return send(id=request_id, result=text(arguments["unit"] * arguments["times"]))
        case "glue":
            write(b"Loading... ")
        case "null":
            return send(id=request_id, result=None)
        case "deep":
            return write(b'{"jsonrpc":"2.0","id":%d,"result":{"a":%s}}\n' % (request_id, b"[" * 9000 + b"]" * 9000))
        case "visit":
            question = {"mode": "url", "url": "https://example.com/pay", "message": "Pay", "elicitationId": "e"}
            error = {"code": -32042, "message": "Visit first", "data": {"elicitations": [question]}}
            return send(id=request_id, error=error)
        case "family":
            children = [
                subprocess.Popen([sys.executable, "-S", "-c", STUBBORN], stdout=-1, start_new_session=apart)
                for apart in (False, True)
            ]
            for child in children:
                child.stdout.readline()
            return send(id=request_id, result=text(json.dumps([os.getpid(), *(child.pid for child in children)])))
    return send(id=request_id, result=text("the answer"))


def answer(request_id, method, params):
    if method == "initialize":
        capabilities = {"tools": {}, "resources": {}, "prompts": {}, "logging": {}}
        version = "2024-11-05" if FAULT == "oldest" else params["protocolVersion"]
        info = {"name": "awkward", "version": "1"}
        send(id=request_id, result={"protocolVersion": version, "capabilities": capabilities, "serverInfo": info})
    elif method == "tools/list" and FAULT.startswith("deep"):
        levels = int(FAULT.split()[1])
        schema = '{"type":"object","properties":{"a":' * levels + "{}" + "}}" * levels
        tools = f'[{{"name":"deep","inputSchema":{schema}}},{json.dumps(tool("go"))}]'
        write(f'{{"jsonrpc":"2.0","id":{request_id},"result":{{"tools":{tools}}}}}\n'.encode())
    elif method in ("tools/list", "resources/list", "prompts/list"):
        items, cursor = page(params.get("cursor"))
        if FAULT == "restless":
            send(method="notifications/tools/list_changed")
        send(id=request_id, result={method.split("/")[0]: items, "nextCursor": cursor})
    elif method == "tools/call":
        arguments = (request_id, params["arguments"], params["_meta"]["progressToken"])
        threading.Thread(target=call, args=arguments, daemon=True).start()
    elif method == "logging/setLevel":
        print("level", params["level"], file=sys.stderr, flush=True)
        send(id=request_id, result={})
    elif FAULT == "dies on probe":
        os._exit(1)
    else:
        send(id=request_id, error={"code": -32602 if FAULT == "invalid params" else -32601, "message": "No"})


with open(STARTS, "a") as starts:
    starts.write("started\n")
if FAULT == "exits":
    print("need KEY", file=sys.stderr)
    sys.exit(3)
if FAULT == "installs":
    print("installing", file=sys.stderr, flush=True)
    time.sleep(600)
if FAULT == "noisy":
    sys.stderr.write("x" * 2_000_000)
if FAULT == "stubborn":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
for line in sys.stdin:
    if "id" in (message := json.loads(line)):
        answer(message["id"], message["method"], message["params"])
if FAULT == "stubborn":
    time.sleep(600)
