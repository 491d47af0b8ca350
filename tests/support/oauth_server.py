"""An MCP server behind the SDK's own OAuth server, on loopback. Its one user agrees to whatever is asked."""

import asyncio
import secrets
import socket
import time
from threading import Thread

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken, AuthorizationCode, RefreshToken, construct_redirect_uri
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from support.home import wait_for


class OauthServer:
    """A refresh token works once, as it does at most hosted servers."""

    def __init__(self, *, registers=True):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued, self.renewals, self.refused_renewals = [], 0, 0
        self.lifetime, self.renewal_seconds, self.declines = 3600, 0, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = f"{origin}/mcp"
        settings = AuthSettings(
            issuer_url=origin,
            resource_server_url=self.url,
            validate_token_resource=False,
            required_scopes=["pots"],
            client_registration_options=ClientRegistrationOptions(enabled=registers, default_scopes=["pots"]),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("kiln", auth_server_provider=self, auth=settings, log_level=None)

        @server.tool()
        def whoami() -> str:
            """Gives away the caller's token."""
            return f"you are {get_access_token().token}"

        config = uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=0)
        self._server = uvicorn.Server(config)
        self._thread = Thread(target=self._server.run, args=[[self._listener]], daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_for(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = True
        self._thread.join(10)

    def expire(self):
        for token in self.access.values():
            token.expires_at = int(time.time()) - 1

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        if self.declines:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code, asked = secrets.token_hex(), params.model_dump(exclude={"state"}) | {"scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 300, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self._issue(client, code.scopes)

    async def load_refresh_token(self, client, token):
        self.refused_renewals += token not in self.refresh
        return self.refresh.pop(token, None)

    async def exchange_refresh_token(self, client, token, scopes):
        self.renewals += 1
        await asyncio.sleep(self.renewal_seconds)
        return self._issue(client, scopes)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.access.clear()
        self.refresh.clear()

    def _issue(self, client, scopes):
        access, refresh, owner = secrets.token_hex(), secrets.token_hex(), {"client_id": client.client_id}
        self.access[access] = AccessToken(token=access, scopes=scopes, **owner)
        self.refresh[refresh] = RefreshToken(token=refresh, scopes=scopes, **owner)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=self.lifetime)
