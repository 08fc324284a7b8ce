"""The bundled `web` server: a page as Markdown."""

import asyncio
from contextlib import aclosing, suppress
from urllib.parse import urljoin

import httpx2
from bs4 import BeautifulSoup
from markdownify import MarkdownConverter
from mcp.types import ToolAnnotations

from meshtui.errors import ToolError
from meshtui.inline.addresses import AllowedHosts, PublicTransport
from meshtui.inline.functions import FunctionServer
from meshtui.inline.responses import is_text, media_type, read_within, text_of
from meshtui.network.errors import NetworkError
from meshtui.network.transport import describe, proxy_note
from meshtui.version import __version__
from meshtui.workspace.config.launch import Launch

MAX_PAGE_BYTES = 5 * 1024 * 1024
MAX_REDIRECTS = 10
FETCH_SECONDS = 20

_HEADERS = {"User-Agent": f"meshtui/{__version__}", "Accept": "text/markdown, text/html;q=0.9, */*;q=0.5"}
_HTML = ("text/html", "application/xhtml+xml", "")


def create(launch: Launch) -> FunctionServer:
    allowed = AllowedHosts(launch.settings.allow_hosts)

    async def fetch(url: str) -> str:
        """Fetch a web page as Markdown. Other text, such as JSON, is given as it is."""
        timeout = httpx2.Timeout(None, connect=FETCH_SECONDS / 4)
        try:
            async with (
                asyncio.timeout(FETCH_SECONDS),
                httpx2.AsyncClient(transport=PublicTransport(allowed), headers=_HEADERS, timeout=timeout) as client,
            ):
                response, data = await _get(client, url.strip())
        except TimeoutError as error:
            raise ToolError(f"{url} did not arrive within {FETCH_SECONDS} s.") from error
        except (httpx2.HTTPError, httpx2.InvalidURL, NetworkError) as error:
            raise ToolError(f"{url} could not be fetched: {describe(error)}") from error
        if _media(response) not in _HTML:
            return text_of(response, data)
        try:
            return await asyncio.to_thread(_markdown, data, response.charset_encoding, str(response.url))
        except RecursionError as error:
            raise ToolError(f"{url} is nested too deeply to be turned into Markdown.") from error

    return FunctionServer("web", {fetch: ToolAnnotations(read_only_hint=True, open_world_hint=True)})


async def _get(client: httpx2.AsyncClient, url: str) -> tuple[httpx2.Response, bytes]:
    request = client.build_request("GET", url)
    # Followed here, because the client would read each redirect's body whole, whatever its size.
    for _ in range(MAX_REDIRECTS + 1):
        async with aclosing(await client.send(request, stream=True)) as response:
            if response.next_request:
                request = response.next_request
            elif not response.is_success:
                status = f"{response.status_code} {response.reason_phrase}"
                raise ToolError(f"{response.url} answered HTTP {status}.{proxy_note(response)}")
            elif _media(response) not in _HTML and not is_text(_media(response)):
                raise ToolError(f"{response.url} is {_media(response)}, which is not text.")
            else:
                return response, await read_within(response, MAX_PAGE_BYTES)
    raise ToolError(f"{url} redirects more than {MAX_REDIRECTS} times.")


def _media(response: httpx2.Response) -> str:
    return media_type(response.headers.get("content-type", ""))


def _markdown(html: bytes, encoding: str | None, url: str) -> str:
    page = BeautifulSoup(html, "html.parser", from_encoding=encoding)
    for tag in page.select("script, style, template, svg, img[src^='data:']"):
        tag.extract()
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in page.select(f"{name}[{attribute}]"):
            with suppress(ValueError):
                tag[attribute] = urljoin(url, str(tag[attribute]))
    return str(MarkdownConverter(heading_style="ATX").convert_soup(page)).strip()
