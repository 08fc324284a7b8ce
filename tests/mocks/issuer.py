"""An OAuth issuer that guards an HttpServer at /team/mcp. Its metadata is only where the challenge says."""

import secrets
from urllib.parse import urlencode

from tests.mocks.http_server import HttpServer, Reply


class Issuer:
    def __init__(self):
        self.server = HttpServer(self._reply)
        self.url = f"{self.server.origin}/team/mcp"
        self.registers = True
        self.consents = True
        self.redirect_uri = None
        """The only one that it accepts, if set."""
        self.lifetime = 3600
        self.grants = []
        self.revoked = []
        self.access_tokens = {}
        self.refresh_token = None
        self._scope = ""

    def _reply(self, request):
        origin, fields = self.server.origin, request.fields
        match request.path:
            case "/team/mcp":
                return self._guard(request)
            case "/team/meta":
                return Reply(200, {"resource": self.url, "authorization_servers": [f"{origin}/issuer"]})
            case "/.well-known/oauth-authorization-server/issuer":
                names = ["authorization", "token", "revocation", *["registration"] * self.registers]
                endpoints = {f"{name}_endpoint": f"{origin}/{name}" for name in names}
                methods = {"code_challenge_methods_supported": ["S256"]}
                return Reply(200, {"issuer": f"{origin}/issuer", **methods, **endpoints})
            case "/registration":
                return Reply(201, {**fields, "client_id": "registered"})
            case "/authorization":
                if self.redirect_uri not in (None, fields["redirect_uri"]):
                    return Reply(400, "Unregistered redirect_uri.")
                self._scope = fields.get("scope", "")
                outcome = {"code": "a-code"} if self.consents else {"error": "access_denied"}
                query = urlencode({**outcome, "state": fields["state"]})
                return Reply(302, headers={"location": f"{fields['redirect_uri']}?{query}"})
            case "/token":
                return self._token(fields)
            case "/revocation":
                self.revoked.append(fields["token"])
                return Reply(200)
        return Reply(404)

    def _guard(self, request):
        scopes = self.access_tokens.get(request.headers.get("authorization", "").removeprefix("Bearer "))
        challenge = f'Bearer resource_metadata="{self.server.origin}/team/meta"'
        if scopes is None:
            return Reply(401, "Who are you?", {"www-authenticate": f'{challenge}, scope="read"'})
        if request.tool == "admin" and "admin" not in scopes:
            return Reply(403, headers={"www-authenticate": f'{challenge}, error="insufficient_scope", scope="admin"'})
        return None

    def _token(self, fields):
        self.grants.append(fields)
        if fields["grant_type"] == "refresh_token" and fields["refresh_token"] != self.refresh_token:
            return Reply(400, {"error": "invalid_grant"})
        access_token, self.refresh_token = secrets.token_hex(12), secrets.token_hex(12)
        self.access_tokens[access_token] = self._scope.split()
        tokens = {"access_token": access_token, "refresh_token": self.refresh_token}
        return Reply(200, {**tokens, "token_type": "Bearer", "expires_in": self.lifetime})
