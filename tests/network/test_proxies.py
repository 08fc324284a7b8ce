import asyncio
import base64
import socket
import time

import httpx2
import pytest

from meshtui import ToolError
from meshtui.inline import addresses
from meshtui.network import proxies
from meshtui.network.errors import NetworkError
from meshtui.network.proxies import proxy_for
from meshtui.network.transport import RoutedTransport
from meshtui.servers.errors import may_have_acted
from tests.assistant.scripted_model import Reply
from tests.mocks.issuer import Issuer
from tests.support import MESHTUI

KINDS = ["http", "sse", "websocket", "spec", "api", "web"]
PASSWORD = "p@ss/w#rd:word"


def use(monkeypatch, proxy, scheme="http", variable="ALL_PROXY"):
    proxy.credentials = f"ada:{PASSWORD}"
    monkeypatch.setenv(variable, f"{scheme}://ada:{PASSWORD}@127.0.0.1:{proxy.port}")


def assert_names(proxy, text):
    assert f"proxy 127.0.0.1:{proxy.port} (from ALL_PROXY)" in text
    assert "w#rd" not in text and base64.b64encode(f"ada:{PASSWORD}".encode()).decode() not in text


@pytest.mark.parametrize(("scheme", "tls"), [("http", False), ("http", True), ("socks5", True)])
@pytest.mark.parametrize("kind", KINDS)
async def test_a_remote_host_is_reached_through_the_proxy(reach, proxy, authority, monkeypatch, kind, scheme, tls):
    use(monkeypatch, proxy, scheme)
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)
    assert await reach(kind, "remote.test", tls=tls)
    assert set(proxy.asked) == {"remote.test"}


@pytest.mark.parametrize("kind", ["http", "websocket"])
async def test_the_proxy_itself_may_use_tls(reach, proxy, authority, secure, monkeypatch, kind):
    monkeypatch.setenv("ALL_PROXY", await secure(f"http://127.0.0.1:{proxy.port}"))
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)
    assert await reach(kind, "remote.test", tls=True)


@pytest.mark.parametrize("kind", KINDS)
async def test_loopback_and_no_proxy_go_directly_whatever_the_proxy_is(reach, proxy, monkeypatch, kind):
    use(monkeypatch, proxy, variable="HTTP_PROXY")
    monkeypatch.setenv("ALL_PROXY", "socks4://unusable.invalid")
    assert await reach(kind)
    monkeypatch.setenv("NO_PROXY", "other.test, direct.test")
    assert await reach(kind, "direct.test")
    assert proxy.asked == []


@pytest.mark.parametrize("kind", KINDS)
async def test_a_502_from_the_proxy_is_not_put_down_to_the_server(reach, proxy, monkeypatch, kind):
    use(monkeypatch, proxy)
    proxy.fault = "down"
    with pytest.raises(ToolError, match=r"(?s)502.*add remote.test to NO_PROXY") as caught:
        await reach(kind, "remote.test")
    assert_names(proxy, str(caught.value))


@pytest.mark.parametrize("fault", ["password", "down", "hangs up", "stopped"])
@pytest.mark.parametrize(
    ("kind", "scheme"), [(kind, scheme) for kind in ("http", "websocket") for scheme in ("http", "socks5")]
)
async def test_a_failing_proxy_is_named(reach, proxy, monkeypatch, kind, scheme, fault):
    # The WebSocket library logs an error of its own when a proxy hangs up, and that would fail the test.
    asyncio.get_running_loop().set_exception_handler(lambda loop, context: None)
    use(monkeypatch, proxy, scheme)
    proxy.fault, proxy.credentials = fault, "ada:another" if fault == "password" else proxy.credentials
    if fault == "stopped":
        await proxy.__aexit__()
    advice = "Check the credentials in ALL_PROXY" if fault == "password" else "NO_PROXY"
    with pytest.raises(ToolError, match=f"(?s)cannot connect.*{advice}") as caught:
        await reach(kind, "remote.test", tls=True)
    assert_names(proxy, str(caught.value))


async def test_a_write_that_the_proxy_refuses_was_not_sent_and_one_that_it_loses_may_have_been(
    connect, http_server, proxy, monkeypatch
):
    use(monkeypatch, proxy)
    mesh = await connect({"url": http_server().url.replace("127.0.0.1", "remote.test")})
    await mesh.call("it", "ok")
    for change, may_have in (({"fault": "hangs up"}, True), ({"fault": None, "credentials": "ada:another"}, False)):
        vars(proxy).update(change)
        with pytest.raises(ToolError) as caught:
            await mesh.call("it", "ok")
        assert may_have_acted(caught.value) is may_have
        assert_names(proxy, str(caught.value))


@pytest.mark.parametrize("is_late", [False, True], ids=["connects at once", "connects as the time ends"])
@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_a_silent_proxy_is_held_to_the_time_for_connecting(proxy, monkeypatch, scheme, is_late):
    async def connect_late(*arguments, **options):
        connection = await create_connection(*arguments, **options)
        time.sleep(0.1)
        return connection

    use(monkeypatch, proxy, scheme)
    proxy.fault = "silent"
    create_connection = asyncio.get_running_loop().create_connection
    if is_late:
        monkeypatch.setattr(asyncio.get_running_loop(), "create_connection", connect_late)
    async with httpx2.AsyncClient(transport=RoutedTransport(), timeout=httpx2.Timeout(None, connect=0.1)) as client:
        with pytest.raises(httpx2.ConnectError, match=r"proxy .* gave no answer"):
            await client.get("https://remote.test/")


