import asyncio
import json
import socket
import stat
import subprocess

import httpx2
import pytest

from meshtui.errors import ServerError, UsageError
from meshtui.workspace.importing import read_pasted
from meshtui.workspace.paths import user_data_folder
from tests.mocks.issuer import Issuer
from tests.support import MESHTUI, scripted


@pytest.fixture
def issuer():
    issuer = Issuer()
    yield issuer
    issuer.server.stop()


async def browse(url):
    async with httpx2.AsyncClient(follow_redirects=True, trust_env=False) as browser:
        (await browser.get(url)).raise_for_status()


@pytest.fixture
def signed_in(connect, issuer):
    async def open_mesh(**settings):
        mesh = await connect({"url": issuer.url, **settings})
        await mesh.servers["it"].sign_in(browse)
        return mesh

    return open_mesh


async def test_an_agent_is_told_the_command_and_can_go_on_once_it_was_run(connect, issuer, signed_in, project):
    mesh = await connect({"url": issuer.url, "tools": {"*": "read"}})
    agent = mesh.as_agent("helper")
    report = await agent.run("await it.ok()")
    assert f"The user must run `meshtui login it` in {project.root}." in report.error.message
    assert mesh.servers["it"].needs_sign_in
    assert {request.path for request in issuer.server.requests} == {"/team/mcp"}

    await signed_in(tools={"*": "read"})
    assert (await agent.run("await it.ok()")).result == "fine"
    assert not mesh.servers["it"].needs_sign_in


async def test_tokens_are_private_masked_and_outside_the_workspace(signed_in, connect, issuer, project):
    await signed_in()
    mesh = await connect({"url": issuer.url})
    await mesh.call("it", "ok")
    [token] = issuer.access_tokens
    assert mesh.mask(f"{token} {issuer.refresh_token}") == "••• •••"
    assert not any(token.encode() in frame.data for frame in mesh.frames)
    assert not any(token.encode() in path.read_bytes() for path in project.root.rglob("*") if path.is_file())
    [store] = user_data_folder().rglob("*.sqlite3")
    assert stat.S_IMODE(store.stat().st_mode) == 0o600


async def test_an_expired_token_is_refreshed_once_for_two_calls_after_a_restart(signed_in, connect, issuer):
    issuer.lifetime = 1
    await signed_in()
    await asyncio.sleep(1.1)
    issuer.lifetime = 3600
    asked_before = len(issuer.server.requests)
    mesh = await connect({"url": issuer.url})
    assert await asyncio.gather(mesh.call("it", "ok"), mesh.call("it", "ok")) == ["fine", "fine"]
    assert [grant["grant_type"] for grant in issuer.grants] == ["authorization_code", "refresh_token"]
    assert issuer.server.requests[asked_before].path == "/token"


async def test_a_revoked_sign_in_names_the_command_again(signed_in, issuer):
    mesh = await signed_in()
    await mesh.call("it", "ok")
    issuer.access_tokens.clear()
    issuer.refresh_token = None
    with pytest.raises(ServerError, match="meshtui login it"):
        await mesh.call("it", "ok")


async def test_a_later_sign_in_asks_for_the_scope_that_a_call_lacked(signed_in, issuer):
    mesh = await signed_in()
    with pytest.raises(ServerError, match=r"(?s)more scopes \(admin\).*meshtui login it"):
        await mesh.call("it", "admin")
    await signed_in()
    assert await mesh.call("it", "admin") == "fine"
    assert list(issuer.access_tokens.values()) == [["read"], ["read", "admin"]]


async def test_an_issuer_with_no_registration_needs_a_configured_client(signed_in, issuer):
    issuer.registers = False
    with pytest.raises(ServerError, match=r"(?s)while registering the client.*client_id under \[servers.it.oauth\]"):
        await signed_in()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    mesh = await signed_in(oauth={"client_id": "mine", "callback_port": port, "scopes": ["admin"]})
    assert await mesh.call("it", "admin") == "fine"
    [grant] = issuer.grants
    assert (grant["client_id"], grant["redirect_uri"]) == ("mine", f"http://127.0.0.1:{port}/callback")


