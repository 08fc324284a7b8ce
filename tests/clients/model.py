"""A scripted model on loopback, which speaks as much of the Responses API as Codex needs."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def offered(request):
    """The functions in a request, each with its namespace."""
    found = []
    for tool in request.get("tools", []):
        found += [(tool["name"], inner["name"]) for inner in tool.get("tools", [])] or [(None, tool.get("name", ""))]
    return found


def _call(request, number, tool, arguments):
    namespace, name = next(each for each in offered(request) if each[1].replace("-", "_").endswith(tool))
    call = {"type": "function_call", "call_id": f"call_{number}", "name": name, "arguments": json.dumps(arguments)}
    return call | ({"namespace": namespace} if namespace else {})


def _results(request):
    outputs = [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]
    return [each if isinstance(each, str) else "".join(part.get("text", "") for part in each) for each in outputs]


@contextmanager
def scripted_model(turn):
    """`turn` gets the results so far, and gives a tool with its arguments, or the final text. Gives the server."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            server.requests.append(request)
            results = _results(request)
            if isinstance(step := turn(results), str):
                item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step}]}
            else:
                item = _call(request, len(results), *step)
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for kind, fields in (
                ("response.created", {"response": {"id": "response"}}),
                ("response.output_item.done", {"item": item}),
                ("response.completed", {"response": {"id": "response"}}),
            ):
                self.wfile.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
