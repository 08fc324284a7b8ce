"""Streamable HTTP and SSE, through the SDK's transports, with the real causes put back in their errors."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp_types import JSONRPCError

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.servers.auth.credentials import Credentials
from meshtui.servers.errors import SseEndpointError, first_cause
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver, Send
from meshtui.servers.transports.httpclient import FrameTooLargeError, RequestFailedError, WatchedClient
from meshtui.servers.transports.sse_endpoint import EndpointError
from meshtui.servers.transports.streams import bridge
from meshtui.text import one_line

_EVENT_BACKSTOP = 2 * MAX_FRAME_BYTES
"""`WatchedClient` limits each line of an event stream. This second limit stops an event that has many lines."""

# The SDK makes up errors with these texts. They look like a server's refusal, but the server may well have acted.
_MADE_UP = (
    "Failed to parse JSON response",
    "Failed to parse SSE message",
    "SSE stream failed",
    "Unexpected content type",
    "server answered a request with 202",
)


@asynccontextmanager
async def open_http(credentials: Credentials, receiver: Receiver) -> AsyncIterator[Send]:
    async with (
        WatchedClient(credentials, receiver.tap, legacy_sse=False) as client,
        streamable_http_client(
            credentials.url, http_client=client, max_sse_event_size=_EVENT_BACKSTOP, keep_open_on_network_error=True
        ) as streams,
        bridge(streams, receiver, partial(_intercept, receiver)) as send,
    ):
        yield send


@asynccontextmanager
async def open_sse(credentials: Credentials, receiver: Receiver) -> AsyncIterator[Send]:
    client = WatchedClient(credentials, receiver.tap, legacy_sse=True)
    try:
        async with (
            sse_client(
                credentials.url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: client,
                max_sse_event_size=_EVENT_BACKSTOP,
            ) as streams,
            bridge(streams, receiver, partial(_intercept, receiver)) as send,
        ):
            yield send
    except RequestFailedError as failure:
        raise failure.error from None
    except ExceptionGroup as group:
        cause = first_cause(group)
        if isinstance(cause, EndpointError):
            raise SseEndpointError(str(cause)) from None
        raise


def _intercept(receiver: Receiver, item: SessionMessage | Exception) -> bool:
    if isinstance(item, Exception):
        if isinstance(item, FrameTooLargeError):
            receiver.closed(FRAME_TOO_LARGE)
        return False
    message = item.message
    if not isinstance(message, JSONRPCError) or message.id is None:
        return False
    cause = getattr(item.metadata, "cause", None)
    error: ServerError
    if isinstance(cause, RequestFailedError):
        error = cause.error
    elif isinstance(cause, FrameTooLargeError):
        error = OutcomeUnknownError(f"{FRAME_TOO_LARGE}.")
    elif item.metadata is not None or message.error.message.startswith(_MADE_UP):
        error = OutcomeUnknownError(f"gave no usable answer: {one_line(message.error.message, 300)}.")
    else:
        return False
    receiver.failed(message.id, error)
    return True
