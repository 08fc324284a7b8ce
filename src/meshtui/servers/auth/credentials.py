"""The credentials that are sent to an HTTP server: its configured headers, or OAuth tokens kept for the user."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthContext,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    OAuthSteps,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoreKey,
    UserAuth,
    client_credentials,
)

from meshtui.errors import ConfigError, ServerError
from meshtui.network.errors import network_cause
from meshtui.network.headers import headers_to_send
from meshtui.network.transport import RoutedTransport
from meshtui.servers.errors import SignInRequiredError
from meshtui.servers.tap import Tap
from meshtui.text import one_line
from meshtui.values import JsonObject, digest
from meshtui.workspace.config.launch import Launch
from meshtui.workspace.config.redirects import is_loopback_redirect
from meshtui.workspace.config.settings import OAuthConfig
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import user_data_folder

_SECRET_FIELDS = ("access_token", "refresh_token", "client_secret", "id_token")


class Credentials:
    """Tokens belong to the server's URL, so every workspace and process of the user shares one sign-in."""

    def __init__(self, launch: Launch, tap: Tap, mask: Masker, login_command: str) -> None:
        self.url = launch.settings.url or ""
        self.headers = headers_to_send(launch.settings.headers)
        self.oauth = launch.settings.oauth or OAuthConfig()
        self.mask = mask
        self._server = launch.server
        self._tap = tap
        self._login_command = login_command
        self._folder = user_data_folder() / "sign-ins" / digest(self.url)
        has_own = "authorization" in map(str.lower, self.headers) or "@" in urlsplit(self.url).netloc
        self.uses_oauth = launch.settings.oauth is not None or not has_own

    def auth(self) -> UserAuth | None:
        """Sends the stored token and refreshes it, and never opens a browser."""
        return self.oauth_client(OAuthSteps()) if self.uses_oauth else None

    def oauth_client(self, steps: OAuthSteps) -> UserAuth:
        if self.oauth.grant == "client_credentials" and not (self.oauth.client_id and self.oauth.client_secret):
            raise ServerError(f"needs client_id and client_secret under [servers.{self._server}.oauth].")
        if self.oauth.redirect_uri and not (self.oauth.client_id and is_loopback_redirect(self.oauth.redirect_uri)):
            raise ServerError(
                f"cannot use the redirect_uri under [servers.{self._server}.oauth].\n"
                "  It needs a client_id, and an http address on localhost, 127.0.0.1 or [::1]."
            )
        try:
            app = OAuthApp(
                "meshtui",
                store=_MaskingStore(self._folder, self.mask),
                client_metadata_url=self.oauth.client_metadata_url,
                server_settings=self._settings,
                steps=steps,
                http_client_factory=self._http_client,
            )
            # Built only so that a malformed scope raises here, and not in the middle of a request.
            ServerSettings(scopes=self._scopes)
            return app.auth(self.url, user_id="local")
        except ValueError as error:
            raise ServerError(f"its URL or its oauth settings cannot be used: {error}.") from error

    async def bind_issuer(self) -> None:
        """Tie a configured client to the issuer that the server first names, so that its secret goes to no other."""
        if self.oauth.client_id and self._read("issuer") is None:
            context = StepContext(server_url=self.url, challenge=self.challenge, http_client_factory=self._http_client)
            discovery = await OAuthSteps().discover(context)
            self._write("issuer", discovery.authorization_server.issuer)

    @property
    def challenge(self) -> Challenge | None:
        """The server's last refusal, in any process. It tells a sign-in which scopes were missing."""
        with suppress(ValueError):
            return Challenge.model_validate_json(self._read("challenge") or "")
        return None

    def remember(self, challenge: Challenge | None) -> None:
        if challenge is not None and challenge.params and challenge != self.challenge:
            with suppress(ConfigError):
                self._write("challenge", challenge.model_dump_json())

    def forget_challenge(self) -> None:
        (self._folder / "challenge").unlink(missing_ok=True)

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def sign_in_required(self, refusal: str, challenge: Challenge | None) -> SignInRequiredError:
        need = "a sign-in"
        if challenge and challenge.insufficient_scope:
            need = f"a new sign-in with more scopes ({one_line(' '.join(challenge.scopes))})"
        return SignInRequiredError(f"needs {need}: {refusal}\n  The user must run {self._login_command}.")

    def failure(self, step: str, error: OAuthError) -> ServerError:
        detail = f" ({one_line(error.description)})" if error.description else ""
        # Only the first sentence is kept, because the rest is advice for programmers who use the SDK.
        cause, advice = str(error).partition(". ")[0], ""
        if isinstance(error, PreRegistrationRequiredError):
            cause = f"{error.issuer} does not register clients by itself"
            advice = f"Register meshtui there, and set client_id under [servers.{self._server}.oauth]."
        elif error.reason == "issuer_not_listed":
            advice = "If its issuer has really changed, sign out and in again."
        elif error.reason == "insecure_server_url":
            advice = "Use an https:// URL."
        elif error.reason == "port_unavailable":
            advice = "Close the program that uses this port, which may be the client that registered the address."
        elif error.reason == "new_token_rejected":
            advice = f"To sign in again, the user can run {self._login_command}."
        elif route := network_cause(error):
            advice = f"The cause: {route}"
        message = f"sign-in failed while {step}: {one_line(cause, 400)}{detail}."
        return ServerError(self.mask(f"{message}\n  {advice}" if advice else message))

    @property
    def _scopes(self) -> list[str]:
        return " ".join(self.oauth.scopes).split()

    async def _settings(self, context: AuthContext) -> ServerSettings:
        oauth = self.oauth
        is_unattended = oauth.grant == "client_credentials"
        if is_unattended:
            await self.bind_issuer()
        client = None
        if oauth.client_id and (issuer := self._read("issuer")):
            client = RegisteredClient(issuer=issuer, client_id=oauth.client_id, client_secret=oauth.client_secret)
        return ServerSettings(
            client=client,
            grant=client_credentials if is_unattended else None,
            scopes=self._scopes if self._scopes or is_unattended else None,
            redirect_uri=self._redirect_uri(is_configured=client is not None),
            allow_fixed_redirect_uri=client is not None,
        )

    def _redirect_uri(self, *, is_configured: bool) -> str:
        # The issuer's hash in a redirect address keeps issuers apart. A configured client has only one issuer, so its
        # address has no hash, and the user can register that address beforehand.
        address = "http://127.0.0.1/{issuer_hash}/callback"
        if is_configured:
            address = self.oauth.redirect_uri or "http://127.0.0.1/callback"
        url = urlsplit(address)
        return address if url.port else url._replace(netloc=f"{url.netloc}:{self.oauth.callback_port or 0}").geturl()

    def _http_client(self) -> httpx2.AsyncClient:
        async def record(response: httpx2.Response) -> None:
            self._tap.http(response)

        return httpx2.AsyncClient(transport=RoutedTransport(), event_hooks={"response": [record]})

    def _read(self, name: str) -> str | None:
        return read_text(self._folder / name) if (self._folder / name).exists() else None

    def _write(self, name: str, text: str) -> None:
        write_text(self._folder / name, text, private=True)


class _MaskingStore:
    """The SDK's file store, which teaches the masker each secret that passes."""

    def __init__(self, folder: Path, mask: Masker) -> None:
        self._folder = folder
        self._mask = mask
        self._files = FileOAuthStore(folder, encryption_key=None)
        self._last: str | None = None

    async def get(self, key: StoreKey) -> str | None:
        # This runs before every request, so the file store is skipped for a server that has no sign-in.
        return self._learn(await self._files.get(key)) if self._folder.exists() else None

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        return await self._files.compare_and_set(key, expected, self._learn(value), ttl)

    def _learn(self, value: str | None) -> str | None:
        def learn(fields: JsonObject) -> None:
            self._mask.add(fields[name] for name in _SECRET_FIELDS if isinstance(fields.get(name), str))

        if value is not None and value != self._last:
            self._last = value
            json.loads(value, object_hook=learn)
        return value
