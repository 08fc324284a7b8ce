"""From an HTTP response to a tool's result."""

import asyncio
import json
import mimetypes
import re
import shutil
import tempfile
from contextlib import suppress
from email.message import Message
from pathlib import Path
from urllib.parse import parse_qsl, urljoin, urlsplit

import httpx2

from meshtui.errors import ToolError
from meshtui.inline.folders import Folders
from meshtui.inline.openapi.operations import Operation, Parameter
from meshtui.inline.responses import chunks_within, is_json, is_text, media_type, read_within, text_of
from meshtui.network.transport import proxy_note
from meshtui.text import one_line
from meshtui.values import Json, JsonObject, without_surrogates

MAX_BODY_BYTES = 16 * 1024 * 1024
MAX_DOWNLOAD_BYTES = 1024 * 1024 * 1024

_USEFUL_HEADER = re.compile(r"^location$|^etag$|^content-range$|page|paginat|cursor|total|next|continuation")


async def result_of(
    operation: Operation, arguments: JsonObject, response: httpx2.Response, folders: Folders
) -> JsonObject:
    result: JsonObject = {"status": response.status_code, "body": await _body(response, folders)}
    headers = {
        name: value
        for name, value in response.headers.items()
        if name not in ("link", "set-cookie")
        and (operation.method == "HEAD" or name in operation.response_headers or _USEFUL_HEADER.search(name))
    }
    links: dict[str, str] = {}
    for link in response.links.values():
        with suppress(ValueError):
            links |= dict.fromkeys(link.get("rel", "").split(), urljoin(str(response.url), link["url"]))
    following = _next_arguments(operation, arguments, response.url, links["next"]) if "next" in links else None
    return result | {
        key: value for key, value in {"headers": headers, "links": links, "next": following}.items() if value
    }


async def describe_failure(response: httpx2.Response) -> str:
    start = b""
    with suppress(httpx2.HTTPError):
        async for chunk in response.aiter_bytes():
            if len(start := start + chunk) > 8000:
                break
    lines = [f"HTTP {response.status_code} {response.reason_phrase}: {one_line(text_of(response, start), 2000)}"]
    if "retry-after" in response.headers:
        lines.append(f"Retry-After: {response.headers['retry-after']}")
    if response.status_code == 401:
        lines.append("Check the credentials in this server's headers.")
    return "\n  ".join(line.rstrip(": ") for line in lines) + proxy_note(response)


def _next_arguments(operation: Operation, arguments: JsonObject, sent: httpx2.URL, url: str) -> JsonObject | None:
    """The link itself is never fetched: it could lead to an operation that other rules guard."""
    query = dict(parse_qsl(urlsplit(url).query))
    declared = {parameter.name for parameter in operation.parameters.values()}
    if any(name not in declared and name not in sent.params for name in query):
        return None
    changed = {
        key: _typed(parameter, query[parameter.name])
        for key, parameter in operation.parameters.items()
        if parameter.place == "query" and parameter.name in query and not parameter.kinds & {"array", "object"}
    }
    # With nothing new, a loop over `next` would never end.
    return arguments | changed if any(arguments.get(key) != value for key, value in changed.items()) else None


def _typed(parameter: Parameter, text: str) -> Json:
    if "string" not in parameter.kinds and parameter.kinds & {"integer", "number", "boolean"}:
        with suppress(ValueError):
            return json.loads(text.lower())
    return text


async def _body(response: httpx2.Response, folders: Folders) -> Json:
    media = media_type(response.headers.get("content-type", ""))
    if response.request.method == "HEAD" or response.status_code in (204, 304):
        return None
    if media and not is_text(media) and response.headers.get("content-length") != "0":
        return await _download(response, media, folders)
    text = text_of(response, await read_within(response, MAX_BODY_BYTES))
    if is_json(media):
        with suppress(ValueError, RecursionError):
            return without_surrogates(json.loads(text, parse_constant=str), text)
    return text or None


async def _download(response: httpx2.Response, media: str, folders: Folders) -> JsonObject:
    # A read must replace nothing, and the API chooses the name. So each file gets a new folder.
    parent = folders.writable(str(folders.first()))
    parent.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="download-", dir=parent))
    path = folder / _file_name(response, media)
    try:
        with path.open("xb") as file:
            async for chunk in chunks_within(response, MAX_DOWNLOAD_BYTES):
                await asyncio.to_thread(file.write, chunk)
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise ToolError(f"{path} cannot be written: {error.strerror}.") from error
        raise
    return {"path": folders.show(path), "size": path.stat().st_size, "media_type": media}


def _file_name(response: httpx2.Response, media: str) -> str:
    header = Message()
    header["Content-Disposition"] = response.headers.get("content-disposition", "")
    offered = re.split(r"[/\\]", header.get_filename() or response.url.path)[-1]
    name = re.sub(r"[^\w. -]", "_", offered)[-60:].strip(". ") or "file"
    return name if "." in name else name + (mimetypes.guess_extension(media) or "")
