"""Where the spec comes from, and where its calls and the configured headers go."""

import asyncio
from contextlib import aclosing

import httpx2

from meshtui.errors import ConfigError, ToolError
from meshtui.inline.openapi import swagger
from meshtui.inline.openapi.bases import Bases, same_origin, server_url, shown
from meshtui.inline.openapi.spec import MAX_SPEC_BYTES, Spec, parse_spec
from meshtui.inline.responses import read_within
from meshtui.network.headers import headers_to_send
from meshtui.network.transport import RoutedTransport, describe, proxy_note
from meshtui.values import as_list
from meshtui.version import __version__
from meshtui.workspace.config.launch import Launch

_MAX_REDIRECTS = 5


def make_client() -> httpx2.AsyncClient:
    """Its only time limit is for connecting. The server's `timeout` setting bounds a call."""
    return httpx2.AsyncClient(
        headers={"User-Agent": f"meshtui/{__version__}"},
        timeout=httpx2.Timeout(None, connect=15),
        transport=RoutedTransport(),
    )


async def load_spec(launch: Launch) -> tuple[Spec, Bases]:
    """The spec, and where its calls go. Raises ConfigError or ToolError."""
    settings = launch.settings
    source = settings.openapi or ""
    headers = headers_to_send(settings.headers)
    base = _http_url(settings.base_url, "base_url") if settings.base_url else None
    address = _http_url(source, "openapi") if "://" in source else None
    if address:
        is_own = base is None or same_origin(address, base)
        data, source = await _fetch(address, headers if is_own else {}), shown(address)
    else:
        data = await asyncio.to_thread(_read, launch, source)
    spec = await asyncio.to_thread(parse_spec, data, source)
    servers = as_list(spec.root.get("servers")) or [None]
    declared = (swagger.base_url(spec),) if spec.is_swagger else tuple(map(server_url, servers))
    main = base or _declared_base(launch, declared[0], address)
    is_confined = bool(base or settings.headers or main.userinfo)
    return spec, Bases(main, declared if base else declared[:1], address, is_confined)


async def send(client: httpx2.AsyncClient, request: httpx2.Request, *, follow: bool) -> httpx2.Response:
    """An open response. Only redirects within one origin are followed, since headers may hold credentials."""
    for _ in range(_MAX_REDIRECTS):
        response = await client.send(request, stream=True)
        following = response.next_request
        repeats = follow or response.status_code in (307, 308)
        if not (following and repeats and same_origin(following.url, request.url)):
            return response
        await response.aclose()
        request = following
    raise ToolError(f"{shown(request.url)} redirects more than {_MAX_REDIRECTS} times.")


def _http_url(text: str, setting: str) -> httpx2.URL:
    try:
        url = httpx2.URL(text.strip())
    except httpx2.InvalidURL as error:
        raise ConfigError(f"{setting} is not a URL: {error}.") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError(f"{setting} must start with http:// or https://.")
    return url


def _read(launch: Launch, source: str) -> bytes:
    path = launch.path(source)
    try:
        if path.stat().st_size > MAX_SPEC_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_SPEC_BYTES // 2**20} MiB.")
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from error


async def _fetch(address: httpx2.URL, headers: dict[str, str]) -> bytes:
    try:
        async with make_client() as client:
            request = client.build_request("GET", address, headers=headers)
            async with aclosing(await send(client, request, follow=True)) as response:
                if response.is_success:
                    return await read_within(response, MAX_SPEC_BYTES)
    except httpx2.HTTPError as error:
        raise ConfigError(f"{shown(address)} cannot be fetched: {describe(error)}") from error
    moved = f" It has moved to {shown(response.next_request.url)}; use that." if response.next_request else ""
    status = f"{response.status_code} {response.reason_phrase}"
    raise ConfigError(f"{shown(address)} answered HTTP {status}.{moved}{proxy_note(response)}")


def _declared_base(launch: Launch, text: str, address: httpx2.URL | None) -> httpx2.URL:
    way_out = f"Set base_url under [servers.{launch.server}]."
    try:
        base = _http_url(str(address.join(text)) if address else text, "")
    except (ConfigError, httpx2.InvalidURL) as error:
        raise ConfigError(f"the spec does not say where its API is.\n  {way_out}") from error
    # A person accepts the config, and not the spec, which can change at any time.
    if launch.settings.headers and not (address and same_origin(address, base)):
        raise ConfigError(f"headers are sent only where the config says. The spec names {shown(base)}.\n  {way_out}")
    return base
