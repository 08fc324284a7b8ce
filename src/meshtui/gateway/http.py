"""The gateway over streamable HTTP."""

import asyncio
import hmac
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from mcp.server import Server
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from meshtui.gateway.access import HOST
from meshtui.gateway.batches import with_batches
from meshtui.gateway.server import PRIVACY_KEY, Privacy
from meshtui.tap.agent import AgentRecord
from meshtui.tap.asgi import watched
from meshtui.tap.chunks import Chunk, ChunkListener

MAX_REQUEST_BYTES = 8 * 2**20

_ANSWER = re.compile(rb'"(result|error)"\s*:')
"""In a string, such as a snippet's code, the quotes would be escaped."""


async def serve_http(server: Server[Any], listener: socket.socket, token: str, record: AgentRecord) -> None:
    """Serve until cancelled."""
    # Naming a loopback host is what turns the SDK's Host and Origin checks on.
    app = server.streamable_http_app(host=HOST, max_request_body_size=MAX_REQUEST_BYTES)
    settings = uvicorn.Config(
        _guarded(_recorded(with_batches(app, MAX_REQUEST_BYTES), record), token),
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=2,
    )
    web = _WebServer(settings)
    serving = None
    try:
        async with server.session_manager.run():
            serving = asyncio.create_task(web.serve([listener]))
            await asyncio.shield(serving)
    finally:
        web.should_exit = True
        if serving:
            await asyncio.wait([serving])


def _recorded(app: ASGIApp, record: AgentRecord) -> ASGIApp:
    def listener_for(scope: Scope) -> ChunkListener:
        if scope["method"] != "POST":
            return lambda chunk: record.add([chunk])
        privacy = scope[PRIVACY_KEY] = Privacy()
        chunks: list[Chunk] = []

        def hold_until_end(chunk: Chunk) -> None:
            chunks.append(chunk)
            if chunk.kind == "end":
                record.add(chunks, private=privacy.reasons > 0 or _brings_answer(chunks))

        return hold_until_end

    return watched(app, listener_for)


def _brings_answer(chunks: list[Chunk]) -> bool:
    """Whether the client answers a question, as it does in a request of its own. The question may be a secret's."""
    return _ANSWER.search(b"".join(chunk.data for chunk in chunks if chunk.kind == "client")) is not None


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    """Require the token. The SDK's own check advertises OAuth, which would send clients looking for an issuer."""
    refusal = PlainTextResponse(
        "Send the token that `meshtui serve --http` printed, as `Authorization: Bearer TOKEN`.",
        401,
        {"WWW-Authenticate": 'Bearer realm="meshtui"'},
    )

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        allowed = scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode())
        await (app if allowed else refusal)(scope, receive, send)

    return guard


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the `serve` command, which must also stop the upstream servers."""
        yield
