"""JSON-RPC batches over HTTP, which protocol 2025-03-26 demands of a server and the SDK refuses."""

import asyncio
import json

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from meshtui.gateway.definitions import BATCHING_VERSION, MAX_BATCH_MESSAGES
from meshtui.servers.errors import INVALID_REQUEST
from meshtui.servers.protocol.handshake import VERSION_HEADER
from meshtui.values import Json, as_object

_STREAM_HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-cache, no-transform")]


def with_batches(app: ASGIApp, max_bytes: int) -> ASGIApp:
    """Each message of a batch reaches `app` as a request of its own, and their answers share one event stream."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        # That revision had no version header yet, and every later one demands it.
        may_batch = headers.get(VERSION_HEADER, BATCHING_VERSION) == BATCHING_VERSION and "mcp-session-id" in headers
        if scope["method"] != "POST" or not may_batch:
            return await app(scope, receive, send)
        body, has_more = bytearray(), True
        while has_more and len(body) <= max_bytes:
            message = await receive()
            body += message.get("body", b"")
            has_more = message.get("more_body", False)
        if not has_more and len(body) <= max_bytes and (messages := _batch_in(body)):
            return await _Batch(app, scope, receive, send).serve(messages)
        return await app(scope, _replaying(bytes(body), receive, has_more=has_more), send)

    return serve


class _Batch:
    def __init__(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        self._app = app
        self._scope = scope
        self._receive = receive
        self._send = send
        self._has_begun = False
        self._refusal: Response | None = None
        self._client_left = asyncio.Event()

    async def serve(self, messages: list[Json]) -> None:
        watching = asyncio.create_task(self._watch_client())
        try:
            async with asyncio.TaskGroup() as group:
                for message in messages:
                    group.create_task(self._pass_on(message))
        finally:
            watching.cancel()
        if self._has_begun:
            await self._send({"type": "http.response.body"})
        else:
            await (self._refusal or Response(status_code=202))(self._scope, self._receive, self._send)

    async def _pass_on(self, message: Json) -> None:
        request_id = as_object(message).get("id")
        if as_object(message).get("method") == "initialize":
            return await self._refuse(request_id, "initialize cannot be part of a batch.")
        body, refusal = json.dumps(message).encode(), bytearray()
        start: Message = {}

        async def collect(event: Message) -> None:
            if event["type"] == "http.response.start":
                start.update(event)
            elif start["status"] != 200:
                refusal.extend(event.get("body", b""))
            elif data := event.get("body"):
                await self._write(data)

        others = [(name, value) for name, value in self._scope["headers"] if name != b"content-length"]
        scope = {**self._scope, "headers": [*others, (b"content-length", b"%d" % len(body))]}
        await self._app(scope, _replaying(body, self._until_client_leaves, has_more=False), collect)
        if start.get("status") == 400:
            await self._refuse(request_id, "A request needs a method, and an id of its own.")
        elif start.get("status", 0) > 400:
            # It is about the headers, such as a session that has ended, and so holds for the whole batch.
            self._refusal = Response(bytes(refusal), start["status"], Headers(raw=start["headers"]))
        return None

    async def _refuse(self, request_id: Json, why: str) -> None:
        usable_id = request_id if isinstance(request_id, int | str) else None
        error = {"jsonrpc": "2.0", "id": usable_id, "error": {"code": INVALID_REQUEST, "message": why}}
        await self._write(f"event: message\r\ndata: {json.dumps(error)}\r\n\r\n".encode())

    async def _write(self, events: bytes) -> None:
        if not self._has_begun:
            self._has_begun = True
            await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        await self._send({"type": "http.response.body", "body": events, "more_body": True})

    async def _watch_client(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._client_left.set()

    async def _until_client_leaves(self) -> Message:
        await self._client_left.wait()
        return {"type": "http.disconnect"}


def _batch_in(body: bytearray) -> list[Json]:
    """Empty for anything else, which the SDK then serves or refuses."""
    try:
        messages = json.loads(body) if body.lstrip().startswith(b"[") else []
    except (ValueError, RecursionError):
        return []
    return messages if len(messages) <= MAX_BATCH_MESSAGES else []


def _replaying(body: bytes, rest: Receive, *, has_more: bool) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body, "more_body": has_more}]

    async def receive() -> Message:
        return unread.pop() if unread else await rest()

    return receive
