import pytest

from meshtui import ToolError
from meshtui.network.headers import headers_to_send
from tests.inline import shop
from tests.mocks.issuer import Issuer
from tests.servers.test_signin import browse


@pytest.mark.parametrize("value", ["${UNSET_KEY:-}", "Bearer ${UNSET_KEY:-}"])
async def test_an_unset_key_sends_no_header_and_a_sign_in_is_offered(connect, value):
    issuer = Issuer()
    try:
        mesh = await connect({"url": issuer.url, "headers": {"Authorization": value, "X-Key": "${UNSET_KEY:-}"}})
        with pytest.raises(ToolError, match="meshtui login it"):
            await mesh.call("it", "ok")
        assert not any(request.headers.keys() & {"authorization", "x-key"} for request in issuer.server.requests)
        await mesh.servers["it"].sign_in(browse)
        assert await mesh.call("it", "ok") == "fine"
    finally:
        issuer.server.stop()


@pytest.mark.parametrize("kind", ["openapi", "websocket"])
async def test_other_kinds_of_server_get_no_empty_header_either(connect, shop_url, kind):
    settings = {"openapi": f"{shop_url}/openapi.json"} if kind == "openapi" else {"url": shop_url, "type": kind}
    mesh = await connect(settings | {"headers": {"Authorization": "Bearer ${UNSET_KEY:-}", "X-Team": "blue\n"}})
    shop.seen.clear()
    await mesh.run("await it.list_items()")
    assert {(seen.headers.get("authorization"), seen.headers["x-team"]) for seen in shop.seen} == {(None, "blue")}


def test_a_bare_token_is_no_empty_scheme():
    headers = {"Authorization": "abcdef", "X-Kind": "token"}
    assert headers_to_send(headers) == headers
