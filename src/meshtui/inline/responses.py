"""Reading an HTTP response within a limit."""

from collections.abc import AsyncIterator

import httpx2

from meshtui.errors import ToolError


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def is_json(media: str) -> bool:
    return media.endswith(("/json", "+json"))


def is_text(media: str) -> bool:
    return media.startswith("text/") or media.endswith(("json", "jsonl", "/xml", "+xml", "yaml", "javascript", "toml"))


async def chunks_within(response: httpx2.Response, limit: int) -> AsyncIterator[bytes]:
    """Counts what is unpacked, so a small compressed body cannot fill the memory. Raises ToolError past the limit."""
    size = 0
    async for chunk in response.aiter_bytes():
        size += len(chunk)
        if size > limit:
            raise ToolError(f"The response is larger than the limit of {limit // 2**20} MiB.")
        yield chunk


async def read_within(response: httpx2.Response, limit: int) -> bytes:
    return b"".join([chunk async for chunk in chunks_within(response, limit)])


def text_of(response: httpx2.Response, data: bytes) -> str:
    return data.decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
