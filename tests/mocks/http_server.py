"""An MCP server of the older generation on loopback, whose HTTP answers a test can replace."""

import json
import queue
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    verb: str
    path: str
    headers: dict
    fields: dict
    """The JSON body, or else the form or the query."""

    @property
    def method(self):
        return self.fields.get("method")

    @property
    def tool(self):
        return self.fields["params"]["name"] if self.method == "tools/call" else None


@dataclass
class Reply:
    status: int
    body: object = b""
    headers: dict = field(default_factory=dict)


HANG_UP = Reply(0)


class HttpServer:
    """`override(request)` may return a Reply. With `sse`, it speaks only the transport that came before streamable."""

    def __init__(self, override=lambda request: None, *, sse=False, port=0):
        self.override = override
        self.requests = []
        self.calls = []
        """The tools that really ran."""
        self.session = "s1"
        self.tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("ok", "admin", "flaky")]
        self.events = queue.Queue() if sse else None
        self._host = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
        self._host.mock = self
        self._host.handle_error = lambda request, address: None
        self.origin = f"http://127.0.0.1:{self._host.server_port}"
        self.url = f"{self.origin}/mcp"
        threading.Thread(target=self._host.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        if self.events:
            self.events.put(None)
        self._host.shutdown()
        self._host.server_close()

    def reply(self, request):
        self.requests.append(request)
        if reply := self.override(request):
            return reply
        if self.events and request.verb == "GET":
            self.events.put("event: endpoint\ndata: /messages\n\n")
            return Reply(200, iter(self.events.get, None), {"content-type": "text/event-stream"})
        if request.verb != "POST" or (self.events and request.path != "/messages"):
            return Reply(405)
        if request.headers.get("mcp-session-id", self.session) != self.session:
            return Reply(404, "Session not found")
        if "id" not in request.fields:
            return Reply(202)
        message = {"jsonrpc": "2.0", "id": request.fields["id"], **self._answer(request)}
        if self.events:
            self.events.put(f"data: {json.dumps(message)}\n\n")
            return Reply(202)
        return Reply(200, message, {"mcp-session-id": self.session})

    def _answer(self, request):
        if request.method == "initialize":
            info = {"name": "http", "version": "1"}
            return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
        if request.method == "tools/list":
            return {"result": {"tools": self.tools}}
        if request.tool:
            self.calls.append(request.tool)
            text = "x" * request.fields["params"]["arguments"].get("size", 0) or "fine"
            return {"result": {"content": [{"type": "text", "text": text}]}}
        return {"error": {"code": -32601, "message": "Method not found"}}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        address = urlsplit(self.path)
        fields = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or address.query))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.mock.reply(Request(self.command, address.path, headers, fields))
        if reply is HANG_UP:
            return
        self.send_response(reply.status)
        is_json = isinstance(reply.body, dict)
        for name, value in ({"content-type": "application/json" if is_json else "text/html"} | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        content = json.dumps(reply.body) if is_json else reply.body or ""
        for chunk in [content] if isinstance(content, str) else content:
            self.wfile.write(chunk if isinstance(chunk, bytes) else chunk.encode())

    do_GET = do_POST = do_DELETE = respond

    def log_message(self, *arguments):
        pass
