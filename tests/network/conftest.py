import os
import socket
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest
import trustme

from tests.assistant.fixtures import model
from tests.inline.conftest import shop_url
from tests.mocks.network import Proxy, TlsFront
from tests.servers.conftest import connect, http_server, sdk_server

__all__ = ["connect", "http_server", "model", "sdk_server", "shop_url"]


@pytest.fixture(autouse=True)
def closed_network(monkeypatch):
    """No setting of the machine's applies, and no name is looked up."""
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_certs", "_ca_bundle")) or name.startswith("SSL_CERT_"):
            monkeypatch.delenv(name)
    look_up = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host
        if name not in ("127.0.0.1", "localhost", "direct.test"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
async def proxy():
    async with Proxy() as running:
        yield running


@pytest.fixture
def authority(tmp_path):
    made = trustme.CA()
    made.path = str(tmp_path / "company.pem")
    made.cert_pem.write_to_path(made.path)
    return made


@pytest.fixture
async def secure(authority):
    """Puts TLS in front of a URL on loopback, and gives the new URL."""
    async with AsyncExitStack() as stack:

        async def front(url, host="127.0.0.1", **certificate):
            address = urlsplit(url)
            issued = authority.issue_cert(certificate.pop("name", host), **certificate)
            listener = await stack.enter_async_context(TlsFront(issued, address.port))
            return f"{address.scheme}s://{host}:{listener.port}{address.path}"

        yield front


@pytest.fixture
def reach(connect, http_server, sdk_server, shop_url, secure):
    """Makes one call to a server of this kind, under this host's name."""

    async def call(kind, host="127.0.0.1", *, tls=False, **certificate):
        async def moved(url):
            return await secure(url, host, **certificate) if tls else url.replace("127.0.0.1", host)

        match kind:
            case "http" | "sse":
                url = await moved(http_server(sse=kind == "sse").url)
                settings, request = {"url": url, "type": kind}, ("ok", {})
            case "websocket":
                settings, request = {"url": await moved(sdk_server(kind)["url"])}, ("add", {"a": 1, "b": 1})
            case "spec":
                settings, request = {"openapi": f"{await moved(shop_url)}/openapi.json"}, ("list_items", {})
            case "api":
                settings = {"openapi": f"{shop_url}/openapi.json", "base_url": await moved(shop_url)}
                request = ("list_items", {})
            case "web":
                settings = {"inline": "web", "allow_hosts": [host]}
                request = ("fetch", {"url": f"{await moved(shop_url)}/items"})
        return await (await connect(settings)).call("it", *request)

    return call
