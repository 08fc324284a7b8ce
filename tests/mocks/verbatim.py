"""A stdio server that answers with exactly the lines that it is given, as JSON in its one argument.

Each key is a method, or `start`. In a line, `$ID` stands for the request's id, a leading `!` sends the rest to stderr,
and `~2` waits two seconds. Whatever is not given is answered correctly, with one tool named `it`.
"""

import json
import sys
import time


def answer(result):
    return f'{{"jsonrpc": "2.0", "id": $ID, "result": {json.dumps(result)}}}'


INFO = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "it", "version": "1"}}
TOOL = {"name": "it", "description": "It.", "inputSchema": {"type": "object"}}
FINE = {"content": [{"type": "text", "text": "fine"}]}
UNKNOWN = '{"jsonrpc": "2.0", "id": $ID, "error": {"code": -32601, "message": "Method not found"}}'


def play(lines, request_id):
    for line in lines:
        if line.startswith("~"):
            time.sleep(float(line[1:]))
        else:
            stream = sys.stderr if line.startswith("!") else sys.stdout
            print(line.removeprefix("!").replace("$ID", json.dumps(request_id)), file=stream, flush=True)


if __name__ == "__main__":
    script = {"initialize": [answer(INFO)], "tools/list": [answer({"tools": [TOOL]})], "tools/call": [answer(FINE)]}
    script |= json.loads(sys.argv[1])
    play(script.get("start", ()), None)
    for request in map(json.loads, sys.stdin):
        play(script.get(request.get("method"), [UNKNOWN] if "id" in request else ()), request.get("id"))
