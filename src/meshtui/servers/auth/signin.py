"""Signing in to a server with OAuth, and out again. Importing this loads the SDK."""

from collections.abc import Awaitable, Callable, Sequence

from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    RegisteredClient,
    StepContext,
    Tokens,
    authorize_in_browser,
)

from meshtui.errors import ServerError, UsageError
from meshtui.servers.auth.credentials import Credentials
from meshtui.servers.connection import Connection


async def sign_in(connection: Connection, open_url: Callable[[str], Awaitable[object]]) -> None:
    """Get tokens and keep them. A connection that had failed is started again.

    `open_url` must show or open the URL and return. The person then has five minutes; cancel to stop waiting.

    Raises:
        UsageError: This server cannot use OAuth.
        ServerError: A step failed, which the message names.
    """
    if connection.state in ("disabled", "unaccepted"):
        raise ServerError(connection.why_unavailable())
    steps = _NamedSteps()
    try:
        credentials = _credentials(connection)
        if not credentials.uses_oauth:
            raise UsageError(f"{connection.id}: has credentials in its headers or URL.\n  Remove them to use OAuth.")
        auth = credentials.oauth_client(steps)
        try:
            await credentials.bind_issuer()
            if credentials.oauth.grant == "client_credentials":
                steps.current = "getting a token"
                await auth.refresh()
            else:
                # The SDK offers a loopback link, which would be of no use in a browser on another machine.
                await authorize_in_browser(auth, credentials.challenge, open_url=lambda link: open_url(steps.url))
        except OAuthError as error:
            raise credentials.failure(steps.current, error) from None
    except ServerError as error:
        raise ServerError(f"{connection.id}: {error}") from None
    credentials.forget_challenge()
    connection.needs_sign_in = False
    if connection.state == "failed":
        connection.restart()


async def sign_out(connection: Connection) -> bool:
    """Delete the tokens, and revoke them where the issuer offers that. Says whether there were any."""
    credentials = _credentials(connection)
    try:
        auth = credentials.oauth_client(OAuthSteps())
        had_tokens = await auth.get_tokens() is not None
        await auth.delete_tokens()
    except (OAuthError, ServerError):
        had_tokens = False
    finally:
        credentials.forget()
    connection.halt()
    return had_tokens


def _credentials(connection: Connection) -> Credentials:
    if connection.config.transport not in ("http", "sse"):
        raise UsageError(
            f"{connection.id}: is not an HTTP or SSE server, so it has no sign-in.\n"
            "  Give it credentials through env or headers."
        )
    return connection.credentials()


class _NamedSteps(OAuthSteps):
    """Records which step a sign-in has reached, so that an error can name it."""

    current = "discovering the issuer"
    url = ""

    async def get_client(self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /) -> RegisteredClient:
        self.current = "registering the client"
        return await super().get_client(ctx, discovery, scopes)

    async def start_authorization(
        self,
        ctx: StepContext,
        discovery: Discovery,
        client: RegisteredClient,
        scopes: Sequence[str],
        /,
        **params: str | None,
    ) -> PendingAuthorization:
        self.current = "asking for consent"
        pending = await super().start_authorization(ctx, discovery, client, scopes, **params)
        self.url = pending.url
        return pending

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        self.current = "taking the issuer's answer"
        return await super().finish_authorization(ctx, pending, callback_url, **params)
