"""The SDK's OAuth client, over a file of ours. It renews the tokens, and lets one process do that at a time."""

import time
from collections.abc import Callable, Generator
from pathlib import Path
from shlex import quote

import httpx2
from mcp.client.oauth import (
    AuthorizationRequiredError,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoredTokens,
    StoreKey,
    UserAuth,
)

from wolftools.base.errors import WolfError
from wolftools.base.http import proxy_for
from wolftools.base.jsontext import Json
from wolftools.base.locks import locked
from wolftools.base.state import load_state, save_state
from wolftools.workspace.server_keys import Login, StoredValue

MASKED_TOKENS = 20  # A token that was replaced may work for a while yet.


class LoginFile:
    """The SDK's own store is a database, whose tokens a plain turn could not read in order to mask them."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def read(self) -> Login:
        login = load_state(self._path, Login) or Login()
        login.values = {key: value for key, value in login.values.items() if not _has_expired(value)}
        return login

    def change(self, edit: Callable[[Login], bool]) -> bool:
        """It is saved if `edit` returns True."""
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with locked(self._path.parent):
            login = self.read()
            if is_changed := edit(login):
                save_state(self._path, login, mode=0o600)
            return is_changed

    async def get(self, key: StoreKey, /) -> str | None:
        return _text(self.read(), key)

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        def edit(login: Login) -> bool:
            if _text(login, key) != expected:
                return False
            if value is None:
                del login.values[str(key)]
                return True
            login.values[str(key)] = StoredValue(value, None if ttl is None else time.time() + ttl)
            if key.kind == "tokens":
                login.secrets = list(dict.fromkeys([*_secrets_in(value), *login.secrets]))[:MASKED_TOKENS]
            return True

        return self.change(edit)


def _text(login: Login, key: StoreKey) -> str | None:
    return login.values[str(key)].text if str(key) in login.values else None


def _has_expired(value: StoredValue) -> bool:
    return value.expires is not None and value.expires <= time.time()


def _secrets_in(value: str) -> list[str]:
    if not (tokens := StoredTokens.model_validate_json(value).tokens):
        return []
    client_secret = tokens.client.client_secret if tokens.client else None
    found = (tokens.access_token, tokens.refresh_token, tokens.extra.get("id_token"), client_secret)
    return [secret for secret in found if isinstance(secret, str)]


class _ByProxy(httpx2.AsyncBaseTransport):
    """The server that gives the tokens may be another host, for which another proxy applies."""

    def __init__(self) -> None:
        self._routes: list[httpx2.AsyncHTTPTransport] = []

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        self._routes.append(httpx2.AsyncHTTPTransport(proxy=proxy_for(str(request.url))))
        return await self._routes[-1].handle_async_request(request)

    async def aclose(self) -> None:
        for route in self._routes:
            await route.aclose()


class _OwnKey(httpx2.Auth):
    """For an entry that has an Authorization header, which the SDK's client would drop."""

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response]:
        response = yield request
        if response.status_code == 401:
            raise OAuthError('it refused the key in "headers"; correct that, or delete it and log in', reason="own_key")


def auth_for(server: Json) -> httpx2.Auth | None:
    if httpx2.URL(server["url"]).userinfo:  # httpx makes a header of it.
        return None
    return _OwnKey() if has_own_key(server) else user_auth(server)


def has_own_key(server: Json) -> bool:
    return "authorization" in map(str.lower, server["headers"])


def user_auth(server: Json) -> UserAuth:
    """It never opens a browser: without tokens, a request that needs them raises AuthorizationRequiredError."""
    store = LoginFile(Path(server["login"]))

    async def settings(_: object) -> ServerSettings:
        return _settings(server["oauth"], store.read().issuer)

    app = OAuthApp(
        "wolftools",
        store=store,
        server_settings=settings,
        http_client_factory=lambda: httpx2.AsyncClient(transport=_ByProxy()),
    )
    return app.auth(server["url"], user_id="owner")


def _settings(given: Json, issuer: str) -> ServerSettings:
    scopes = given["scopes"] or None
    if not (given["clientId"] and issuer):
        return ServerSettings(scopes=scopes)
    client = RegisteredClient(issuer=issuer, client_id=given["clientId"], client_secret=given["clientSecret"] or None)
    return ServerSettings(client=client, scopes=scopes, redirect_uri=_callback(given), allow_fixed_redirect_uri=True)


def _callback(given: Json) -> str:
    return f"http://localhost:{given['callbackPort']}/callback"


def explained(error: OAuthError, server: Json) -> str:
    """In our words, with what to do."""
    name, login = f"the MCP server {server['key']}", f"wolf-tool login {quote(server['key'])}"
    if isinstance(error, AuthorizationRequiredError):
        if error.reason == "insufficient_scope":
            needed = " ".join(error.challenge.scopes) if error.challenge else ""
            return f'{name} needs more permission ({needed}); add that to its "oauth.scopes", and run: {login}'
        return f"{name} needs a login; run: {login}"
    if isinstance(error, PreRegistrationRequiredError):
        return (
            f"{name} takes only clients that were registered by hand; register one at {error.issuer} with the "
            f'callback {_callback(server["oauth"])}, and give its "oauth.clientId" as wolf-skill(5) describes'
        )
    if isinstance(error.__cause__, WolfError):  # From our file.
        return f"{name}: {error.__cause__}"
    return f"{name}: {error}"
