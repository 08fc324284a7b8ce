"""Every name resolves to loopback here, so a broken guard reaches nothing but the mock."""

import gzip
import ipaddress
import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from meshtui import ToolError
from meshtui.inline import addresses, web

PAGE = "<style>p{}</style><script>hidden()</script><h1>Café</h1><p>See <a href='../next'>this</a>.</p>"
PAGES = {
    "/docs/page": ({"Content-Type": "text/html; charset=latin-1"}, PAGE.encode("latin-1")),
    "/data": ({"Content-Type": "application/json"}, b'{"a": 1}'),
    "/image": ({"Content-Type": "image/png"}, b"x"),
    "/deep": ({"Content-Type": "text/html"}, b"<div>" * 2000),
    "/packed": ({"Content-Type": "text/plain", "Content-Encoding": "gzip"}, gzip.compress(b"x" * 6 * 2**20)),
    "/loop": ({"Location": "/loop"}, b""),
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers["Host"].partition(":")[0])
        if self.path == "/slow":
            self.server.ending.wait()
            return
        headers, body = PAGES.get(self.path, ({}, b""))
        if self.path.startswith("/to?"):
            headers = {"Location": unquote(self.path[4:])}
        self.send_response(302 if "Location" in headers else 200 if headers else 404)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.seen, server.looked_up, server.ending = [], [], threading.Event()
    server.url = lambda path, host="docs.test": f"http://{host}:{server.server_port}{path}"

    async def resolve(host, port):
        server.looked_up.append(host)
        return ["127.0.0.1"]

    monkeypatch.setattr(addresses, "resolve", resolve)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.ending.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
async def fetch(serve, site):
    mesh = await serve(inline="web", allow_hosts=["docs.test"])
    return lambda url: mesh.as_agent("tester").call("it", "fetch", {"url": url})


async def test_a_page_comes_as_markdown_from_the_address_that_was_checked(fetch, site):
    assert await fetch(site.url("/docs/page")) == f"# Café\n\nSee [this]({site.url('/next')})."
    assert (site.looked_up, site.seen) == (["docs.test"], ["docs.test"])


async def test_other_text_comes_as_it_is_after_a_redirect(fetch, site):
    assert await fetch(site.url("/to?/data")) == '{"a": 1}'


@pytest.mark.parametrize("host", ["other.test", "127.0.0.1"])
async def test_loopback_is_refused_directly_and_after_a_redirect(fetch, site, host):
    for url in (site.url("/data", host), site.url(f"/to?{site.url('/data', host)}")):
        with pytest.raises(ToolError, match="allow_hosts"):
            await fetch(url)
    assert site.seen == ["docs.test"]


@pytest.mark.parametrize("entry", ["127.0.0.0/8", "127.0.0.1", "*.TEST", "docs.test:{port}"])
async def test_the_config_can_allow_a_private_host(serve, site, entry):
    mesh = await serve(inline="web", allow_hosts=[entry.format(port=site.server_port)])
    assert await mesh.call("it", "fetch", {"url": site.url("/data")}) == '{"a": 1}'


async def test_a_proxy_in_the_environment_does_not_get_around_the_check(fetch, site, monkeypatch):
    monkeypatch.setenv("http_proxy", site.url("", "127.0.0.1"))
    with pytest.raises(ToolError, match="allow_hosts"):
        await fetch(site.url("/data", "other.test"))
    assert site.seen == []


@pytest.mark.parametrize(
    ("path", "why"),
    [
        ("/packed", "larger than the limit"),
        ("/image", "not text"),
        ("/gone", "HTTP 404"),
        ("/loop", "redirects more than"),
        ("/deep", "nested too deeply"),
        ("/to?ftp://docs.test/a", "not an http or https"),
    ],
)
async def test_what_cannot_be_given_is_named(fetch, site, path, why):
    with pytest.raises(ToolError, match=why):
        await fetch(site.url(path))


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
async def test_a_certificate_is_checked_against_the_name_and_not_the_address(serve, site, tmp_path, monkeypatch):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=docs.test -addext subjectAltName=DNS:docs.test"
    subprocess.run([*make.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    accept = site.get_request
    site.get_request = lambda: (context.wrap_socket(accept()[0], server_side=True), ("127.0.0.1", 0))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    mesh = await serve(inline="web", allow_hosts=["*.test"])
    assert await mesh.call("it", "fetch", {"url": site.url("/data").replace("http", "https")}) == '{"a": 1}'
    with pytest.raises(ToolError, match="CERTIFICATE_VERIFY_FAILED"):
        await mesh.call("it", "fetch", {"url": site.url("/data", "other.test").replace("http", "https")})


async def test_a_slow_page_is_given_up(fetch, site, monkeypatch):
    monkeypatch.setattr(web, "FETCH_SECONDS", 0.4)
    with pytest.raises(ToolError, match=r"did not arrive|ConnectTimeout"):
        await fetch(site.url("/slow"))


def test_only_public_addresses_count_as_public():
    private = ["0.0.0.0", "127.0.0.9", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1"]
    private += ["224.0.0.1", "::", "::1", "fe80::1", "fd12::1", "fec0::1", "ff0e::1"]
    private += ["::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::10.0.0.1", "2002:7f00:1::"]
    public = ["93.184.1.1", "2600::1", "::ffff:93.184.1.1", "64:ff9b::93.184.1.1"]
    assert [text for text in private + public if addresses.is_public(ipaddress.ip_address(text))] == public
