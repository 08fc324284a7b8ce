import re
from datetime import UTC, datetime

import pytest
import trustme

from meshtui import ToolError

KINDS = ["http", "sse", "websocket", "spec", "api", "web"]


@pytest.mark.parametrize("kind", KINDS)
async def test_an_unknown_authority_gets_a_remedy_that_works(reach, authority, monkeypatch, kind):
    monkeypatch.setenv("NODE_EXTRA_CA_CERTS", authority.path)
    with pytest.raises(ToolError, match=r"(?s)not trusted.*system's certificates.*NODE_EXTRA_CA_CERTS") as caught:
        await reach(kind, tls=True)
    monkeypatch.setenv(*re.search(r"(SSL_CERT_FILE)=(.*\.pem)", str(caught.value)).groups())
    assert await reach(kind, tls=True)


@pytest.mark.parametrize("kind", KINDS)
async def test_a_missing_file_is_named_and_stops_only_what_needs_it(reach, tmp_path, monkeypatch, kind):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "gone.pem"))
    with pytest.raises(
        ToolError, match=re.escape(f"SSL_CERT_FILE names {tmp_path / 'gone.pem'}, which cannot be read")
    ):
        await reach(kind, tls=True)
    assert await reach(kind)


async def test_each_other_fault_has_its_own_advice(reach, connect, http_server, authority, tmp_path, monkeypatch):
    async def fails(words, **certificate):
        with pytest.raises(ToolError, match=words):
            await reach("http", tls=True, **certificate)

    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "gone"))
    await fails("gone, which is not a folder")
    monkeypatch.delenv("SSL_CERT_DIR")
    other = tmp_path / "other.pem"
    monkeypatch.setenv("SSL_CERT_FILE", str(other))
    other.write_text("<html>")
    await fails("other.pem, which holds no certificate")
    trustme.CA().cert_pem.write_to_path(other)
    await fails(r"Only the authorities in SSL_CERT_FILE \(.*other.pem\)")
    monkeypatch.setenv("SSL_CERT_FILE", authority.path)
    await fails("the name that the certificate was issued for", name="other.test")
    await fails("Have it renewed", not_after=datetime(2020, 1, 1, tzinfo=UTC))
    with pytest.raises(ToolError, match="Check that this port speaks TLS"):
        await (await connect({"url": http_server().url.replace("http", "https")})).call("it", "ok")