@pytest.mark.parametrize(
    ("section", "key", "address"),
    [
        ("mcpServers", "callbackPort", "http://localhost:{}/callback"),
        ("mcp", "callbackPort", "http://127.0.0.1:{}/mcp/oauth/callback"),
        ("mcpServers", "redirectUri", "http://localhost:{}/oauth/done"),
    ],
)
async def test_an_imported_client_signs_in_at_the_address_that_it_registered(
    signed_in, issuer, project, section, key, address
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    issuer.registers, issuer.redirect_uri = False, address.format(port)
    oauth = {"clientId": "mine", key: port if key == "callbackPort" else issuer.redirect_uri}
    [entry] = read_pasted(json.dumps({section: {"it": {"url": issuer.url, "oauth": oauth}}}), project.root).entries
    assert await (await signed_in(**entry.settings)).call("it", "ok") == "fine"
    assert [grant["redirect_uri"] for grant in issuer.grants] == [issuer.redirect_uri]


async def test_a_redirect_address_that_cannot_be_listened_on_is_named(signed_in, issuer, project):
    oauth = {"client_id": "mine", "redirect_uri": "editor://callback"}
    with pytest.raises(ServerError, match="cannot use the redirect_uri"):
        await signed_in(oauth=oauth)
    [entry] = read_pasted(json.dumps({"url": issuer.url, "oauth": oauth}), project.root).entries
    assert (entry.settings["oauth"], "editor://callback" in entry.dropped[0]) == ({"client_id": "mine"}, True)


async def test_a_refusal_names_its_step(signed_in, issuer):
    issuer.consents = False
    with pytest.raises(ServerError, match=r"it: sign-in failed while taking the issuer's answer.*access_denied"):
        await signed_in()


async def test_client_credentials_need_no_person(connect, issuer):
    oauth = {"grant": "client_credentials", "client_id": "robot", "client_secret": "robot-secret"}
    assert await (await connect({"url": issuer.url, "oauth": oauth})).call("it", "ok") == "fine"
    assert [grant["grant_type"] for grant in issuer.grants] == ["client_credentials"]


async def test_signing_out_revokes_and_forgets(signed_in, issuer):
    mesh = await signed_in()
    await mesh.call("it", "ok")
    assert await mesh.servers["it"].sign_out()
    assert issuer.refresh_token in issuer.revoked
    assert not await mesh.servers["it"].sign_out()
    with pytest.raises(ServerError, match="meshtui login it"):
        await mesh.call("it", "ok")


async def test_a_server_that_cannot_use_oauth_says_so(connect, issuer):
    mesh = await connect(scripted(), keyed={"url": issuer.url, "headers": {"Authorization": "Bearer x"}})
    for server, cause in {"it": "not an HTTP or SSE server", "keyed": "credentials in its headers"}.items():
        with pytest.raises(UsageError, match=cause):
            await mesh.servers[server].sign_in(browse)


@pytest.mark.long
async def test_the_command_that_an_error_names_prints_a_url_and_signs_in(project, issuer):
    one_off = ("--url", issuer.url)
    refused = project.cli(*one_off, "call", "server", "ok")
    assert refused.returncode == 1
    assert f"`meshtui --url {issuer.url} login`" in refused.stderr

    with subprocess.Popen([*MESHTUI, *one_off, "login", "--no-browser"], stderr=subprocess.PIPE, text=True) as login:
        await browse(next(line.strip() for line in login.stderr if "/authorization?" in line))
        assert "Signed in to server, which has 3 tools." in login.stderr.read()
    assert login.returncode == 0

    project.configure({"docs": {"url": issuer.url}})
    assert project.cli("logout", "docs").stderr == "Signed out of docs.\n"
