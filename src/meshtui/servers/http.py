"""Streamable HTTP and SSE, through the SDK's transports, with the real statuses put back in their errors."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.faults import HttpStatusError, SessionLostError
from meshtui.servers.streams import bridge
from meshtui.servers.transport import MAX_FRAME_BYTES, Receiver, Send
from meshtui.text import one_line
from meshtui.values import as_object, compact
from meshtui.workspace.launch import Launch
from meshtui.workspace.masking import Masker

# Without a handler the SDK's tracebacks would land on the terminal; the same failures reach the caller.
logging.getLogger("mcp").addHandler(logging.NullHandler())

_EXCERPT_BYTES = 64 * 1024


@asynccontextmanager
async def open_http(launch: Launch, receiver: Receiver) -> AsyncIterator[Send]:
    watcher = _Watcher(launch, receiver)
    async with (
        watcher.client() as client,
        streamable_http_client(
            watcher.url, http_client=client, max_sse_event_size=MAX_FRAME_BYTES, keep_open_on_network_error=True
        ) as streams,
        bridge(streams, receiver, watcher.intercept) as send,
    ):
        yield send


@asynccontextmanager
async def open_sse(launch: Launch, receiver: Receiver) -> AsyncIterator[Send]:
    watcher = _Watcher(launch, receiver, fail_at_once=True)
    try:
        async with (
            sse_client(
                watcher.url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: watcher.client(),
                max_sse_event_size=MAX_FRAME_BYTES,
            ) as streams,
            bridge(streams, receiver, watcher.intercept) as send,
        ):
            yield send
    except httpx2.HTTPStatusError as error:
        raise watcher.failures.get(None) or ServerError(str(error)) from error
    except httpx2.RequestError as error:
        raise watcher.unreachable(error) from error


class _Watcher:
    """Taps each HTTP exchange, and remembers the failed ones by the id of their request."""

    def __init__(self, launch: Launch, receiver: Receiver, *, fail_at_once: bool = False) -> None:
        self.url = launch.settings.url or ""
        self.failures: dict[int | str | None, HttpStatusError] = {}
        self._launch = launch
        self._receiver = receiver
        self._fail_at_once = fail_at_once

    def client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers=self._launch.settings.headers,
            # Calls have their own limits, and an idle stream must stay open.
            timeout=httpx2.Timeout(30, read=None),
            event_hooks={"response": [self._record]},
        )

    def intercept(self, item: SessionMessage) -> bool:
        message = item.message
        if not isinstance(message, JSONRPCError) or message.id is None:
            return False
        error: ServerError | None = self.failures.pop(message.id, None)
        if error is None and item.metadata is not None:
            cause = getattr(item.metadata, "cause", None)
            never_sent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
            error = self.unreachable(cause) if never_sent else OutcomeUnknownError(f"{message.error.message}.")
        if error is not None:
            self._receiver.failed(message.id, error)
        return error is not None

    def unreachable(self, cause: object) -> ServerError:
        return ServerError(f"cannot connect to {self.url}: {cause}.\n  Check the URL, and that the server runs.")

    async def _record(self, response: httpx2.Response) -> None:
        request = response.request
        sent = {}
        with suppress(ValueError, httpx2.StreamError):
            sent = as_object(json.loads(request.content))
        request_id = sent.get("id") if "method" in sent else None
        exchange = {
            "request": f"{request.method} {request.url}",
            "status": response.status_code,
            "requestHeaders": Masker().headers(request.headers.items()),
            "responseHeaders": Masker().headers(response.headers.items()),
        }
        self._receiver.tap.record(
            "http",
            compact(exchange).encode(),
            method=sent.get("method"),
            request_id=request_id,
            is_error=response.is_error,
        )
        self.failures.pop(request_id, None)
        if response.is_error:
            self.failures[request_id] = failure = await _failure(response)
            if self._fail_at_once and request_id is not None:
                self._receiver.failed(request_id, failure)


async def _failure(response: httpx2.Response) -> HttpStatusError:
    body = b""
    with suppress(httpx2.HTTPError):
        body = (await response.aread())[:_EXCERPT_BYTES]
    error = {}
    with suppress(ValueError):
        error = as_object(as_object(json.loads(body)).get("error"))
    excerpt = one_line(str(error.get("message") or body.decode(errors="replace")), 300)
    message = f"HTTP {response.status_code} {response.reason_phrase}{': ' + excerpt if excerpt else ''}"
    lost = response.status_code == 404 and "mcp-session-id" in response.request.headers
    return (SessionLostError if lost else HttpStatusError)(message, response.status_code, error)