async def test_a_sign_in_goes_through_the_proxy(connect, proxy, authority, secure, monkeypatch):
    issuer = Issuer()
    try:
        issuer.server.origin = await secure(issuer.server.origin, "remote.test")
        issuer.url = f"{issuer.server.origin}/team/mcp"
        use(monkeypatch, proxy, "socks5")
        mesh = await connect({"url": issuer.url})

        async def browse(url):
            async with httpx2.AsyncClient(follow_redirects=True, transport=RoutedTransport()) as browser:
                await browser.get(url)

        with pytest.raises(ToolError, match=r"(?s)sign-in failed.*certificate through the SOCKS proxy.*SSL_CERT_FILE"):
            await mesh.servers["it"].sign_in(browse)
        monkeypatch.setenv("SSL_CERT_FILE", authority.path)
        await mesh.servers["it"].sign_in(browse)
        assert await mesh.call("it", "ok") == "fine"
    finally:
        issuer.server.stop()


async def test_the_web_server_asks_a_proxy_only_for_what_it_has_checked(
    connect, shop_url, proxy, authority, secure, monkeypatch
):
    use(monkeypatch, proxy)
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)
    url = f"{await secure(shop_url, 'remote.test')}/items"
    mesh = await connect({"inline": "web"})
    with pytest.raises(ToolError, match=r"add remote\.test to this server's allow_hosts"):
        await mesh.call("it", "fetch", {"url": url})
    with pytest.raises(ToolError, match="loopback, private"):
        await mesh.call("it", "fetch", {"url": url.replace("remote", "direct")})
    assert proxy.asked == []
    # Loopback stands in for a public address.
    monkeypatch.setattr(addresses, "is_public", lambda address: True)
    monkeypatch.setattr(proxies, "is_this_machine", lambda host: False)
    proxy.names = ("127.0.0.1",)
    assert "all 1" in await mesh.call("it", "fetch", {"url": f"{await secure(shop_url, 'direct.test')}/items"})
    assert proxy.asked == ["127.0.0.1"]


@pytest.mark.long
async def test_the_tap_relays_through_the_proxy(project, http_server, proxy, monkeypatch):
    use(monkeypatch, proxy)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    target = http_server().url.replace("127.0.0.1", "remote.test")
    tap = await asyncio.create_subprocess_exec(
        *MESHTUI, "-C", project.root, "tap", "--to", target, "--port", str(port), stderr=asyncio.subprocess.PIPE
    )
    try:
        await tap.stderr.readline()
        async with httpx2.AsyncClient(trust_env=False, timeout=60) as client:
            request = client.build_request(
                "POST", f"http://127.0.0.1:{port}/mcp", json={"id": 1, "method": "tools/list"}
            )
            assert (await client.send(request)).json()["result"]["tools"]
            proxy.credentials = "ada:another"
            assert_names(proxy, (await client.send(request)).text)
    finally:
        tap.terminate()
        await tap.wait()


@pytest.mark.long
@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
async def test_the_assistant_reaches_its_model_through_the_proxy(model, proxy, monkeypatch, provider):
    from meshtui.assistant.errors import ModelError
    from meshtui.assistant.model import Dialogue
    from meshtui.assistant.settings import Endpoint

    use(monkeypatch, proxy, "socks")
    settings = model.settings(provider)
    dialogue = Dialogue(
        Endpoint(provider, "m", settings["url"].replace("127.0.0.1", "remote.test"), "key", None, 5, None, True), "[]"
    )
    dialogue.tell("Hello")
    proxy.fault, words = "down", []
    with pytest.raises(ModelError) as caught:
        await dialogue.step("", lambda kind, text: None)
    assert_names(proxy, str(caught.value))
    proxy.fault, model.replies = None, [Reply("Good day")]
    await dialogue.step("", lambda kind, text: words.append(text))
    assert "".join(words) == "Good day"


@pytest.mark.parametrize(
    ("entry", "direct", "proxied"),
    [
        ("corp.test", "a.corp.test", "notcorp.test"),
        (".CORP.test", "a.corp.test", "corp.testing.test"),
        ("*.corp.test", "a.corp.test", "a.test"),
        ("a.test:443", "a.test", "b.test"),
        ("10.0.0.0/8", "10.1.2.3", "11.1.2.3"),
        ("fd00::/8", "fd00::1", "fe00::1"),
        ("", "app.localhost", "notlocalhost"),
        ("", "0.0.0.0", "localhost.test"),
        ("", "::1", "::2"),
    ],
)
def test_no_proxy_is_read_as_people_write_it(monkeypatch, entry, direct, proxied):
    monkeypatch.setenv("https_proxy", " proxy.test:3128/ ")
    monkeypatch.setenv("NO_PROXY", f"other.test, {entry},")
    assert (proxy_for("https", direct, None), proxy_for("https", proxied, None).url) == (None, "http://proxy.test:3128")


@pytest.mark.parametrize(
    "text", ["socks4://ada:hunter2@a.test", "http://ada:hunter2", "ada:hunter2@", "http://[hunter2"]
)
def test_a_proxy_that_cannot_be_used_is_named_by_its_variable_alone(monkeypatch, text):
    monkeypatch.setenv("HTTPS_PROXY", text)
    with pytest.raises(NetworkError, match="the proxy in HTTPS_PROXY cannot be used") as caught:
        proxy_for("https", "remote.test", None)
    assert "hunter2" not in str(caught.value)
