"""The event that opens an SSE session. Where it is wrong or missing, the SDK would wait for ever and say nothing."""

import re
from collections.abc import AsyncIterator
from urllib.parse import urljoin, urlsplit

import httpx2

_EVENT_END = re.compile(rb"\r\n\r\n|\n\n|\r\r")
_FIELD = re.compile(r"(?:^|(?<=[\r\n]))(event|data): ?([^\r\n]*)")
_KEPT_BYTES = 64 * 1024


class EndpointError(httpx2.SSEError):
    """Of the one kind that the SDK passes on before the session has begun."""


class EndpointChecked(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, url: str) -> None:
        self._stream = stream
        self._url = url

    async def __aiter__(self) -> AsyncIterator[bytes]:
        unread, has_endpoint = b"", False
        try:
            async for chunk in self._stream:
                if not has_endpoint:
                    *events, unread = _EVENT_END.split(unread[-_KEPT_BYTES:] + chunk)
                    has_endpoint = any(map(self._is_endpoint, events))
                yield chunk
        except httpx2.TransportError as error:
            if has_endpoint or isinstance(error, EndpointError):
                raise
        if not has_endpoint:
            raise EndpointError("ended its event stream without naming an endpoint for messages.")

    async def aclose(self) -> None:
        await self._stream.aclose()

    def _is_endpoint(self, event: bytes) -> bool:
        fields = dict(_FIELD.findall(event.decode(errors="replace")))
        kind, data = fields.get("event", "message"), fields.get("data", "")
        if kind == "message" and data:
            raise EndpointError("sent a message before it named an endpoint for messages.")
        if kind != "endpoint":
            return False
        try:
            own, named = urlsplit(self._url), urlsplit(urljoin(self._url, data))
        except ValueError:
            raise EndpointError("named an endpoint for messages that is not a URL.") from None
        if own[:2] != named[:2]:
            origin = f"{named.scheme}://{named.netloc.rpartition('@')[2]}"
            raise EndpointError(
                f"names an endpoint on another origin, {origin}, and nothing was sent there.\n"
                "  If that is the same server, use that origin in url. Otherwise have it name a relative path."
            )
        return True
