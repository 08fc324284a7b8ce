"""A model server on loopback that streams prepared replies in the formats of OpenAI, Anthropic and Gemini."""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT_TOKENS, OUTPUT_TOKENS = 1200, 34


@dataclass
class Reply:
    text: str = ""
    thinking: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    status: int = 200
    stalls: bool = False
    """Sends its first piece, and then nothing more."""


def running(code, **options):
    return Reply(calls=[("execute-code", {"code": code})], **options)


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def openai_events(reply, step):
    def chunk(delta, finish=None, **rest):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [choice], **rest}

    yield from (chunk({"reasoning": piece}) for piece in halves(reply.thinking))
    yield from (chunk({"content": piece}) for piece in halves(reply.text))
    for index, (name, arguments) in enumerate(reply.calls):
        function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
        call = {"index": index, "id": f"call_{step}_{index}", "type": "function", "function": function}
        yield chunk({"tool_calls": [call]})
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 1234}
    yield chunk({}, "tool_calls" if reply.calls else "stop", usage=usage)


def anthropic_events(reply, step):
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": 0}
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    yield {"type": "message_start", "message": message}
    blocks = [
        (
            {"type": kind, kind: "", "signature": "s"},
            [{"type": f"{kind}_delta", kind: piece} for piece in halves(words)],
        )
        for kind, words in (("thinking", reply.thinking), ("text", reply.text))
        if words
    ]
    for index, (name, arguments) in enumerate(reply.calls):
        block = {"type": "tool_use", "id": f"call_{step}_{index}", "name": name, "input": {}}
        blocks.append((block, [{"type": "input_json_delta", "partial_json": json.dumps(arguments)}]))
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": OUTPUT_TOKENS}}
    yield {"type": "message_stop"}


def gemini_events(reply, step):
    parts = [
        *({"text": piece, "thought": True} for piece in halves(reply.thinking)),
        *({"text": piece} for piece in halves(reply.text)),
        *({"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls),
    ]
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    for part in parts:
        ending = {"finishReason": "STOP"} if part is parts[-1] else {}
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}, **ending}], "usageMetadata": usage}


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = []
        self.requests = []
        """The text of each request's body."""
        self.headers = []
        self.context_length = None
        """What it reports as Ollama does, once the model is loaded."""
        self.is_loaded = False
        self.shown = {}
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def settings(self, provider="openai", **others):
        return {"provider": provider, "model": "scripted", "url": self.url, **others}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        loaded = [{"name": "scripted:latest", "context_length": server.context_length}] * server.is_loaded
        self.send_response(200)
        self.end_headers()
        self.wfile.write(
            json.dumps({"models": [{"name": "other", "context_length": 9}, *loaded], **server.shown}).encode()
        )

    def do_POST(self):
        server = self.server
        if self.path.startswith("/api/"):
            self.rfile.read(int(self.headers["content-length"]))
            server.is_loaded |= self.path == "/api/generate"
            self.do_GET()
            return
        server.requests.append(self.rfile.read(int(self.headers["content-length"])).decode())
        server.headers.append(str(self.headers))
        reply = server.replies.pop(0) if server.replies else Reply("The script has ended.", status=500)
        self.send_response(reply.status)
        self.send_header("content-type", "text/event-stream" if reply.status == 200 else "application/json")
        self.end_headers()
        if reply.status != 200:
            self.wfile.write(json.dumps({"error": {"code": reply.status, "message": reply.text}}).encode())
            return
        formats = {"/chat/": openai_events, "/messages": anthropic_events, "GenerateContent": gemini_events}
        events = next(events for mark, events in formats.items() if mark in self.path)
        with suppress(ConnectionError):
            for event in events(reply, len(server.requests)):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
                if reply.stalls:
                    server.closing.wait()

    def log_message(self, *arguments):
        pass
