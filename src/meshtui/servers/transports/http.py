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
from meshtui.servers.limits import FRAME_TOO_LARGE
from meshtui.servers.transports.base import Receiver, Send
from meshtui.servers.transports.http_frames import FrameTooLargeError
from meshtui.servers.transports.httpclient import RequestFailedError, WatchedClient
from meshtui.servers.transports.sse_endpoint import EndpointError
from meshtui.servers.transports.streams import bridge
from meshtui.text import one_line


@asynccontextmanager
async def open_http(credentials: Credentials, receiver: Receiver) -> AsyncIterator[Send]:
    async with (
        WatchedClient(credentials, receiver, legacy_sse=False) as client,
        streamable_http_client(credentials.url, http_client=client, keep_open_on_network_error=True) as streams,
        bridge(streams, receiver, partial(_take, receiver)) as send,
    ):
        client.is_open.set()
        yield send


@asynccontextmanager
async def open_sse(credentials: Credentials, receiver: Receiver) -> AsyncIterator[Send]:
    client = WatchedClient(credentials, receiver, legacy_sse=True)
    try:
        async with (
            sse_client(
                credentials.url, httpx_client_factory=lambda headers=None, timeout=None, auth=None: client
            ) as streams,
            bridge(streams, receiver, partial(_take, receiver)) as send,
        ):
            client.is_open.set()
            yield send
    except RequestFailedError as failure:
        raise failure.error from None
    except ExceptionGroup as group:
        cause = first_cause(group)
        if isinstance(cause, EndpointError):
            raise SseEndpointError(str(cause)) from None
        raise


def _take(receiver: Receiver, item: SessionMessage | Exception) -> None:
    """The server's frames do not come this way, so every error here is one that the SDK made up."""
    if isinstance(item, FrameTooLargeError):
        receiver.closed(FRAME_TOO_LARGE)
    elif isinstance(item, Exception):
        receiver.tap.note(f"unreadable message ({type(item).__name__})", is_error=True)
    elif isinstance(item.message, JSONRPCError) and item.message.id is not None:
        receiver.failed(item.message.id, _real_error(getattr(item.metadata, "cause", None), item.message.error.message))


def _real_error(cause: Exception | None, text: str) -> ServerError:
    if isinstance(cause, RequestFailedError):
        return cause.error
    if isinstance(cause, FrameTooLargeError):
        return OutcomeUnknownError(f"{FRAME_TOO_LARGE}.")
    return OutcomeUnknownError(f"gave no usable answer: {one_line(text, 300)}.")
