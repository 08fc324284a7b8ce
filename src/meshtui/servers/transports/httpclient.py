"""The HTTP client under the SDK's transports: it taps each exchange, bounds it, and keeps the cause of a failure."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, cast

import httpx2
from mcp.client.oauth import AuthorizationRequiredError, OAuthError

# The SDK has no public form of these two. The first is its own rule for which redirects it follows, and a copy could
# disagree with it. The second is the only exception that both of its transports pass on while staying open.
from mcp.shared._httpx_utils import next_request_within_origin
from mcp.shared._per_request_error import PerRequestError
from mcp.shared.exceptions import SessionNotFoundError

from meshtui.errors import OutcomeUnknownError, ServerError
from meshtui.network.transport import RoutedTransport, describe, proxy_note
from meshtui.servers.auth.credentials import Credentials
from meshtui.servers.errors import (
    METHOD_NOT_FOUND,
    HttpStatusError,
    SessionLostError,
    SessionRejectedError,
    UnreachableError,
)
from meshtui.servers.limits import FRAME_TOO_LARGE, MAX_FRAME_BYTES
from meshtui.servers.transports.base import Receiver
from meshtui.servers.transports.http_frames import FrameTooLargeError, delivering, is_event_stream
from meshtui.servers.transports.sse_endpoint import EndpointChecked
from meshtui.text import one_line
from meshtui.values import JsonObject, as_object, without_surrogates
from meshtui.version import __version__

_EXCERPT_BYTES = 64 * 1024
_MESSAGE = "meshtui.message"
_RESPONSE = "meshtui.response"
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.LocalProtocolError,
    httpx2.UnsupportedProtocol,
)


class RequestFailedError(PerRequestError):
    """Carries an error through the SDK, which fails the one request and stays open."""

    def __init__(self, error: ServerError) -> None:
        super().__init__(str(error))
        self.error = error


class WatchedClient(httpx2.AsyncClient):
    def __init__(self, credentials: Credentials, receiver: Receiver, *, legacy_sse: bool) -> None:
        # Bodies are asked for uncompressed, so that a frame over the limit is noticed before it fills memory.
        headers = httpx2.Headers({"user-agent": f"meshtui/{__version__}", "accept-encoding": "identity"})
        headers.update(credentials.headers)
        super().__init__(
            headers=headers,
            auth=credentials.auth(),
            # Calls have their own limits, and an idle stream must stay open.
            timeout=httpx2.Timeout(30, read=None),
            # A call that queued for a connection could time out, and then be sent after all.
            transport=RoutedTransport(httpx2.Limits(max_connections=None, max_keepalive_connections=20)),
            event_hooks={"response": [self._watch]},
        )
        self.is_open = asyncio.Event()
        """Set once the receiver can answer what it is sent."""
        self._credentials = credentials
        self._receiver = receiver
        self._legacy_sse = legacy_sse

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        sent = request.extensions[_MESSAGE] = _json_object(await request.aread())
        request_id = sent.get("id") if "method" in sent else None
        if request.method == "DELETE":
            request.extensions["timeout"] = httpx2.Timeout(2).as_dict()
        elif request.method == "POST" and request_id is None:
            # The SDK sends nothing else until a notification has been taken.
            request.extensions["timeout"] = httpx2.Timeout(10).as_dict()
        if request.method != "POST" and not self._legacy_sse:
            # The SDK itself handles a refusal of the GET that opens an event stream, or the DELETE that ends a session.
            response = await super().send(request, **options)
        else:
            response = await self._send_checked(request, **options)
        if response.is_success and options.get("stream"):
            return delivering(response, self._receiver, request_id, self.is_open)
        return response

    async def _send_checked(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        try:
            response = await super().send(request, **options)
        except (OAuthError, SessionNotFoundError, httpx2.RequestError) as error:
            raise RequestFailedError(await self._explain(error, request)) from None
        if response.is_error or (response.is_redirect and not next_request_within_origin(response)):
            raise RequestFailedError(await self._refusal(response))
        return response

    async def _watch(self, response: httpx2.Response) -> None:
        response.request.extensions[_RESPONSE] = response
        sent = response.request.extensions[_MESSAGE]
        method = sent.get("method")
        self._receiver.tap.http(response, method=method, request_id=sent.get("id") if method else None)
        stream = cast(httpx2.AsyncByteStream, response.stream)
        is_events = is_event_stream(response)
        response.stream = _Bounded(stream, is_events=is_events)
        if self._legacy_sse and is_events and response.is_success and response.request.method == "GET":
            response.stream = EndpointChecked(response.stream, self._credentials.url)

    async def _explain(self, error: Exception, request: httpx2.Request) -> ServerError:
        response = request.extensions.get(_RESPONSE)
        if isinstance(error, AuthorizationRequiredError):
            self._credentials.remember(error.challenge)
            refusal = str(await self._refusal(response)) if response else str(error)
            return self._credentials.sign_in_required(refusal, error.challenge)
        if isinstance(error, OAuthError):
            return self._credentials.failure("getting a token", error)
        if isinstance(error, SessionNotFoundError):
            return SessionLostError("HTTP 404 Not Found", 404, {})
        if isinstance(error, _NEVER_SENT):
            cause = describe(error, "Check the URL, and that the server runs.")
            is_down = isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout)
            return (UnreachableError if is_down else ServerError)(f"cannot connect to {self._credentials.url}: {cause}")
        return OutcomeUnknownError(f"the connection broke before an answer came ({str(error) or repr(error)}).")

    async def _refusal(self, response: httpx2.Response) -> HttpStatusError:
        status, body = response.status_code, await _excerpt(response)
        error = as_object(_json_object(body).get("error"))
        detail = one_line(self._credentials.mask(str(error.get("message") or body.decode(errors="replace"))), 300)
        message = f"HTTP {status} {response.reason_phrase}{': ' + detail if detail else ''}"
        request = response.request
        in_session = request.method == "POST" if self._legacy_sse else "mcp-session-id" in request.headers
        if in_session and status == 404 and error.get("code") != METHOD_NOT_FOUND:
            return SessionLostError(message, status, error)
        if in_session and status == 400 and "session" in detail.lower():
            advice = "It may have forgotten the session. Try again: the next call reconnects."
            return SessionRejectedError(f"{message}\n  {advice}", status, error)
        if response.next_request:
            # The parts that may hold a credential are left out of the message.
            location = response.next_request.url.copy_with(userinfo=b"", query=None, fragment=None)
            message += f"\n  It redirects to {location}, and nothing was sent there. If that is right, set url to it."
        elif status == 401 and not self._credentials.uses_oauth:
            message += "\n  Check the credentials in its headers or URL."
        return HttpStatusError(message + proxy_note(response), status, error)


class _Bounded(httpx2.AsyncByteStream):
    """A body that fails at a frame over the limit. A frame is one line of an event stream, or any other whole body."""

    def __init__(self, stream: httpx2.AsyncByteStream, *, is_events: bool) -> None:
        self._stream = stream
        self._is_events = is_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        frame = bytearray()
        async for chunk in self._stream:
            end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1 if self._is_events else 0
            if end:
                yield bytes(frame) + chunk[:end]
                frame.clear()
            frame += chunk[end:]
            if len(frame) > MAX_FRAME_BYTES:
                raise FrameTooLargeError(FRAME_TOO_LARGE)
        yield bytes(frame)

    async def aclose(self) -> None:
        await self._stream.aclose()


async def _excerpt(response: httpx2.Response) -> bytes:
    body = b""
    with suppress(httpx2.HTTPError, httpx2.StreamError):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) >= _EXCERPT_BYTES:
                break
    await response.aclose()
    return body[:_EXCERPT_BYTES]


def _json_object(data: bytes) -> JsonObject:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        return as_object(without_surrogates(json.loads(text), text))
    except (ValueError, RecursionError):
        return {}
